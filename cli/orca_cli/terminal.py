"""Writing to the user. Whatever a model, a tool or another user wrote is shown as text, never obeyed."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from typing import TextIO

_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")
_COLOURS = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}


def _spelled(character: str) -> str:
    return character.encode("unicode_escape").decode()


def inert(text: str) -> str:
    """Keeps lines and tabs, and spells out every other control character."""
    return _CONTROLS.sub(lambda found: _spelled(found[0]), text)


def one_line(text: str, width: int | None = None) -> str:
    """Also spells out line breaks and invisible characters, which could pass one text off as another."""
    shown = "".join(one if one.isprintable() else _spelled(one) for one in (text[: width + 1] if width else text))
    return shown if width is None or len(shown) <= width else shown[: width - 3] + "..."


def say(text: str, style: str | None = None, to: TextIO | None = None) -> None:
    to, text = to or sys.stdout, inert(text)
    if style and to.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        text = f"\x1b[{_COLOURS[style]}m{text}\x1b[0m"
    print(text, file=to, flush=True)


def note(text: str, style: str | None = "dim") -> None:
    """What is not a command's result goes to stderr, so that a pipe gets the result alone."""
    say(text, style, sys.stderr)


def warn(text: str) -> None:
    note(f"warning: {text}", "yellow")


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Aligned with spaces, as kubectl's are. On a terminal the last column is cut to fit."""
    cells = [list(header), *(["-" if cell in (None, "") else one_line(str(cell), 300) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in cells) + 3 for column in range(len(header) - 1)]
    room = max(shutil.get_terminal_size().columns - sum(widths), 24) if sys.stdout.isatty() else None
    return "\n".join("".join(map(str.ljust, row, widths, strict=False)) + one_line(row[-1], room) for row in cells)


def program() -> str:
    """How the user can start orcactl again: a virtual environment may not be on their PATH."""
    if shutil.which("orcactl"):
        return "orcactl"
    beside = os.path.join(os.path.dirname(sys.executable), "orcactl")
    return beside.removeprefix(os.getcwd() + os.sep) if os.path.exists(beside) else "python -m orca_cli"
