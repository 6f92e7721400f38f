"""The agent runtimes. Each is a module with `async def run(turn)`, imported when it is first needed."""

import codecs
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from typing import Protocol

import anyio

from orca_core import lazy
from orca_core.runtimes import installed
from orca_worker.turn import RunFailed, Turn

DIALECT_MODULES = {name: f"{__name__}.general.{name}" for name in ("chat", "responses", "messages")}
# What runtimes keep open between runs. It is closed when the worker stops.
resources = AsyncExitStack()


class Runtime(Protocol):
    async def run(self, turn: Turn) -> None: ...


@cache
def offered(mode: str) -> list[str]:
    return [name for name in installed() if mode in ("all", name)]


async def load(name: str, mode: str) -> Runtime:
    if name not in offered(mode):
        remedy = f"its MODE is {mode}" if name in installed() else f"install the extra orca-fleet[{name}]"
        raise RunFailed(f"this worker cannot run the {name} runtime: {remedy}")
    runtime: Runtime = await lazy.load(f"{__name__}.{name}")
    return runtime


async def preload(dialects: Iterable[str]) -> None:
    """Does now what would otherwise delay the first run."""
    for dialect in dialects:
        (await lazy.load(DIALECT_MODULES[dialect])).Model.client()
    # A first request would load anyio's backend and this codec, which takes longer than all the rest of a run.
    await anyio.sleep(0)
    codecs.lookup("idna")


@asynccontextmanager
async def running() -> AsyncIterator[None]:
    async with resources:
        yield
