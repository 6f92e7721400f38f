"""Deleting what has grown old. Each call deletes one batch, small enough that other writers barely wait."""

import sqlalchemy as sa
from sqlalchemy import Connection

from orca_core.store import ledger, state
from orca_core.store.hops import distinct
from orca_core.store.runs import VOID
from orca_core.store.schema import approvals, run_events, runs, sessions

_BATCH = 200


def delete_runs(connection: Connection, tenant: str, ended_before: float) -> int:
    old = sa.select(runs.c.id).where(
        runs.c.tenant == tenant, runs.c.started_at < ended_before, runs.c.finished_at < ended_before
    )
    deletion = runs.delete().where(runs.c.id.in_(old.order_by(runs.c.started_at).limit(_BATCH)))
    # Of two conductors that chose the same runs, only one gets them back.
    rows = connection.execute(deletion.returning(*(column for column in runs.c if column.name != "task"))).all()
    if run_ids := [row.id for row in rows]:
        for table in (run_events, approvals):
            connection.execute(table.delete().where(table.c.run_id.in_(run_ids)))
        ledger.forget(connection, [ledger.Ended.of(row) for row in rows])
    return len(rows)


def delete_sessions(connection: Connection, tenant: str, used_before: float) -> int:
    unused = sessions.c.owner.is_(None), sessions.c.last_used_at < used_before
    old = sa.select(sessions.c.id).where(sessions.c.tenant == tenant, *unused).order_by(sessions.c.last_used_at)
    # A locked row is left alone: a runner is hydrating it.
    deletion = sessions.delete().where(sessions.c.id.in_(old.limit(_BATCH).with_for_update(skip_locked=True)))
    session_ids = connection.scalars(deletion.returning(sessions.c.id)).all()
    state.delete(connection, session_ids)
    return len(session_ids)


def delete_void_runs(connection: Connection, made_before: float) -> int:
    old = sa.select(runs.c.id).where(runs.c.tenant == VOID, runs.c.started_at < made_before)
    return connection.execute(runs.delete().where(runs.c.id.in_(old.limit(_BATCH)))).rowcount


def tenants_with_runs(connection: Connection) -> list[str]:
    return distinct(connection, runs.c.tenant)


def tenants_with_sessions(connection: Connection) -> list[str]:
    return distinct(connection, sessions.c.tenant)
