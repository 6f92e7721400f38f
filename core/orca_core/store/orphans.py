"""Freeing the sessions of runners whose lease is gone, and ending their runs. Anyone may, at any time."""

from orca_core.store import sessions
from orca_core.store.database import Database


async def free(store: Database) -> None:
    for owner in await store.peek(sessions.dead_owners):
        while await store.write(sessions.free_orphans, owner):
            pass
