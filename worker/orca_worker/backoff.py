"""Trying again after a failure that may pass."""

import asyncio
import random
from collections.abc import Awaitable, Callable

import aiohttp

from orca_core.errors import Overloaded, Unavailable

TRANSIENT = (aiohttp.ClientError, TimeoutError, Overloaded, Unavailable)


async def retrying[T](
    attempt: Callable[[], Awaitable[T]], on: tuple[type[Exception], ...] = TRANSIENT, seconds: float = 120
) -> T:
    """Pauses double from 20 ms to 2 s. After `seconds` of failures, the last one is raised."""
    clock = asyncio.get_running_loop().time
    pause, deadline = 0.02, None
    while True:
        try:
            return await attempt()
        except on:
            deadline = deadline or clock() + seconds
            if clock() > deadline:
                raise
        await asyncio.sleep(pause * random.uniform(0.5, 1))
        pause = min(pause * 2, 2)
