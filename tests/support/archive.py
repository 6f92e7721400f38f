"""Many ended runs, written straight into a store.

Each run has a hibernated session of its own, as it does when clients send no `sessionId`. Nearly all belong to the
tenant `big` and one profile, which is the worst case for the rest.
"""

import asyncio

import sqlalchemy as sa

START = 1_700_000_000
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
_LEDGER = f"""{_NUMBERS} INSERT INTO usage SELECT {_TENANT}, n / 120, {_PROFILE}, 'm', {_STATUS},
    CAST(min(n) AS TEXT), count(*), count(*), 0, 0, 0, 0, 0 FROM numbers GROUP BY 1, 2, 3, 5"""


async def let_others_write():
    """SQLite's waiting writers poll for the lock, and would never find it free."""
    await asyncio.sleep(0.11)


async def fill(store, numbers):
    def execute(connection, statement, **values):
        connection.execute(sa.text(statement.replace('":', '"\\:')), values)

    for first in numbers[::_BATCH]:
        for statement in (_RUNS, _SESSIONS, _LEDGER):
            await store.write(execute, statement, first=first, last=min(numbers.stop, first + _BATCH) - 1)
        await let_others_write()
    # PostgreSQL does this by itself, a little later. SQLite never does.
    await store.write(lambda connection: connection.dialect.name == "sqlite" or execute(connection, "ANALYZE"))
