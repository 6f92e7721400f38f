"""The Memory Bank: what a profile's agent remembers across sessions. recall.py searches it."""

import hashlib
import time
from collections.abc import Iterable
from typing import Annotated, Literal

import sqlalchemy as sa
from pydantic import Field, StringConstraints
from sqlalchemy import Connection
from sqlalchemy.dialects import postgresql

from orca_core import terms
from orca_core.codec import dumps, timestamp
from orca_core.errors import NotFound
from orca_core.store import quota, sql
from orca_core.store.quota import Space
from orca_core.store.schema import metadata, optional, partial_index, required
from orca_core.wire import Strict, Wire

Category = Literal["preference", "fact", "behavior", "context", "general"]
Source = Literal["explicit", "inferred"]
Content = Annotated[str, StringConstraints(pattern=r"\S", max_length=16_000)]
PREFERENCES = "category = 'preference'"
_HALF_LIFE_SECONDS = 30 * 86400
_SUMMARY_CHARACTERS = 200

# The full-text index is on `terms`: GIN in PostgreSQL, and in SQLite the FTS5 table memory_index, kept by triggers.
memories = sa.Table(
    "memories",
    metadata,
    sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
    *map(required, ("id", "tenant", "scope", "profile", "category", "source")),
    required("version", sa.Integer),
    required("created_at", sa.Double),
    required("accessed_at", sa.Double),
    required("accesses", sa.Integer),
    required("terms", sa.Text().with_variant(postgresql.TSVECTOR(), "postgresql")),
    optional("summary"),
    required("content"),
    sa.Index("memories_by_id", "id", unique=True),
    sa.Index("memories_by_bank", "tenant", "scope", "profile", "number"),
    partial_index("memories_preferred", "tenant", "scope", "profile", "number", where=PREFERENCES),
    sa.Index("memories_by_term", "terms", postgresql_using="gin").ddl_if(dialect="postgresql"),
)


class NewMemory(Strict):
    raw_input: Content
    summary: str | None = Field(None, max_length=1000)
    """Searched like the text. Omitted, the start of the text."""
    category: Category = "general"


class Memory(Wire):
    id: str
    profile_name: str
    raw_input: str
    processed_content: str
    """The text on one line, as a prompt gets it."""
    summary: str
    category: Category
    source: Source
    """`explicit` came through the API, and `inferred` from the agent."""
    confidence: float = 1
    created_at: str
    last_accessed_at: str
    access_count: int
    staleness_score: float
    is_active: bool = True
    version: int


def bank_mark(space: Space, profile: str) -> str:
    """Put before each indexed term, so that a search reads only its own bank's part of the index."""
    return hashlib.sha256(dumps([*space, profile])).hexdigest()[:8]


def recency(row: sql.Row) -> float:
    return float(0.5 ** (max(0, time.time() - row.accessed_at) / _HALF_LIFE_SECONDS))


def save(connection: Connection, space: Space, profile: str, new: NewMemory, source: Source) -> Memory:
    """The same text saved again is a new version of the same memory."""
    memory_id = "mem_" + hashlib.sha256(dumps([*space, profile, new.raw_input])).hexdigest()[:24]
    mark, now = bank_mark(space, profile), time.time()
    indexed = " ".join(mark + term for term in terms.of(f"{new.raw_input} {new.summary or ''}"))
    fresh = {"summary": new.summary, "category": new.category, "terms": indexed, "accessed_at": now}
    fixed = {"id": memory_id, "profile": profile, "content": new.raw_input, "source": source, "created_at": now}
    quota.lock(connection, space)
    insert = sql.insert(connection, memories).values(**space._asdict(), **fixed, **fresh, version=1, accesses=0)
    upsert = insert.on_conflict_do_update(index_elements=["id"], set_=fresh | {"version": memories.c.version + 1})
    row = connection.execute(upsert.returning(memories)).one()
    if row.version == 1:
        quota.charge(connection, space, _size(row))
    return public(row)


def get(connection: Connection, space: Space, profile: str, memory_id: str) -> Memory:
    return public(_find(connection, space, profile, memory_id))


def exist(connection: Connection, space: Space, profile: str) -> bool:
    return bool(connection.scalar(sa.select(bank(space, profile).exists())))


def listing(connection: Connection, space: Space, profile: str, page: sql.Page) -> tuple[list[Memory], int]:
    rows, total = sql.paged(connection, bank(space, profile).order_by(memories.c.number.desc()), page)
    return [public(row) for row in rows], total


def delete(connection: Connection, space: Space, profile: str, memory_id: str) -> None:
    quota.lock(connection, space)
    quota.charge(connection, space, -_size(_find(connection, space, profile, memory_id)))
    connection.execute(memories.delete().filter_by(id=memory_id))


def touch(connection: Connection, space: Space, memory_ids: Iterable[str]) -> None:
    """Counts a use of memories that a search gave. A conversation leaves no mark on those that it shares."""
    own = sa.select(memories.c.number).where(memories.c.id.in_(memory_ids), memories.c.scope == space.scope)
    # A row that another run is counting is skipped, so that two runs never wait for each other.
    free = memories.update().where(memories.c.number.in_(own.with_for_update(skip_locked=True)))
    connection.execute(free.values(accessed_at=time.time(), accesses=memories.c.accesses + 1))


def bank(space: Space, profile: str) -> sql.Select:
    return memories.select().filter_by(**space._asdict(), profile=profile)


def belongs(row: sql.Row, space: Space, profile: str) -> bool:
    """For rows found by another index. Compared in SQL, these columns draw the planner to walk the whole bank."""
    return (row.tenant, row.scope, row.profile) == (*space, profile)


def public(row: sql.Row) -> Memory:
    line = " ".join(row.content.split())
    return Memory(
        id=row.id,
        profile_name=row.profile,
        raw_input=row.content,
        processed_content=line,
        summary=row.summary or line[:_SUMMARY_CHARACTERS],
        category=row.category,
        source=row.source,
        created_at=timestamp(row.created_at),
        last_accessed_at=timestamp(row.accessed_at),
        access_count=row.accesses,
        staleness_score=round(1 - recency(row), 4),
        version=row.version,
    )


def _size(row: sql.Row) -> int:
    return len(row.content.encode()) + quota.ITEM_BYTES


def _find(connection: Connection, space: Space, profile: str, memory_id: str) -> sql.Row:
    row = connection.execute(memories.select().filter_by(id=memory_id)).first()
    if row is None or not belongs(row, space, profile):
        raise NotFound(f"no memory {memory_id!r}")
    return row
