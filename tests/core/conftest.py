import asyncio
from contextlib import AsyncExitStack

import pytest

from orca_core.store.database import open_database


class Store:
    """A database for tests that are not coroutines."""

    def __init__(self, database, run):
        self.database, self.run = database, run

    def write(self, query, *arguments, **options):
        return self.run(self.database.write(query, *arguments, **options))

    def rows(self, statement):
        return self.write(lambda connection: connection.exec_driver_sql(statement).all())


@pytest.fixture(scope="module")
def store(new_database):
    with asyncio.Runner() as runner:
        resources = AsyncExitStack()
        yield Store(runner.run(resources.enter_async_context(open_database(new_database()))), runner.run)
        runner.run(resources.aclose())
