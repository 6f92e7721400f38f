"""Session rows: reading them, and moving a session from one owner to the next."""

import time

import sqlalchemy as sa
from sqlalchemy import Connection

from orca_core import events, ids
from orca_core.codec import timestamp
from orca_core.errors import Conflict, Misdirected, NotFound
from orca_core.store import approvals, hops, ledger, sql, state, tenants
from orca_core.store import runs as stored_runs
from orca_core.store.schema import leases, run_events, runs, sessions
from orca_core.store.sql import Page, Row
from orca_core.wire import RunStatus, Session

_UNSETTLED_RUNS = 10
_LOST_TRACK = "the run was interrupted: its runner lost track of it"
_LISTED = sa.select(*(column for column in sessions.c if column.name != "snapshot"))


def find(connection: Connection, tenant: str, session_id: str, *, lock: bool = False) -> Row:
    query = sessions.select().where(sessions.c.id == session_id, sessions.c.tenant == tenant)
    row = connection.execute(query.with_for_update() if lock else query).first()
    if row is None:
        raise NotFound(f"no session {session_id!r}")
    return row


def refuse_if_ended(row: Row) -> None:
    if row.status == "shutdown":
        raise Conflict(f"session {row.id} has been shut down: leave sessionId out to start a new one")


def listing(
    connection: Connection, tenant: str, profile: str | None, text: str | None, page: Page
) -> tuple[list[Session], int]:
    query = _LISTED.where(sessions.c.tenant == tenant).order_by(sessions.c.last_used_at.desc(), sessions.c.id.desc())
    if profile:
        query = query.where(sessions.c.profile == profile)
    if text:
        searched = (sessions.c.id, sessions.c.profile, sessions.c.last_prompt)
        query = query.where(sa.or_(*(column.icontains(text, autoescape=True) for column in searched)))
    rows, total = sql.paged(connection, query, page)
    return [public(row) for row in rows], total


def public(row: Row) -> Session:
    return Session.model_validate(
        row.metadata
        | {"id": row.id, "profile": row.profile, "status": row.status, "lastPrompt": row.last_prompt}
        | {"createdAt": timestamp(row.created_at), "runner": row.owner and ids.runner_of(row.owner)}
    )


def open_ids(connection: Connection, tenant: str, profile: str | None) -> list[str]:
    """Some of the sessions that have not been shut down."""
    query = sa.select(sessions.c.id).where(sessions.c.tenant == tenant, sessions.c.status != "shutdown")
    return list(connection.scalars((query.where(sessions.c.profile == profile) if profile else query).limit(200)))


def resident_ids(connection: Connection, tenant: str) -> list[str]:
    return list(connection.scalars(sa.select(sessions.c.id).where(*_resident(tenant))))


def _resident(tenant: str) -> tuple[sa.ColumnElement[bool], ...]:
    """The concatenation keeps the planner off the tenant's index, which would walk its hibernated sessions too."""
    return sessions.c.owner.is_not(None), sessions.c.tenant + "" == tenant


def claim(connection: Connection, tenant: str, session_id: str, lease_id: str) -> Row:
    """Hydration: takes a session that nobody else holds, under a new epoch."""
    row = find(connection, tenant, session_id, lock=True)
    refuse_if_ended(row)
    if row.owner not in (None, lease_id):
        raise Misdirected(f"session {session_id} is held by runner {ids.runner_of(row.owner)}")
    disown(connection, row, "interrupted", _LOST_TRACK)
    connection.execute(sessions.update().where(sessions.c.id == session_id).values(owner=lease_id))
    return find(connection, tenant, session_id)


def count_held(connection: Connection, lease_id: str) -> int:
    return sql.count(connection, sa.select(sessions.c.id).where(sessions.c.owner == lease_id))


def held(connection: Connection, lease_id: str) -> dict[str, int]:
    """The epoch of each session that the lease holds."""
    query = sa.select(sessions.c.id, sessions.c.epoch).where(sessions.c.owner == lease_id)
    return {row.id: row.epoch for row in connection.execute(query)}


def let_go(connection: Connection, lease_id: str, session_id: str, epoch: int) -> None:
    """Frees a session that the lease holds in the store, but its runner no longer does."""
    row = connection.execute(
        sessions.select().filter_by(id=session_id, owner=lease_id, epoch=epoch).with_for_update()
    ).first()
    if row:
        disown(connection, row, "interrupted", _LOST_TRACK)


def take_sandbox(connection: Connection, tenant: str, session_id: str, limit: int) -> bool:
    """Counts the session among its tenant's sandboxes, if need be in place of the least recently used idle ones."""
    tenants.lock(connection, tenant)
    holders = _LISTED.where(*_resident(tenant), sessions.c.sandboxed)
    others = connection.execute(
        holders.where(sessions.c.id != session_id).order_by(sessions.c.id).with_for_update()
    ).all()
    idle = sorted((row for row in others if not row.run_id), key=lambda row: row.last_used_at)
    excess = max(0, len(others) + 1 - limit)
    if excess > len(idle):
        return False
    # An idle session's state is already stored. Its runner notices the new epoch, and removes the sandbox.
    for row in idle[:excess]:
        disown(connection, row, "interrupted", _LOST_TRACK)
    connection.execute(sessions.update().filter_by(id=session_id).values(sandboxed=True))
    return True


def dead_owners(connection: Connection) -> list[str]:
    """Leases that are gone but still hold sessions."""
    owners = hops.distinct(connection, sessions.c.owner)
    # Read second: a lease is made before its sessions, so one that is missing now is really gone.
    return sorted(set(owners).difference(connection.scalars(sa.select(leases.c.id)))) if owners else []


def free_orphans(connection: Connection, dead_owner: str) -> int:
    """Frees some of a dead runner's sessions, those with a live run first, and says how many."""
    theirs = sessions.c.owner == dead_owner
    running = sessions.select().where(theirs, sessions.c.run_id.is_not(None)).order_by(sessions.c.id).limit(200)
    if rows := connection.execute(running.with_for_update()).all():
        for row in rows:
            disown(connection, row, "interrupted", "the run was interrupted: its runner stopped before it ended")
        return len(rows)
    idle = sessions.update().where(theirs, sessions.c.run_id.is_(None))
    return connection.execute(idle.values(owner=None, sandboxed=False, epoch=sessions.c.epoch + 1)).rowcount


def force_end_run(connection: Connection, tenant: str, session_id: str, run_id: str, message: str) -> int | None:
    """Takes the session from a runner that does not answer, and gives its old epoch. None if the run has ended."""
    row = find(connection, tenant, session_id, lock=True)
    if row.run_id != run_id:
        return None
    disown(connection, row, "cancelled", message)
    return int(row.epoch)


def shut_down(connection: Connection, tenant: str, session_id: str) -> str | None:
    """Ends the session for good, deletes its state, and gives the lease that held it."""
    row = find(connection, tenant, session_id, lock=True)
    disown(connection, row, "cancelled", "the session was shut down")
    connection.execute(sessions.update().where(sessions.c.id == session_id).values(status="shutdown"))
    state.delete(connection, [session_id])
    return str(row.owner) if row.owner else None


def disown(connection: Connection, row: Row, outcome: RunStatus, message: str) -> None:
    """Fences the owner of a locked row, and ends the run that it had under way."""
    values = {"owner": None, "epoch": row.epoch + 1, "sandboxed": False, "run_id": None}
    if row.run_id:
        seq = stored_runs.last_seq(connection, row.run_id) + 1
        terminal = events.encode("error", seq, message=message, status=outcome)
        connection.execute(run_events.insert(), stored_runs.event_row(row.tenant, row.run_id, seq, [terminal]))
        ending = runs.update().where(runs.c.id == row.run_id).values(status=outcome, finished_at=time.time())
        ledger.record(connection, [ledger.Ended.of(connection.execute(ending.returning(runs)).one())])
        approvals.expire_for_run(connection, row.run_id)
        unsettled = with_unsettled(row.metadata["unsettledRuns"], row.run_id)
        values |= {
            "status": status_after(outcome),
            "metadata": row.metadata | {"lastRunStatus": outcome, "unsettledRuns": unsettled},
        }
    connection.execute(sessions.update().where(sessions.c.id == row.id).values(values))


def status_after(outcome: RunStatus) -> str:
    return "idle" if outcome in ("ok", "cancelled") else "errored"


def with_unsettled(unsettled: list[str], run_id: str) -> list[str]:
    """The latest runs since the conversation's last checkpoint. The next run is told which tools they ran."""
    return [*unsettled, run_id][-_UNSETTLED_RUNS:]
