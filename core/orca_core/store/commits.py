"""A runner's group commit: the changes of all its sessions, in one transaction under its lease and their epochs."""

import time
from dataclasses import dataclass, field
from typing import Literal

import sqlalchemy as sa
from sqlalchemy import Connection

from orca_core.codec import Json
from orca_core.store import leases, ledger, state, tenants
from orca_core.store.runs import running_roots
from orca_core.store.schema import run_events, runs, sessions
from orca_core.store.statements import Statement


@dataclass(slots=True)
class Change:
    """What one session writes, all of it or none."""

    session_id: str
    epoch: int
    new_session: Json | None = None
    session: Json | None = None
    new_run: Json | None = None
    run: Json | None = None
    """With the run's id as `key`."""
    events: Json | None = None
    ended: ledger.Ended | None = None
    chunks: list[Json] = field(default_factory=list)
    state_edits: list[state.Edit] = field(default_factory=list)
    max_running: int | None = None
    """With `new_run`: how many runs its tenant may have live."""
    deadline: float | None = None
    """With `new_run`: when, on the monotonic clock, its conductor is about to give up on it."""
    refused: Literal["fenced", "over limit", "late"] | None = None
    """Set by the commit, if nothing was written. Fenced: the session is no longer this runner's."""


_HOLDERS = sa.select(sessions.c.id, sessions.c.epoch, sessions.c.owner)
_LISTED = sa.func.json_each(sa.bindparam("ids", type_=sa.JSON)).table_valued("value")
_OWNED = Statement(
    _HOLDERS.where(sessions.c.id.in_(sa.bindparam("ids", expanding=True))).order_by(sessions.c.id).with_for_update(),
    on_sqlite=_HOLDERS.where(sessions.c.id.in_(_LISTED.select())),
)
_INSERT_SESSION, _INSERT_RUN, _INSERT_EVENTS = (Statement(table.insert()) for table in (sessions, runs, run_events))
_UPDATE_SESSION, _UPDATE_RUN = (
    Statement(table.update().where(table.c.id == sa.bindparam("key"))) for table in (sessions, runs)
)


def apply(connection: Connection, lease: leases.Lease, number: int, changes: list[Change]) -> None:
    """Safe to repeat with the same number. Raises leases.Lost, or an IntegrityError if an id or key is taken."""
    if not leases.renew(connection, lease, number):
        return
    _refuse(connection, lease, changes)
    changes = [change for change in changes if not change.refused]
    for statement, values in (
        (_INSERT_SESSION, [change.new_session for change in changes if change.new_session]),
        (_UPDATE_SESSION, [change.session | {"key": change.session_id} for change in changes if change.session]),
        (_INSERT_RUN, [change.new_run for change in changes if change.new_run]),
        (_UPDATE_RUN, [change.run for change in changes if change.run]),
        (_INSERT_EVENTS, [change.events for change in changes if change.events]),
    ):
        statement.write(connection, values)
    state.put(connection, [chunk for change in changes for chunk in change.chunks])
    for change in changes:
        for edit in change.state_edits:
            state.edit(connection, change.session_id, edit)
    ledger.record(connection, [change.ended for change in changes if change.ended])


def _refuse(connection: Connection, lease: leases.Lease, changes: list[Change]) -> None:
    running = {}
    for tenant in sorted({one.new_run["tenant"] for one in changes if one.new_run and one.max_running is not None}):
        tenants.lock(connection, tenant)
        running[tenant] = running_roots(connection, tenant)
    existing = list({change.session_id for change in changes if not change.new_session})
    rows = _OWNED.read(connection, {"ids": existing}) if existing else ()
    epochs = {session: epoch for session, epoch, owner in rows if owner == lease.id}
    for change in changes:
        change.refused = None
        if not change.new_session and epochs.get(change.session_id) != change.epoch:
            change.refused = "fenced"
        elif change.deadline and time.monotonic() > change.deadline:
            change.refused = "late"
        elif change.new_run and change.max_running is not None:
            running[change.new_run["tenant"]] += 1
            if running[change.new_run["tenant"]] > change.max_running:
                change.refused = "over limit"
