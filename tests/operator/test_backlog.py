import asyncio
import random
from collections import Counter

from orca_core.errors import Unavailable
from orca_operator.backlog import Backlog


def test_every_change_is_reconciled_despite_failures_and_no_object_by_two_at_once():
    chance, changes, seen, active, overlaps = random.Random(1), Counter(), {}, set(), []

    async def reconcile(key):
        overlaps.extend(active & {key})
        active.add(key)
        change = changes[key]
        await asyncio.sleep(chance.random() / 500)
        active.discard(key)
        if chance.random() < 0.2:
            raise Unavailable("away")
        seen[key] = change

    async def main():
        backlog = Backlog("Test", reconcile, workers=4)
        running = asyncio.create_task(backlog.run())
        for _ in range(300):
            changes[key := ("n", str(chance.randrange(6)))] += 1
            backlog.add(key)
            await asyncio.sleep(chance.random() / 1000)
        async with asyncio.timeout(60):
            while seen != changes:
                await asyncio.sleep(0.01)
        running.cancel()

    asyncio.run(main())
    assert not overlaps
