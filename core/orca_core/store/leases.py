"""Runner leases. A lease is alive for as long as its row exists, so that deleting the row fences its holder."""

from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from orca_core.store.schema import leases
from orca_core.store.sql import Now, insert
from orca_core.store.statements import Statement


class Lease(NamedTuple):
    id: str
    """One incarnation of a runner. Like a session id, it carries the runner's hash."""
    runner: str
    seconds: float


class Lost(Exception):
    """The lease expired or was superseded, or the database has gone back to before its holder's last commit."""


_OVERDUE = Statement(sa.select(leases.c.id).where(leases.c.expires_at < Now()))
_RENEW = Statement(
    leases.update()
    .where(leases.c.id == sa.bindparam("lease"), leases.c.commits + 1 == sa.bindparam("number"))
    .values(commits=sa.bindparam("number"), expires_at=Now() + sa.bindparam("seconds", type_=sa.Double))
)

# A runner that froze in the middle of a commit holds its lease's row, and its sessions' rows, for as long as it likes.
_END_STALLED_COMMITS = sa.text(
    "SELECT pg_terminate_backend(pid) FROM leases JOIN pg_stat_activity ON backend_xid = leases.xmax "
    "WHERE leases.id = ANY(:ids) AND usename = current_user AND xact_start < clock_timestamp() - interval '5 s'"
)


def acquire(connection: Connection, lease: Lease, *, supersede: bool) -> bool:
    """A process that has just started supersedes its earlier life. One that lost its lease must not do so in turn."""
    if supersede:
        connection.execute(leases.delete().where(leases.c.runner == lease.runner))
    values = {"id": lease.id, "runner": lease.runner, "expires_at": Now() + lease.seconds, "commits": 0}
    connection.execute(insert(connection, leases).values(values).on_conflict_do_nothing())
    return _commits(connection, lease) is not None


def renew(connection: Connection, lease: Lease, number: int) -> bool:
    """Commits count up from 1 with no gap. False if the one of that number has already been made."""
    if _RENEW.write(connection, [{"lease": lease.id, "number": number, "seconds": lease.seconds}]):
        return True
    if _commits(connection, lease) != number:
        raise Lost
    return False


def release(connection: Connection, lease: Lease) -> None:
    connection.execute(leases.delete().where(leases.c.id == lease.id))


def overdue(connection: Connection) -> list[str]:
    return [lease_id for (lease_id,) in _OVERDUE.read(connection, {})]


def expire(connection: Connection, lease_ids: list[str]) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(_END_STALLED_COMMITS, {"ids": lease_ids})
    connection.execute(leases.delete().where(leases.c.id.in_(lease_ids), leases.c.expires_at < Now()))


def _commits(connection: Connection, lease: Lease) -> int | None:
    commits: int | None = connection.scalar(sa.select(leases.c.commits).where(leases.c.id == lease.id))
    return commits
