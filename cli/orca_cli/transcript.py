"""A run's events as a person reads them: the answer on stdout, and what the agent does beside it."""

import os
import sys
from contextlib import ExitStack
from typing import Self

lazy from rich.console import Console
lazy from rich.text import Text

from orca_cli import formats, terminal
from orca_client import Event
from orca_client.events import ApprovalRequest

# These describe a wait, and say nothing once it is over.
_WAITS = ("starting a sandbox", "waiting for a free sandbox", "the sandbox is not ready yet")
_GLIMPSE = 200


class Transcript:
    """`whole` puts everything on stdout, uncut. `quiet` shows the answer and requests for approval, and no more."""

    def __init__(self, *, whole: bool = False, quiet: bool = False, output: str = "text") -> None:
        self._whole, self._quiet, self._output = whole, quiet, output
        self._aside = sys.stdout if whole else sys.stderr
        # On one screen, a remark needs a line of its own. In a pipe, it must leave the answer as it is.
        self._mingled = whole or os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
        self._spinner = ExitStack()
        self._spoken = self._mid_line = self._remarked = False
        self._held = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spinner.close()
        self._end_line()

    def _pause(self) -> None:
        self._spinner.close()
        if self._mingled:
            self._end_line()
            self._remarked = True

    def _end_line(self) -> None:
        if self._mid_line:
            self._mid_line = False
            terminal.say(self._held)
            self._held = ""

    def show(self, event: Event) -> None:
        if self._output != "text":
            terminal.say(formats.as_json(event) if self._output == "json" else f"---\n{formats.as_yaml(event)}")
            # Whoever is asked to decide must see the call, wherever the events go.
            if event["type"] == "progress" and "approval" in event and not self._whole:
                self._request(event["approval"])
        elif event["type"] == "assistant" or (event["type"] == "result" and not self._spoken):
            self._speak(event["message"])
        elif event["type"] == "tool_call":
            self._remark(f"> {event['toolName']} {formats.as_json(event['input'])}")
        elif event["type"] == "tool_result":
            mark, style = ("!", "red") if event["isError"] else ("<", "dim")
            self._remark(f"{mark} {formats.as_json(event['output'])}", style)
        elif event["type"] == "progress" and "approval" in event:
            self._request(event["approval"])
        elif event["type"] == "progress":
            self._progress(event["message"])
        elif event["type"] == "error" and self._whole:
            self._remark(f"! {event['message']}", "red")

    def _request(self, asked: ApprovalRequest) -> None:
        """Never cut: the end of a command matters as much as its start."""
        self._pause()
        line = f"? {asked['toolName']} needs approval for {formats.as_json(asked['input'])}"
        terminal.say(terminal.one_line(line), "yellow", self._aside)

    def _speak(self, piece: str) -> None:
        # The blank line between two turns is not needed after a remark.
        if not (piece := piece.lstrip("\n") if self._remarked else piece):
            return
        self._spinner.close()
        text = self._held + piece
        # Whether a carriage return ends a line or overwrites one depends on the next piece.
        text, self._held = (text[:-1], "\r") if text.endswith("\r") else (text, "")
        print(terminal.inert(text), end="", flush=True)
        self._spoken, self._remarked, self._mid_line = True, False, not piece.endswith("\n")

    def _remark(self, text: str, style: str = "dim") -> None:
        if not self._quiet:
            self._pause()
            terminal.say(terminal.one_line(text, None if self._whole else _GLIMPSE), style, self._aside)

    def _progress(self, message: str) -> None:
        if self._whole or self._quiet or not (sys.stderr.isatty() and message.startswith(_WAITS)):
            self._remark(f"- {message}")
            return

        self._pause()
        self._spinner.enter_context(Console(stderr=True).status(Text(terminal.one_line(message, _GLIMPSE))))
