"""A run's events on their way to the runner. This is the one place where text is coalesced."""

import asyncio
import base64
import time
from collections.abc import AsyncGenerator, Iterator

from orca_core.codec import Json, line
from orca_core.limits import STATE_CHUNK_BYTES

# Every run on a machine flushes on the same beat, so that the runner commits their text together.
_BEAT_SECONDS = 0.05
# Even if each is escaped in six bytes, this many characters fit in an event.
_PIECE_CHARACTERS = 128 * 1024


class Outbox:
    def __init__(self) -> None:
        self._lines: list[bytes] = []
        self._text: list[str] = []
        self._due = asyncio.Event()
        self._beat: asyncio.TimerHandle | None = None
        self._speaking = False
        self._closed = False

    def text(self, piece: str) -> None:
        """The first piece after any other event goes at once. Later ones wait for the beat."""
        self._text.append(piece)
        if not self._speaking:
            self._speaking = True
            self._due.set()
        elif self._beat is None:
            delay = _BEAT_SECONDS - time.time() % _BEAT_SECONDS
            self._beat = asyncio.get_running_loop().call_later(delay, self._due.set)

    def event(self, event: Json) -> None:
        self._seal_text()
        self._lines.append(line(event))
        self._speaking = False
        self._due.set()

    def close(self) -> None:
        self._closed = True
        self._due.set()

    async def chunks(self) -> AsyncGenerator[bytes, None]:
        while self._lines or self._text or not self._closed:
            await self._due.wait()
            self._due.clear()
            if self._beat:
                self._beat.cancel()
                self._beat = None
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
