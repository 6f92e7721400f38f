"""Gathering a model's tokens at their first hop, so that no process wakes for each one."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable

import aiohttp

from orca_core.limits import KIB

_BEAT_SECONDS = 0.05
_BURST_GAP_SECONDS = 0.015
# A read this large has found a backlog, and waiting would only lengthen it.
_BACKLOG_BYTES = 16 * KIB


class Beat:
    """All of a runner's streams resume together, so their text reaches the store in one commit."""

    def __init__(self) -> None:
        self._resting: list[asyncio.Transport] = []

    async def paced(self, reply: aiohttp.ClientResponse, has_spoken: Callable[[], bool]) -> AsyncGenerator[bytes, None]:
        """Bytes pass at once until the first text, and in a burst after it. Later ones wait for the next beat."""
        burst_until, last = float("inf"), time.monotonic()
        while chunk := await reply.content.readany():
            now = time.monotonic()
            if has_spoken():
                burst_until = min(burst_until, now + _BEAT_SECONDS if now - last < _BURST_GAP_SECONDS else 0)
            if now > burst_until and len(chunk) < _BACKLOG_BYTES:
                self._rest(reply)
            last = now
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
