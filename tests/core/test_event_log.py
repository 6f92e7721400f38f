import asyncio
import json

from hypothesis import given
from hypothesis import strategies as st

from orca_core.store import runs
from orca_core.store.commits import Change
from orca_core.store.schema import run_events
from orca_runner.eventlog import EventLog
from tests.core.properties import seeded
from tests.support.api import unique

# Sizes on both sides of what a log keeps in memory, and of what one read of the store gives.
BATCHES = st.lists(st.lists(st.sampled_from([0, 10, 9000, 400_000]), min_size=1, max_size=3), min_size=1, max_size=8)
READERS = st.lists(st.tuples(st.integers(0, 8), st.integers(0, 24), st.booleans()), min_size=1, max_size=4)


@seeded(40)
@given(BATCHES, READERS)
def test_a_reader_gets_exactly_the_committed_events_after_its_cursor_whenever_it_joins(store, batches, readers):
    async def play():
        run_id, committed, reading, ended = unique("run"), 0, [], asyncio.Event()
        log = EventLog(store.database, "default", run_id)

        async def read(cursor, stalls):
            numbers = []
            async for chunk in log.follow(cursor):
                numbers += [json.loads(line)["seq"] for line in chunk.split()]
                assert max(numbers, default=0) <= committed
                if stalls:
                    await ended.wait()
            assert numbers == list(range(cursor + 1, committed + 1))

        for index, sizes in enumerate(batches):
            for size in sizes:
                log.add("assistant", message="x" * size)
            show = log.stage(change := Change("session", 1))
            joining = (reader for reader in readers if reader[0] % len(batches) == index)
            reading += [asyncio.create_task(read(min(cursor, committed), stalls)) for _, cursor, stalls in joining]
            await store.database.read(runs.last_seq, run_id)
            committed += len(sizes)
            await store.database.write(
                lambda connection, row: connection.execute(run_events.insert(), row), change.events
            )
            show()
        log.close()
        ended.set()
        await asyncio.gather(*reading, *(read(cursor, False) for cursor in (0, committed // 2, committed)))

    store.run(play())
