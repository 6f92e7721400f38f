"""Requests for a person's approval of a tool call. Each is decided once."""

import time
from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import Connection

from orca_core.codec import Json, timestamp
from orca_core.errors import Conflict, NotFound
from orca_core.store import audit, sql
from orca_core.store.audit import Actor
from orca_core.store.schema import approvals
from orca_core.wire import Wire

Status = Literal["pending", "approved", "denied", "expired"]


class Approval(Wire):
    id: str
    run_id: str
    tool_name: str
    input: dict[str, Any]
    status: Status
    requested_at: str
    expires_at: str
    decided_at: str | None = None
    decided_by: str | None = None
    reason: str | None = None


def request(connection: Connection, values: Json) -> None:
    sql.insert_new(connection, approvals, **values, status="pending", requested_at=time.time())


def decide(
    connection: Connection, actor: Actor, run_id: str, approval_id: str, approve: bool, reason: str | None
) -> Approval:
    """`run_id` may be the run that asked, or the root whose stream showed the request."""
    named = approvals.c.id == approval_id
    row = connection.execute(approvals.select().where(named).filter_by(tenant=actor.tenant).with_for_update()).first()
    if row is None or run_id not in (row.run_id, row.root_id):
        raise NotFound(f"no approval {approval_id!r} in run {run_id!r}")
    if row.status != "pending" or row.expires_at < time.time():
        outcome = f"was already {row.status} by {row.decided_by}" if row.decided_by else "has expired"
        raise Conflict(f"approval {approval_id} {outcome}")
    status = "approved" if approve else "denied"
    decision = (
        approvals.update()
        .where(named)
        .values(status=status, decided_at=time.time(), decided_by=actor.name, reason=reason)
    )
    audit.record(connection, actor, f"approval.{'approve' if approve else 'deny'}", f"{approval_id} {row.tool_name}")
    return _public(connection.execute(decision.returning(approvals)).one())


def decided(connection: Connection, approval_ids: Sequence[str]) -> list[Approval]:
    query = approvals.select().where(approvals.c.id.in_(approval_ids), approvals.c.status != "pending")
    return [_public(row) for row in connection.execute(query)]


def expire(connection: Connection, approval_id: str) -> None:
    connection.execute(approvals.update().filter_by(id=approval_id, status="pending").values(status="expired"))


def expire_for_run(connection: Connection, run_id: str) -> None:
    connection.execute(approvals.update().filter_by(run_id=run_id, status="pending").values(status="expired"))


def listing(connection: Connection, tenant: str, status: Status, page: sql.Page) -> tuple[list[Approval], int]:
    query = approvals.select().filter_by(tenant=tenant, status=status).order_by(approvals.c.requested_at.desc())
    rows, total = sql.paged(connection, query, page)
    return [_public(row) for row in rows], total


def _public(row: sql.Row) -> Approval:
    times = {name: timestamp(at) for name in ("requested_at", "expires_at", "decided_at") if (at := getattr(row, name))}
    return Approval(**row._asdict() | times)
