"""Column types and statements that differ between the two databases, and paging."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection, Dialect
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles

from orca_core.codec import dumps, loads

Row = sa.Row[*tuple[Any, ...]]
Select = sa.Select[*tuple[Any, ...]]


class Text(sa.TypeDecorator[str]):
    """PostgreSQL's text cannot hold NUL, so both databases store U+FFFD in its place."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd")


class Document(sa.TypeDecorator[Any]):
    """JSON that no query looks into. As text it holds every string exactly, which JSONB does not."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else dumps(value, by_alias=True, exclude_none=True).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else loads(value.encode())


class Now(sa.FunctionElement[float]):
    """Seconds since 1970 on the database's clock."""

    type = sa.Double()
    inherit_cache = True


@compiles(Now, "postgresql")
def _postgres_now(*_: object, **__: object) -> str:
    return "extract(epoch from clock_timestamp())::float8"


@compiles(Now, "sqlite")
def _sqlite_now(*_: object, **__: object) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


def insert(connection: Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that can say what happens on conflict."""
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def insert_new(connection: Connection, table: sa.Table, **values: Any) -> bool:
    """False if a row with that key is already there."""
    statement = insert(connection, table).on_conflict_do_nothing().returning(*table.primary_key)
    return connection.execute(statement, values).first() is not None


class Page(NamedTuple):
    limit: int
    offset: int


def count(connection: Connection, query: Select) -> int:
    counting = query.with_only_columns(sa.func.count(), maintain_column_froms=True).order_by(None)
    return connection.execute(counting).scalar_one()


def rows_of(connection: Connection, query: Select, page: Page) -> Sequence[Row]:
    return connection.execute(query.limit(page.limit).offset(page.offset)).all()


def paged(connection: Connection, query: Select, page: Page) -> tuple[Sequence[Row], int]:
    """One page of the query's rows, and how many there are in all."""
    return rows_of(connection, query, page), count(connection, query)
