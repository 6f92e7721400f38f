"""A run's events on their way to the runner, with pieces of text that come close together joined into one."""

import asyncio
import base64
import time
from collections.abc import AsyncGenerator, Iterator

from orca_core.codec import Json, line
from orca_core.limits import STATE_CHUNK_BYTES

# Well under the gateway's beat, so that text which has waited there does not wait again.
_GAP_SECONDS = 0.02
# Even if each is escaped in six bytes, this many characters fit in an event.
_PIECE_CHARACTERS = 128 * 1024


class Outbox:
    def __init__(self) -> None:
        self._lines: list[bytes] = []
        self._text: list[str] = []
        self._due = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._speaking = False
        self._closed = False
        self._sent_at = 0.0

    def text(self, piece: str) -> None:
        """The first piece after any other event goes at once. Later ones go no closer than a gap apart."""
        self._text.append(piece)
        if self._timer or self._due.is_set():
            return
        delay = self._sent_at + _GAP_SECONDS - time.monotonic()
        if not self._speaking or delay <= 0:
            self._speaking = True
            self._due.set()
        else:
            self._timer = asyncio.get_running_loop().call_later(delay, self._due.set)

    def event(self, event: Json) -> None:
        self._seal_text()
        self._lines.append(line(event))
        self._speaking = False
        self._due.set()

    def close(self) -> None:
        self._closed = True
        self._due.set()

    async def chunks(self) -> AsyncGenerator[bytes]:
        while self._lines or self._text or not self._closed:
            await self._due.wait()
            self._due.clear()
            self._sent_at = time.monotonic()
            if self._timer:
                self._timer.cancel()
                self._timer = None
            self._seal_text()
            if self._lines:
                chunk, self._lines = b"".join(self._lines), []
                yield chunk

    def _seal_text(self) -> None:
        text, self._text = "".join(self._text), []
        for start in range(0, len(text), _PIECE_CHARACTERS):
            self._lines.append(line({"type": "assistant", "message": text[start : start + _PIECE_CHARACTERS]}))


def state_events(data: bytes) -> Iterator[Json]:
    for start in range(0, len(data), STATE_CHUNK_BYTES):
        yield {"type": "state", "data": base64.b64encode(data[start : start + STATE_CHUNK_BYTES]).decode()}
