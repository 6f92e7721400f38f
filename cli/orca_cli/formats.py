"""Values as people and programs want to read them."""

import json
import re
from datetime import UTC, datetime
from typing import Any

lazy import yaml

from orca_cli import terminal

# JSON may hold these raw, but a terminal would act on them.
_UNESCAPED = re.compile(r"[\x7f-\x9f\u2028\u2029]")
# PyYAML would leave these bare, and Kubernetes would read a number or a boolean.
_NOT_TEXT = re.compile(r"[-+]?[0-9._]+([eE][-+]?[0-9]+)?|0o[0-7]+|[yYnN]")
_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


def as_json(value: Any, indent: int | None = None) -> str:
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return _UNESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def as_yaml(value: Any) -> str:

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

    def text(dumper: Dumper, value: str) -> yaml.Node:
        style = '"' if _UNESCAPED.search(value) or _NOT_TEXT.fullmatch(value) else "|" if "\n" in value else None
        return dumper.represent_scalar("tag:yaml.org,2002:str", value, style)

    Dumper.add_representer(str, text)
    return yaml.dump(value, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=120).removesuffix("\n")


def show(value: Any, output: str) -> None:
    terminal.say(as_yaml(value) if output == "yaml" else as_json(value, 2))


def span(seconds: float) -> str:
    for unit, length in _UNITS:
        if seconds >= 2 * length:
            return f"{seconds // length:.0f}{unit}"
    return f"{max(seconds, 0):.{1 if seconds < 10 else 0}f}s"


def between(start: str, end: str | None = None) -> str:
    """From one timestamp to another, or to now."""
    until = datetime.fromisoformat(end) if end else datetime.now(UTC)
    return span((until - datetime.fromisoformat(start)).total_seconds())
