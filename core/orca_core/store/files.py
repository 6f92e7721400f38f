"""Durable files. A scope sees the tenant's files under its own, and changes only its own."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects import postgresql

from orca_core.errors import NotFound, TooLarge
from orca_core.limits import MIB, mebibytes
from orca_core.store import quota, schema, sql
from orca_core.store.quota import Space
from orca_core.store.schema import metadata, required
from orca_core.store.statements import upsert

FILE_BYTES = 16 * MIB
_LAST_CHARACTER = "\U0010ffff"

files = sa.Table(
    "files",
    metadata,
    schema.key("tenant"),
    schema.key("scope"),
    # In the order of their bytes, a folder's keys are one range of the index.
    schema.key("key", sql.Text().with_variant(postgresql.TEXT(collation="C"), "postgresql")),
    required("size", sa.Integer),
    required("modified_at", sa.Double),
    required("data", sa.LargeBinary),
)
_PUT = upsert(files, lambda new: {name: new[name] for name in ("size", "modified_at", "data")})
_FACTS = (files.c.key, files.c.size, files.c.modified_at)


def read(connection: Connection, space: Space, key: str, offset: int = 0, limit: int = FILE_BYTES) -> tuple[bytes, int]:
    """Some of the file's bytes, and its whole size."""
    part = sa.func.substr(files.c.data, min(offset, FILE_BYTES) + 1, limit, type_=sa.LargeBinary)
    for scope in space.readable_scopes:
        query = sa.select(files.c.size, part.label("data")).filter_by(tenant=space.tenant, scope=scope, key=key)
        if row := connection.execute(query).first():
            return row.data or b"", row.size
    raise _unknown(key)


def write(connection: Connection, space: Space, key: str, data: bytes) -> None:
    if len(data) > FILE_BYTES:
        raise TooLarge(f"a stored file may have at most {mebibytes(FILE_BYTES)}")
    quota.lock(connection, space)
    old = connection.scalar(sa.select(files.c.size).filter_by(**space._asdict(), key=key))
    quota.charge(connection, space, len(data) + (quota.ITEM_BYTES if old is None else -old))
    _PUT.write(
        connection, [{**space._asdict(), "key": key, "size": len(data), "modified_at": time.time(), "data": data}]
    )


def edit(connection: Connection, space: Space, key: str, change: Callable[[bytes], bytes]) -> None:
    quota.lock(connection, space)
    write(connection, space, key, change(read(connection, space, key)[0]))


def delete(connection: Connection, space: Space, key: str) -> int:
    """A key that ends in a slash deletes the whole folder. Says how many files went."""
    quota.lock(connection, space)
    chosen = _starting(key) if key.endswith("/") else files.c.key == key
    sizes = connection.scalars(files.delete().filter_by(**space._asdict()).where(chosen).returning(files.c.size)).all()
    if not (sizes or key.endswith("/")):
        raise _unknown(key, " of this conversation's own" if space.scope else "")
    quota.charge(connection, space, -sum(sizes) - quota.ITEM_BYTES * len(sizes))
    return len(sizes)


def listing(connection: Connection, space: Space, prefix: str, page: sql.Page) -> tuple[Sequence[sql.Row], int]:
    """Of the space's own files."""
    query = sa.select(*_FACTS).filter_by(**space._asdict()).where(_starting(prefix)).order_by(files.c.key)
    return sql.paged(connection, query, page)


def visible(connection: Connection, space: Space, roots: list[str], after: str, limit: int) -> list[tuple[str, int]]:
    """The keys and sizes of the first files past `after` that are one of `roots`, or are in one."""
    sizes: dict[str, int] = {}
    for scope in reversed(space.readable_scopes):
        later = sa.select(files.c.key, files.c.size).filter_by(tenant=space.tenant, scope=scope)
        for root in roots:
            for chosen in (files.c.key == root, _starting(root and f"{root}/", after)):
                rows = connection.execute(later.where(chosen).order_by(files.c.key).limit(limit))
                sizes |= {key: size for key, size in rows if key > after}
    return sorted(sizes.items())[:limit]


def _starting(prefix: str, after: str = "") -> sa.ColumnElement[Any]:
    first = files.c.key > after if after >= prefix else files.c.key >= prefix
    return first & (files.c.key < prefix + _LAST_CHARACTER)


def _unknown(key: str, whose: str = "") -> NotFound:
    return NotFound(f"no stored file /{key}{whose}")
