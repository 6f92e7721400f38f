"""A run's events as server-sent events. The events themselves are never parsed."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

HEADERS = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
PING = b": ping\n\n"
# Just under the 15 s that clients expect, since a quiet run is heard from every 5 s.
_PING_SECONDS = 14.5


async def with_pings(frames: AsyncGenerator[bytes]) -> AsyncGenerator[bytes]:
    """`frames` must yield something every few seconds, if only empty bytes."""
    ping_at = time.monotonic() + _PING_SECONDS
    async with aclosing(frames):
        async for chunk in frames:
            if (now := time.monotonic()) >= ping_at:
                chunk, ping_at = PING + chunk, now + _PING_SECONDS
            if chunk:
                yield chunk


async def numbered(batches: AsyncGenerator[list[bytes]], cursor: int) -> AsyncGenerator[bytes]:
    async with aclosing(batches):
        async for lines in batches:
            yield b"".join(b"id: %d\ndata: %s\n\n" % frame for frame in enumerate(lines, cursor + 1))
            cursor += len(lines)
