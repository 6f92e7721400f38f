"""The distinct values of an indexed column, in time that does not grow with the table."""

import sqlalchemy as sa
from sqlalchemy import Connection


def distinct(connection: Connection, column: sa.Column[str]) -> list[str]:
    """Hops along the index from one value to the next. The empty string is left out."""
    values: list[str] = []
    following = sa.select(sa.func.min(column)).where(column > sa.bindparam("last"))
    while value := connection.scalar(following, {"last": values[-1] if values else ""}):
        values.append(value)
    return values
