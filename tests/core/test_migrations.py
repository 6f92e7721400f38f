import asyncio
import pkgutil
import subprocess
import sys
from importlib import import_module

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import orca_core.store
from orca_core.errors import Invalid
from orca_core.store import schema
from orca_core.store.database import open_database
from tests.faults.store import rows, write

REPLICA = """
import asyncio, sys, alembic.command, asyncpg
from orca_core.store.database import open_database

async def start():
    async with open_database(sys.argv[1]):
        pass

print(flush=True)
input()
asyncio.run(start())
"""


def test_the_migrations_make_exactly_the_tables_of_the_code(store):
    for module in pkgutil.iter_modules(orca_core.store.__path__, "orca_core.store."):
        import_module(module.name)

    def differences(connection):
        # SQLite's full-text index is a virtual table, which SQLAlchemy cannot describe, in place of PostgreSQL's.
        apart = ("memory_index", "memories_by_term") if connection.dialect.name == "sqlite" else ()
        options = {"compare_type": True, "include_object": lambda _, name, *__: not str(name).startswith(apart)}
        return compare_metadata(MigrationContext.configure(connection, opts=options), schema.metadata)

    assert store.write(differences) == []


def test_replicas_that_start_at_once_on_an_empty_database_all_start(new_database):
    url, pipes = new_database(), dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    replicas = [subprocess.Popen([sys.executable, "-c", REPLICA, url], **pipes) for _ in range(4)]
    for replica in replicas:
        replica.stdout.readline()

    for replica in replicas:
        replica.stdin.write(b"\n")
        replica.stdin.flush()

    assert [(replica.communicate()[0], replica.returncode) for replica in replicas] == [(b"", 0)] * 4
    assert len(rows(url, "SELECT * FROM alembic_version")) == 1


def test_a_fleet_starts_and_serves_on_the_schema_of_a_later_release(new_fleet, new_database):
    url = new_database()
    later = [
        "UPDATE alembic_version SET version_num = '9999'",
        "ALTER TABLE runs ADD COLUMN novelty TEXT",
        "ALTER TABLE sessions ADD COLUMN novelty INTEGER NOT NULL DEFAULT 0",
    ]
    write(url, lambda connection: [connection.exec_driver_sql(statement) for statement in later])

    with new_fleet(database_url=url, shared_worker=False) as fleet:
        assert fleet.api.run(fleet.api.profile(), "hello").answer

    assert rows(url, "SELECT * FROM alembic_version") == [("9999",)]


@pytest.mark.parametrize("url", ["", "mysql://host/orca", "sqlite://", "sqlite:////no/such/folder/orca.db"])
def test_a_database_url_that_cannot_work_is_refused_at_once(url):
    async def start():
        async with open_database(url):
            pass

    with pytest.raises(Invalid, match="ORCA_DATABASE_URL"):
        asyncio.run(start())
