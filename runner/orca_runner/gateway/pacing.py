"""Gathering a model's tokens at their first hop, so that no process wakes for each one."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable

import aiohttp

from orca_core.limits import KIB

_BEAT_SECONDS = 0.05
# A read this large has found a backlog, and waiting would only lengthen it.
_BACKLOG_BYTES = 16 * KIB


class Beat:
    """All of a runner's streams resume together, so their text reaches the store in one commit."""

    def __init__(self) -> None:
        self._resting: list[asyncio.Transport] = []

    async def paced(self, reply: aiohttp.ClientResponse, has_spoken: Callable[[], bool]) -> AsyncGenerator[bytes, None]:
        """Bytes pass at once until a beat after the first text. Later ones wait in the kernel for the next beat."""
        eager_until = None
        while chunk := await reply.content.readany():
            if eager_until is None:
                eager_until = time.monotonic() + _BEAT_SECONDS if has_spoken() else None
            elif len(chunk) < _BACKLOG_BYTES and time.monotonic() > eager_until:
                self._rest(reply)
            yield chunk

    def _rest(self, reply: aiohttp.ClientResponse) -> None:
        # A reply that is complete has given its connection back.
        if not (reply.connection and (transport := reply.connection.transport)):
            return
        if not self._resting:
            asyncio.get_running_loop().call_later(_BEAT_SECONDS - time.monotonic() % _BEAT_SECONDS, self._strike)
        transport.pause_reading()
        self._resting.append(transport)

    def _strike(self) -> None:
        resting, self._resting = self._resting, []
        for transport in resting:
            if not transport.is_closing():
                transport.resume_reading()
