"""Gathering a model's tokens at their first hop, so that the first is quick and no process wakes for each later one."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable

import aiohttp

from orca_core.limits import KIB

_BEAT_SECONDS = 0.05
# Reads that come closer together than this are a burst, which will be over before a beat is.
_BURST_GAP_SECONDS = 0.015
# A read this large has found a backlog, and waiting would only lengthen it.
_BACKLOG_BYTES = 16 * KIB
# When a long reply comes all at once, its start gets a lead, or its first text would wait for the rest to be parsed.
_LEAD_BYTES = 8 * KIB
_LEAD_SECONDS = 0.005


class Beat:
    """All of a runner's streams resume together, so their text reaches the store in one commit."""

    def __init__(self) -> None:
        self._resting: list[asyncio.Transport] = []

    async def paced(self, reply: aiohttp.ClientResponse, has_spoken: Callable[[], bool]) -> AsyncGenerator[bytes]:
        """Bytes pass until the first text, and in a burst after it. Later ones wait in the kernel for the next beat."""
        burst_until, last, lead = float("inf"), time.monotonic(), _LEAD_BYTES
        while chunk := await reply.content.readany():
            now = time.monotonic()
            if has_spoken():
                burst_until = min(burst_until, now + _BEAT_SECONDS if now - last < _BURST_GAP_SECONDS else 0)
                if now > burst_until and len(chunk) < _BACKLOG_BYTES:
                    self._rest(reply)
                yield chunk
            elif 0 <= lead < len(chunk):
                yield chunk[:lead]
                paused = _pause(reply)
                await asyncio.sleep(_LEAD_SECONDS)
                _resume(paused)
                yield chunk[lead:]
            else:
                yield chunk
            last, lead = now, lead - len(chunk)

    def _rest(self, reply: aiohttp.ClientResponse) -> None:
        if (paused := _pause(reply)) and not self._resting:
            asyncio.get_running_loop().call_later(_BEAT_SECONDS - time.monotonic() % _BEAT_SECONDS, self._strike)
        self._resting += paused

    def _strike(self) -> None:
        resting, self._resting = self._resting, []
        _resume(resting)


def _pause(reply: aiohttp.ClientResponse) -> list[asyncio.Transport]:
    # A reply that is complete has given its connection back.
    if not (reply.connection and (transport := reply.connection.transport)):
        return []
    transport.pause_reading()
    return [transport]


def _resume(transports: list[asyncio.Transport]) -> None:
    for transport in transports:
        if not transport.is_closing():
            transport.resume_reading()
