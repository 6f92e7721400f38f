"""No query reads more rows because more are stored. This counts the work done, so it needs no clock."""

import time

import pytest
import sqlalchemy as sa

from orca_core.store import retention, runs, sessions
from orca_core.store.sql import Page
from tests.support.archive import START, fill

STORED, PAGE = 20_000, Page(50, 0)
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
_READ = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relname LIKE 'runs%' OR relname LIKE 'sessions%'"""


@pytest.fixture(scope="module")
def full(store):
    store.run(fill(store.database, range(STORED)))
    return store


def rows_read(connection, query, *arguments):
    if connection.dialect.name == "postgresql":
        before = connection.scalar(sa.text(_READ))
        query(connection, *arguments)
        return connection.scalar(sa.text(_READ)) - before
    # SQLite spends three instructions or more on each row.
    steps, driver = [], connection.connection.driver_connection
    driver.set_progress_handler(lambda: steps.append(None), 3)
    try:
        query(connection, *arguments)
    finally:
        driver.set_progress_handler(None, 0)
    return len(steps)


@pytest.mark.parametrize("name", QUERIES)
def test_a_query_reads_a_small_part_of_what_is_stored(full, name):
    assert full.write(rows_read, *QUERIES[name]) < STORED / 5


def test_a_scan_would_be_noticed(full):
    scan = sa.text("SELECT max(turns) FROM runs")

    assert full.write(rows_read, lambda connection: connection.execute(scan).all()) >= STORED
