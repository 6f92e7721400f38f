"""The agent runtimes. Each is a module with `async def run(turn)`, imported when it is first needed."""

import asyncio
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from typing import Any, Protocol

from orca_core.runtimes import installed
from orca_worker.turn import RunFailed, Turn

DIALECT_MODULES = {name: f"{__name__}.general.{name}" for name in ("chat", "responses", "messages")}
# What runtimes keep open between runs. It is closed when the worker stops.
resources = AsyncExitStack()
_loaded: set[str] = set()


class Runtime(Protocol):
    async def run(self, turn: Turn) -> None: ...


def offered(mode: str) -> list[str]:
    return [name for name in installed() if mode in ("all", name)]


async def load(name: str, mode: str) -> Runtime:
    module = f"{__name__}.{name}"
    if module not in _loaded and name not in offered(mode):
        remedy = f"its MODE is {mode}" if name in installed() else f"install the extra orca-fleet[{name}]"
        raise RunFailed(f"this worker cannot run the {name} runtime: {remedy}")
    runtime: Runtime = await imported(module)
    return runtime


async def imported(module: str) -> Any:
    """An SDK takes up to seconds to import, so that happens off the event loop."""
    if module not in _loaded:
        await asyncio.to_thread(import_module, module)
        _loaded.add(module)
    return sys.modules[module]


async def preload(dialects: Iterable[str]) -> None:
    """Does now what would otherwise delay the first run."""
    for dialect in dialects:
        (await imported(DIALECT_MODULES[dialect])).Model.client()


@asynccontextmanager
async def running() -> AsyncIterator[None]:
    async with resources:
        yield
