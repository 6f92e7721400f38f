"""The worker's end of the socket to its sandbox's shell. Requests and answers pass through unread."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import closing, suppress
from pathlib import Path

from orca_core.codec import Json, line
from orca_core.limits import MIB
from orca_worker.backoff import retrying


class Shell:
    def __init__(self, socket: Path) -> None:
        self._socket = socket
        self.answering = asyncio.Event()

    async def hold(self) -> None:
        """Stays connected for good, which keeps the shell from stopping before the worker does."""
        while True:
            with suppress(OSError, asyncio.IncompleteReadError):
                reader, writer = await asyncio.open_unix_connection(self._socket)
                with closing(writer):
                    writer.write(b"\n")
                    await reader.readexactly(1)
                    self.answering.set()
                    await reader.read(1)
            await asyncio.sleep(0.2 if self.answering.is_set() else 0.01)

    async def ask(self, request: Json, body: AsyncIterable[bytes] | None = None) -> AsyncGenerator[bytes]:
        try:
            reader, writer = await retrying(
                lambda: asyncio.open_unix_connection(self._socket, limit=MIB), (OSError,), 15
            )
            with closing(writer):
                writer.write(line(request))
                if body:
                    await _send(body, writer)
                while chunk := await reader.read(MIB):
                    yield chunk
        except OSError as error:
            message = f"the sandbox's shell does not answer: {error}"
            yield b"\n" + line({"type": "error", "message": message, "unreachable": True})


async def _send(body: AsyncIterable[bytes], writer: asyncio.StreamWriter) -> None:
    async for chunk in body:
        try:
            writer.write(chunk)
            await writer.drain()
        except ConnectionError, RuntimeError:
            # A shell that rejects the body hangs up early, and its answer says why.
            return
    with suppress(ConnectionError, RuntimeError):
        writer.write_eof()
