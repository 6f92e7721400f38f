"""One run as a runtime sees it."""

import re
from typing import Any, NamedTuple

import aiohttp

from orca_core import peers
from orca_core.codec import dumps, loads
from orca_core.envelope import Envelope
from orca_core.errors import Forbidden, OrcaError, TooLarge
from orca_core.limits import ANSWER_BYTES, mebibytes
from orca_core.settings import WorkerSettings
from orca_worker.outbox import Outbox

_CONTEXT_FULL = re.compile(
    r"context[ _](length|window|size|limit)|prompt is too long|input token count|reduce the length", re.IGNORECASE
)


class RunFailed(OrcaError):
    """Ends the run with this message."""


class ContextFull(RunFailed):
    """The provider refused a request as too long for the model."""


class Unrestorable(Exception):
    """A runtime cannot continue from `Turn.history`. Raised before it has done anything, it gets a fresh start."""


class ToolResult(NamedTuple):
    text: str
    is_error: bool


class Turn:
    """A runtime reads the envelope and `history`, reports as it goes, and leaves the new `history` behind."""

    def __init__(
        self, envelope: Envelope, outbox: Outbox, http: aiohttp.ClientSession, settings: WorkerSettings
    ) -> None:
        self.envelope = envelope
        self.settings = settings
        self.history = b""
        """The conversation as JSON lines, in the runtime's own shape. Only what is appended to it is uploaded."""
        self.runtime_session_id = envelope["runtimeSessionId"]
        self.authorization = {"Authorization": f"Bearer {envelope['token']}"}
        self._outbox = outbox
        self._http = http
        self._answer: list[str] = []
        self._answer_size = 0
        self._new_paragraph = False
        self.has_acted = False
        """Text has been shown or a tool called, so the run cannot be started over."""

    @property
    def host_tools(self) -> bool:
        """The break-glass."""
        return self.settings.allow_host_tools == "1"

    @property
    def answer(self) -> str:
        return "".join(self._answer)

    def text(self, piece: str) -> None:
        if self._new_paragraph:
            piece, self._new_paragraph = f"\n\n{piece}", False
        self._answer_size += len(piece)
        if self._answer_size > ANSWER_BYTES:
            raise TooLarge(f"the answer is over the limit of {mebibytes(ANSWER_BYTES)}")
        self._answer.append(piece)
        self.has_acted = True
        self._outbox.text(piece)

    def end_paragraph(self) -> None:
        self._new_paragraph = bool(self._answer)

    def progress(self, message: str) -> None:
        self._outbox.event({"type": "progress", "message": message})

    def cut_short(self) -> None:
        self.progress("the model stopped at its limit of output tokens: see limits.maxOutputTokens")

    def provider_failure(self, what: str, detail: Any) -> RunFailed:
        kind = ContextFull if _CONTEXT_FULL.search(str(detail)) else RunFailed
        while isinstance(detail, dict) and (inner := detail.get("error") or detail.get("message")):
            detail = inner
        return kind(f"the model provider {self.envelope['gateway']['provider']} {what}: {str(detail)[:2000]}")

    def calling_host_tool(self, name: str) -> None:
        """Only under the break-glass. The runner never sees such a call."""
        self.has_acted = True
        self.end_paragraph()
        self.progress(f"the agent ran its own tool {name} on the worker's host")

    def calling_tool(self) -> None:
        """Say so once for each call. The runner records the call itself, and uses this to put it after the text."""
        self.has_acted = True
        self.end_paragraph()
        self._outbox.event({"type": "tool_call"})

    async def invoke(self, call_id: str, name: str, arguments: object) -> ToolResult:
        """Never tried twice: the tool may have run."""
        self.calling_tool()
        async with self._http.post(
            f"{self.envelope['sessionUrl']}/toolkit/invoke",
            data=dumps({"toolCallId": call_id, "toolName": name, "input": arguments}),
            headers=self.authorization,
        ) as response:
            try:
                await peers.check(response)
            except (Forbidden, TooLarge) as error:
                return ToolResult(str(error), True)
            result = loads(await response.read())
        return ToolResult(dumps(result["output"]).decode(), result["isError"])
