"""Statements that are built once, for the path that every run takes and for what is asked every second."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection, Dialect
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql.compiler import SQLCompiler

from orca_core.codec import Json

Executable = sa.Select[*tuple[Any, ...]] | sa.Insert | sa.Update


class _Compiled(NamedTuple):
    text: str
    parameters: list[tuple[str, Any, Callable[[Any], Any] | None]]
    """For each `?` in turn: its name, the value that the statement gives it, and its column's encoder."""


class Statement:
    """SQLAlchemy's execution costs five times SQLite's own, so there its compiled text goes straight to the driver."""

    def __init__(self, statement: Executable, *, on_sqlite: Executable | None = None) -> None:
        self._statement = statement
        self._on_sqlite = statement if on_sqlite is None else on_sqlite
        self._compiled: dict[tuple[str, ...], _Compiled] = {}

    def read(self, connection: Connection, values: Json) -> Sequence[Sequence[Any]]:
        """The columns must be of types that need no decoding."""
        if connection.dialect.name != "sqlite":
            return connection.execute(self._statement, values).all()
        text, (parameters,) = self._bound(connection.dialect, [values])
        rows: Sequence[Sequence[Any]] = connection.connection.cursor().execute(text, parameters).fetchall()
        return rows

    def write(self, connection: Connection, rows: Sequence[Json]) -> int:
        """The rows must have the same keys. For one row, the result is how many it changed."""
        if not rows:
            return 0
        if connection.dialect.name != "sqlite":
            return connection.execute(self._statement, rows).rowcount
        changed: int = connection.connection.cursor().executemany(*self._bound(connection.dialect, rows)).rowcount
        return changed

    def _bound(self, dialect: Dialect, rows: Sequence[Json]) -> tuple[str, list[list[Any]]]:
        keys = tuple(rows[0])
        text, parameters = self._compiled.get(keys) or self._compiled.setdefault(keys, self._compile(dialect, keys))
        return text, [
            [encode(row.get(name, own)) if encode else row.get(name, own) for name, own, encode in parameters]
            for row in rows
        ]

    def _compile(self, dialect: Dialect, keys: Sequence[str]) -> _Compiled:
        compiled = self._on_sqlite.compile(dialect=dialect, column_keys=keys)
        assert isinstance(compiled, SQLCompiler)
        binds = [(name, compiled.binds[name]) for name in compiled.positiontup or ()]
        return _Compiled(
            compiled.string,
            [(name, bind.value, bind.type.dialect_impl(dialect).bind_processor(dialect)) for name, bind in binds],
        )


def upsert(table: sa.Table, changes: Callable[[Any], dict[str, Any]]) -> Statement:
    """Inserts rows. One whose key exists gets the values that `changes` makes of the proposed row."""

    def on_conflict(insert: postgresql.Insert | sqlite.Insert) -> sa.Insert:
        return insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes(insert.excluded))

    return Statement(on_conflict(postgresql.insert(table)), on_sqlite=on_conflict(sqlite.insert(table)))
