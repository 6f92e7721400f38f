import asyncio

import sqlalchemy as sa

from orca_core.store.database import open_database


def everything_in(url):
    """Every value of every row of every table, as bytes to search."""

    def dump(connection):
        tables = sa.inspect(connection).get_table_names()
        rows = (row for table in tables for row in connection.exec_driver_sql(f'SELECT * FROM "{table}"'))
        return b"\n".join(value if isinstance(value, bytes) else str(value).encode() for row in rows for value in row)

    async def read():
        async with open_database(url) as store:
            return await store.read(dump)

    return asyncio.run(read())
