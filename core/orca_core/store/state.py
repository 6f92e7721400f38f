"""State bundles. Each part of a session's state is a stream of opaque bytes, stored in numbered chunks.

The session's row says which range of chunks is live. New chunks are written past its end and count only once
the row has moved, so a checkpoint of any size is atomic.
"""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from orca_core.codec import Json
from orca_core.store.schema import state_chunks as chunks
from orca_core.store.sql import Row, Select, count
from orca_core.store.statements import upsert

# A checkpoint that never completed may have left chunks at these positions.
put = upsert(chunks, lambda new: {"data": new.data}).write


class Edit(NamedTuple):
    """Deletes a part's chunks below a position or, with `keep_as`, moves them to a part of that name."""

    part: str
    below: int
    keep_as: str | None = None


def row(tenant: str, session_id: str, part: str, position: int, data: bytes) -> Json:
    return {"tenant": tenant, "session_id": session_id, "part": part, "position": position, "data": data}


def edit(connection: Connection, session_id: str, change: Edit) -> None:
    statement = chunks.update().values(part=change.keep_as) if change.keep_as else chunks.delete()
    connection.execute(
        statement.where(
            chunks.c.session_id == session_id, chunks.c.part == change.part, chunks.c.position < change.below
        )
    )


def read(connection: Connection, session_id: str, part: str, start: int, end: int) -> Sequence[Row]:
    return connection.execute(_range(session_id, part, start, end).order_by(chunks.c.position)).all()


def is_whole(connection: Connection, session_id: str, part: str, start: int, end: int) -> bool:
    return count(connection, _range(session_id, part, start, end)) == end - start


def delete(connection: Connection, session_ids: Sequence[str]) -> None:
    connection.execute(chunks.delete().where(chunks.c.session_id.in_(session_ids)))


def _range(session_id: str, part: str, start: int, end: int) -> Select:
    return (
        sa.select(chunks.c.data)
        .filter_by(session_id=session_id, part=part)
        .where(chunks.c.position.between(start, end - 1))
    )
