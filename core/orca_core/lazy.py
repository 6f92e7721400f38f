"""Importing a slow module on first use, without stalling the event loop."""

import asyncio
import sys
from importlib import import_module
from typing import Any

_loaded: set[str] = set()
# Two threads that import packages with cycles in them can see each other's half-made modules.
_one_at_a_time = asyncio.Lock()


async def load(module: str) -> Any:
    """After this, the first use of a name that a `lazy` import takes from the module costs nothing."""
    if module not in _loaded:
        async with _one_at_a_time:
            await asyncio.to_thread(import_module, module)
        _loaded.add(module)
    return sys.modules[module]
