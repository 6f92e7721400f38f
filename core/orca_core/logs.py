"""Logging: one JSON object a line on stderr, or plain text when that is a terminal."""

import logging
import sys

import structlog


def configure(component: str, level: str) -> None:
    """Modules log through `logging`; what they pass as `extra`, or bind in structlog's context, becomes fields."""

    def name_component(_logger: object, _method: str, entry: structlog.typing.EventDict) -> structlog.typing.EventDict:
        entry["component"] = component
        return entry

    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.contextvars.merge_contextvars,
                structlog.stdlib.add_log_level,
                structlog.stdlib.ExtraAdder(),
                structlog.processors.TimeStamper(fmt="iso"),
                structlog.processors.format_exc_info,
                name_component,
            ],
            processor=structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer(),
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("orca_core", "orca_conductor", "orca_runner", "orca_worker", "orca_operator"):
        logging.getLogger(package).setLevel(level.upper())
