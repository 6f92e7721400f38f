"""What the front doors ask about runs, beyond what the REST API does."""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import Connection

from orca_core.codec import Json, loads
from orca_core.store import runs as stored
from orca_core.store import sql
from orca_core.store.schema import runs
from orca_core.wire import RunSummary


def last_event(connection: Connection, run_id: str) -> Json:
    """Of a run that has ended, the terminal one. Empty if there is none, as when retention has just taken it."""
    lines = stored.events_after(connection, run_id, max(0, stored.last_seq(connection, run_id) - 1))
    return dict(loads(lines[-1])) if lines else {}


def overtaken(connection: Connection, run_id: str, session_id: str, idempotency_key: str | None) -> bool:
    """Whether the session's conversation has moved on since this run, other than by a request with that key."""
    earlier = runs.alias()
    since = sa.select(earlier.c.started_at).where(earlier.c.id == run_id).scalar_subquery()
    later = sa.select(runs.c.idempotency_key).where(
        runs.c.session_id == session_id, runs.c.status == "ok", runs.c.started_at > since
    )
    keys = connection.scalars(later.order_by(runs.c.started_at).limit(1)).all()
    return bool(keys) and not (idempotency_key and keys[0] == idempotency_key)


def of_profile(
    connection: Connection,
    tenant: str,
    profile: str,
    page: sql.Page,
    *,
    session_id: str,
    statuses: Collection[str],
    changed_since: float,
) -> tuple[list[RunSummary], int]:
    query = sa.select(runs.c.id).filter_by(tenant=tenant, profile=profile).where(runs.c.status.in_(statuses))
    if session_id:
        query = query.filter_by(session_id=session_id)
    if changed_since:
        query = query.where(sa.func.coalesce(runs.c.finished_at, runs.c.started_at) >= changed_since)
    rows, total = sql.paged(connection, query.order_by(runs.c.started_at.desc(), runs.c.id.desc()), page)
    return [stored.summary(connection, tenant, row.id) for row in rows], total
