"""No query reads more rows because more are stored. This counts the work done, so it needs no clock."""

import pytest
import sqlalchemy as sa

from tests.faults.million import QUERIES, fill

STORED = 20_000
_READ = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relname LIKE 'runs%' OR relname LIKE 'sessions%'"""


@pytest.fixture(scope="module")
def full(store):
    store.run(fill(store.database, STORED))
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
