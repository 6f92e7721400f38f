"""The runner pods that the operator has declared, and the version of its declaration."""

import sqlalchemy as sa
from sqlalchemy import Connection

from orca_core.fleet import Member
from orca_core.store import sql
from orca_core.store.schema import fleet

_MEMBERS = sa.select(fleet.c.members)


def current(connection: Connection) -> list[Member]:
    return [Member.model_validate(member) for member in connection.scalar(_MEMBERS) or ()]


def version(connection: Connection) -> int:
    return connection.scalar(sa.select(fleet.c.version)) or 0


def invite_again(connection: Connection) -> None:
    """Lets the operator's next send count as new, because something that it declares can now be stored."""
    connection.execute(fleet.update().values(version=fleet.c.version - 1))


def declare(connection: Connection, new_version: int, members: list[Member]) -> bool:
    """False if the stored version is as new. Otherwise the row stays locked, which orders concurrent declarations."""
    sql.insert_new(connection, fleet, id=1, version=0, members=[])
    newer = fleet.update().where(fleet.c.version < new_version).values(version=new_version, members=members)
    return connection.execute(newer).rowcount == 1
