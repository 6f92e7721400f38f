"""One run as a runtime sees it."""

from typing import NamedTuple

import aiohttp

from orca_core import peers
from orca_core.codec import dumps, loads
from orca_core.envelope import Envelope
from orca_core.errors import Forbidden, OrcaError, TooLarge
from orca_core.limits import ANSWER_BYTES, mebibytes
from orca_core.settings import WorkerSettings
from orca_worker.outbox import Outbox


class RunFailed(OrcaError):
    """Ends the run with this message."""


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
        self._after_tool = False

    @property
    def answer(self) -> str:
        return "".join(self._answer)

    def text(self, piece: str) -> None:
        if self._after_tool:
            piece, self._after_tool = f"\n\n{piece}", False
        self._answer_size += len(piece)
        if self._answer_size > ANSWER_BYTES:
            raise TooLarge(f"the answer is over the limit of {mebibytes(ANSWER_BYTES)}")
        self._answer.append(piece)
        self._outbox.text(piece)

    def progress(self, message: str) -> None:
        self._outbox.event({"type": "progress", "message": message})

    def calling_tool(self) -> None:
        """Say so once for each call. The runner records the call itself, and uses this to put it after the text."""
        self._after_tool = bool(self._answer)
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
