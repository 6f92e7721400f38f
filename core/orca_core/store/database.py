"""Runs the store's query functions: on threads for SQLite, over asyncpg for PostgreSQL."""

import asyncio
import logging
import sqlite3
import threading
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Concatenate

import sqlalchemy as sa
from sqlalchemy import Connection
lazy import asyncpg
lazy from sqlalchemy.ext.asyncio import create_async_engine

from orca_core.codec import dumps, loads
from orca_core.errors import Invalid, Unavailable
from orca_core.store import migrations

log = logging.getLogger(__name__)
type Query[**P, T] = Callable[Concatenate[Connection, P], T]

_JSON: dict[str, Any] = {
    "json_serializer": lambda v: dumps(v).decode(),
    "json_deserializer": lambda t: loads(t.encode()),
}
# SQLSTATE classes that blame the statement or its data: to try again would not help.
_PERMANENT = ("22", "23", "42", "54")


class Database(ABC):
    """Every method raises Unavailable when the database cannot be reached. A write may then have happened."""

    @abstractmethod
    async def peek[**P, T](self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Read a few rows by key. Quick enough that SQLite does it on the event loop."""

    @abstractmethod
    async def read[**P, T](self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Read, with no transaction around the statements."""

    @abstractmethod
    async def write[**P, T](self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """One transaction, which an exception rolls back."""

    @abstractmethod
    async def migrate(self) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...


@asynccontextmanager
async def open_database(url: str, patience_seconds: float = 120) -> AsyncIterator[Database]:
    """Waits for the database to answer, and brings its schema up to date."""
    scheme, _, rest = url.partition("://")
    database: Database
    if scheme == "sqlite" and rest[1:]:
        database = _Sqlite(Path(rest[1:]))
    elif scheme in ("postgres", "postgresql"):
        database = _Postgres(url)
    else:
        raise Invalid("ORCA_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///PATH")
    clock = asyncio.get_running_loop().time
    deadline = clock() + patience_seconds
    try:
        while True:
            try:
                await database.migrate()
                break
            except Unavailable as error:
                if clock() > deadline:
                    raise
                log.warning("waiting: %s", error)
                await asyncio.sleep(0.5)
        yield database
    finally:
        await database.close()


class _Sqlite(Database):
    def __init__(self, path: Path) -> None:
        try:
            path.touch(mode=0o600)
        except OSError as error:
            raise Invalid(f"cannot open the database {path}: {error.strerror}: check ORCA_DATABASE_URL") from None
        self._engine = sa.create_engine(
            "sqlite://", creator=partial(self._connect, path), poolclass=sa.NullPool, hide_parameters=True, **_JSON
        )
        self._writer = ThreadPoolExecutor(1, "store-write")
        self._readers = ThreadPoolExecutor(2, "store-read")
        self._connections: dict[int, Connection] = {}

    @staticmethod
    def _connect(path: Path) -> sqlite3.Connection:
        connection = sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-16384")
        return connection

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        """Each thread keeps its own."""
        try:
            thread = threading.get_ident()
            if thread not in self._connections:
                self._connections[thread] = self._engine.connect()
            yield self._connections[thread]
        except (sa.exc.OperationalError, sqlite3.OperationalError) as error:
            raise Unavailable(f"the database is unavailable: {getattr(error, 'orig', error)}") from error
        except sqlite3.IntegrityError as error:
            raise sa.exc.IntegrityError(None, None, error) from None

    def _select[**P, T](self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        with self._connection() as connection:
            return query(connection, *args, **kwargs)

    def _transact[**P, T](self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        with self._connection() as connection, connection.begin():
            # Taking the write lock up front lets SQLite wait for it. An upgrade from a read would fail at once.
            connection.connection.cursor().execute("BEGIN IMMEDIATE")
            return query(connection, *args, **kwargs)

    async def peek[**P, T](self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return self._select(query, *args, **kwargs)

    async def read[**P, T](self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        work = partial(self._select, query, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._readers, work)

    async def write[**P, T](self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        work = partial(self._transact, query, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._writer, work)

    async def migrate(self) -> None:
        await self.write(migrations.upgrade)

    async def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        for connection in self._connections.values():
            connection.close()


def _replace_if_closed(_connection: object, entry: sa.pool.ConnectionPoolEntry, _proxy: object) -> None:
    """After the server has restarted, the first query on each pooled connection would fail."""
    if entry.driver_connection and entry.driver_connection.is_closed():
        raise sa.exc.DisconnectionError


class _Postgres(Database):
    def __init__(self, url: str) -> None:
        # A process that freezes inside a transaction must not keep its row locks from those who take over.
        connect = partial(
            asyncpg.connect, url, timeout=3, server_settings={"idle_in_transaction_session_timeout": "10s"}
        )
        engine = partial(
            create_async_engine,
            "postgresql+asyncpg://",
            async_creator=connect,
            pool_size=4,
            max_overflow=0,
            hide_parameters=True,
            **_JSON,
        )
        self._writes = engine()
        self._reads = engine(isolation_level="AUTOCOMMIT")
        for one in (self._writes, self._reads):
            sa.event.listen(one.sync_engine, "checkout", _replace_if_closed)
        self._failures = (
            sa.exc.DBAPIError,
            sa.exc.TimeoutError,
            asyncpg.PostgresError,
            asyncpg.InterfaceError,
            OSError,
        )

    async def _run[T](self, begin: Callable[[], Any], seconds: float | None, work: Callable[[Connection], T]) -> T:
        try:
            async with asyncio.timeout(seconds), begin() as connection:
                result: T = await connection.run_sync(work)
                return result
        except self._failures as error:
            cause = getattr(error, "orig", error)
            if str(getattr(cause, "sqlstate", "")).startswith(_PERMANENT):
                raise
            raise Unavailable(f"the database is unavailable: {str(cause) or 'it did not answer in time'}") from error

    async def peek[**P, T](self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(self._reads.connect, 5, lambda connection: query(connection, *args, **kwargs))

    async def read[**P, T](self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(self._reads.connect, 30, lambda connection: query(connection, *args, **kwargs))

    async def write[**P, T](self, query: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(self._writes.begin, 30, lambda connection: query(connection, *args, **kwargs))

    async def migrate(self) -> None:
        await self._run(self._writes.begin, None, migrations.upgrade)

    async def close(self) -> None:
        await self._writes.dispose()
        await self._reads.dispose()
