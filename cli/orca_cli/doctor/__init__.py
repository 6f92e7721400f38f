"""Checks of an installation. Whatever is not well comes with its remedy."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from orca_cli import formats, terminal
from orca_core.errors import OrcaError

_STYLES = {"ok": "green", "warn": "yellow", "fail": "red"}


class Finding(NamedTuple):
    level: Literal["ok", "warn", "fail"]
    subject: str
    message: str
    remedy: str | None = None


def report(findings: Iterable[Finding], output: str) -> None:
    seen = []
    for finding in findings:
        seen.append(finding)
        if output == "text":
            line = f"{finding.level:<5}{finding.subject}: {finding.message}"
            terminal.say(terminal.one_line(line, 1000), _STYLES[finding.level])
            if finding.remedy:
                terminal.say(f"     remedy: {terminal.one_line(finding.remedy)}")
    if output != "text":
        formats.show({"items": [finding._asdict() for finding in seen]}, output)
    if failed := sum(finding.level == "fail" for finding in seen):
        raise OrcaError(f"{failed} of {len(seen)} checks failed")
