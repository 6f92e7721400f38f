"""Filling the store of a running fleet, far quicker than its API could."""

import asyncio
import itertools
import random

from sqlalchemy import Connection

from orca_core.store import memories as stored
from orca_core.store.database import open_database
from orca_core.store.quota import Space
from tests.support import archive

_WORDS = [f"word{number}" for number in range(20_000)]
# As in real text, a word's frequency falls with its rank.
_WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))
QUESTION = "word0 word3 word40 word700 word9000"


def memories(url: str, profile: str, count: int) -> None:
    choices = random.Random(count).choices

    def save_some(connection: Connection) -> None:
        for _ in range(200):
            memory = stored.NewMemory(raw_input=" ".join(choices(_WORDS, cum_weights=_WEIGHTS, k=15)))
            stored.save(connection, Space("default"), profile, memory, "explicit")

    async def fill() -> None:
        async with open_database(url) as store:
            for _ in range(count // 200):
                await store.write(save_some)
                await archive.let_others_write()

    asyncio.run(fill())


def runs(url: str, numbers: range) -> None:
    async def fill() -> None:
        async with open_database(url) as store:
            await archive.fill(store, numbers)

    asyncio.run(fill())
