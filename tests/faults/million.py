"""Times the store's queries with many runs stored: `python -m tests.faults.million [COUNT]`.

Each run has a session of its own, as it does when clients send no `sessionId`. Nearly all belong to one tenant and
one profile, which is the worst case for the rest.
"""

import asyncio
import sys
import tempfile
import time

import sqlalchemy as sa

from orca_core.store import retention, runs, sessions
from orca_core.store.database import open_database
from orca_core.store.sql import Page
from tests.support.postgres import postgres_server

PAGE, START = Page(50, 0), 1_700_000_000
# Whole hours, at 120 runs an hour.
_BATCH = 24_000
_NUMBERS = """WITH RECURSIVE numbers(n) AS (SELECT CAST(:first AS INTEGER) UNION ALL
    SELECT n + 1 FROM numbers WHERE n < CAST(:last AS INTEGER)) """
_TENANT = "CASE WHEN n % 1000 = 1 THEN 'small' ELSE 'big' END"
_PROFILE = "CASE WHEN n < 20 THEN 'rare' WHEN n % 4 = 0 THEN 'flawless' ELSE 'usual' END"
_STATUS = "CASE WHEN n % 4 = 1 THEN 'error' ELSE 'ok' END"
_TASK = '{"profile":"p","prompt":"' + "words " * 30 + '"}'
_RUNS = f"""{_NUMBERS} INSERT INTO runs (id, tenant, session_id, profile, model, status, started_at, finished_at, turns,
    input_tokens, output_tokens, cache_read_tokens, cache_create_tokens, task)
    SELECT 'run-' || n, {_TENANT}, 'sess-' || n, {_PROFILE}, 'm', {_STATUS},
    {START} + 30 * n, {START} + 30 * n + 5, 1, 10, 5, 0, 0, '{_TASK}' FROM numbers"""
_SESSIONS = f"""{_NUMBERS} INSERT INTO sessions (id, tenant, profile, snapshot, created_at, epoch, status, sandboxed,
    last_used_at, last_prompt, metadata)
    SELECT 'sess-' || n, {_TENANT}, {_PROFILE}, '{{}}', {START}, 1, 'idle', false, {START} + 30 * n, 'prompt ' || n,
    '{{"runtime":"general","lastUsedAt":""}}' FROM numbers"""
_LEDGER = f"""{_NUMBERS} INSERT INTO usage SELECT {_TENANT}, n / 120, {_PROFILE}, 'm', {_STATUS}, '', count(*),
    count(*), 0, 0, 0, 0, 0 FROM numbers GROUP BY 1, 2, 3, 5"""

QUERIES = {
    "runs": (runs.listing, "big", runs.Filter(), PAGE),
    "runs of a small tenant": (runs.listing, "small", runs.Filter(), PAGE),
    "runs of a rare profile": (runs.listing, "big", runs.Filter(profile="rare"), PAGE),
    "runs of a rare status": (runs.listing, "big", runs.Filter(status="running"), PAGE),
    "runs of a profile and status": (runs.listing, "big", runs.Filter(profile="flawless", status="error"), PAGE),
    "live runs of a profile": (runs.listing, "big", runs.Filter(profile="usual", status="running"), PAGE),
    "good runs of a rare profile": (runs.listing, "big", runs.Filter(profile="rare", status="ok"), PAGE),
    "runs of a session": (runs.listing, "big", runs.Filter(session_id="sess-7"), PAGE),
    "runs of a root": (runs.listing, "big", runs.Filter(root_id="run-7"), PAGE),
    "a run by its key": (runs.by_idempotency_key, "big", "key"),
    "a tenant's live runs": (runs.running_roots, "big"),
    "a tenant's tokens today": (runs.tokens_today, "big", time.time()),
    "a tree's tokens": (runs.spent_by_tree, "run-7", ""),
    "abandoned children": (runs.outliving_parents,),
    "sessions of a rare profile": (sessions.listing, "big", "rare", None, PAGE),
    "dead runners": (sessions.dead_owners,),
    "a runner's sessions": (sessions.held, "lease-1"),
    "a tenant's resident sessions": (sessions.resident_ids, "big"),
    "tenants with runs": (retention.tenants_with_runs,),
    "old runs": (retention.delete_runs, "big", START),
    "old sessions": (retention.delete_sessions, "big", START),
    "void runs": (retention.delete_void_runs, START),
}
# These walk an index, or for a search the tenant's sessions, so their time grows with the count.
WALKS = {
    "runs at offset 100,000": (runs.listing, "big", runs.Filter(), Page(50, 100_000)),
    "sessions": (sessions.listing, "big", None, None, PAGE),
    "a search of sessions": (sessions.listing, "big", None, "no such text", PAGE),
}


async def fill(store, count):
    def execute(connection, statement, **values):
        connection.execute(sa.text(statement.replace('":', '"\\:')), values)

    for first in range(0, count, _BATCH):
        for statement in (_RUNS, _SESSIONS, _LEDGER):
            await store.write(execute, statement, first=first, last=min(count, first + _BATCH) - 1)
    # PostgreSQL does this by itself, a little later. SQLite never does.
    await store.write(lambda connection: connection.dialect.name == "sqlite" or execute(connection, "ANALYZE"))


async def _measure(url, count, tidy=lambda: None):
    async with open_database(url) as store:
        await fill(store, count)
        tidy()
        for name, query in (QUERIES | WALKS).items():
            times = []
            for _ in range(3):
                started = time.perf_counter()
                await store.write(*query)
                times.append(time.perf_counter() - started)
            print(f"{url.partition(':')[0]:12}{name:32}{sorted(times)[1] * 1000:8.1f} ms", flush=True)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(_measure(f"sqlite:///{folder}/orca.db", count))
    with postgres_server() as postgres:
        url = postgres.database()
        asyncio.run(_measure(url, count, lambda: postgres.client("vacuumdb", url)))
