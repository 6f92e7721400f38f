"""Looking into a fleet's database from outside."""

import asyncio

from orca_core.store.database import open_database


def write(url, query, *arguments):
    async def once():
        async with open_database(url) as store:
            return await store.write(query, *arguments)

    return asyncio.run(once())


def rows(url, statement):
    return write(url, lambda connection: [tuple(row) for row in connection.exec_driver_sql(statement)])
