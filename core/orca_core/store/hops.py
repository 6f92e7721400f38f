"""The distinct values of an indexed column, in time that does not grow with the table."""

from functools import cache

import sqlalchemy as sa
from sqlalchemy import Connection

from orca_core.store.statements import Statement


def distinct(connection: Connection, column: sa.Column[str]) -> list[str]:
    """Hops along the index from one value to the next. The empty string is left out."""
    values: list[str] = []
    while value := _following(column).read(connection, {"last": values[-1] if values else ""})[0][0]:
        values.append(value)
    return values


@cache
def _following(column: sa.Column[str]) -> Statement:
    return Statement(sa.select(sa.func.min(column)).where(column > sa.bindparam("last")))
