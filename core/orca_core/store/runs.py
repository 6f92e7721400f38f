"""Reading runs and their events."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from orca_core.codec import Json, timestamp
from orca_core.errors import NotFound, TooLarge
from orca_core.limits import MIB, PAGE_BYTES, mebibytes
from orca_core.store import ledger, sql
from orca_core.store.schema import FAILED, TOKEN_COLUMNS, run_events, runs
from orca_core.store.sql import Page, Row
from orca_core.wire import RunSummary

# The row of a run that was never accepted, which keeps a late runner from accepting it. No tenant has this name.
VOID = ""
_STATE = sa.select(runs.c.id, runs.c.tenant, runs.c.session_id, runs.c.status, runs.c.parent_id, runs.c.profile)
_BY_ID = _STATE.where(runs.c.id == sa.bindparam("id"), runs.c.tenant == sa.bindparam("tenant"))
_EVENTS = (
    sa.select(run_events.c.last_seq, run_events.c.lines)
    .where(run_events.c.run_id == sa.bindparam("id"), run_events.c.last_seq > sa.bindparam("after"))
    .order_by(run_events.c.last_seq)
)
_SIZES = _EVENTS.with_only_columns(run_events.c.last_seq, sa.func.length(run_events.c.lines)).limit(1000)
_PARENTS = runs.alias()
_LIVE_PARENT = sa.exists().where(_PARENTS.c.id == runs.c.parent_id, _PARENTS.c.finished_at.is_(None))
_OUTLIVING = _STATE.where(runs.c.parent_id.is_not(None), runs.c.finished_at.is_(None), ~_LIVE_PARENT).limit(500)
_TOKENS = sum((runs.c[name] for name in TOKEN_COLUMNS[1:]), runs.c[TOKEN_COLUMNS[0]])


class Filter(NamedTuple):
    profile: str | None = None
    session_id: str | None = None
    status: str | None = None
    root_id: str | None = None


def find(connection: Connection, tenant: str, run_id: str) -> Row:
    """The run's id, session_id, status, parent_id and profile."""
    return _found(connection.execute(_BY_ID, {"id": run_id, "tenant": tenant}).first(), run_id)


def by_idempotency_key(connection: Connection, tenant: str, key: str) -> Row | None:
    query = _STATE.add_columns(runs.c.task).where(runs.c.tenant == tenant, runs.c.idempotency_key == key)
    return connection.execute(query).first()


def summary(connection: Connection, tenant: str, run_id: str) -> RunSummary:
    row = connection.execute(runs.select().where(runs.c.id == run_id, runs.c.tenant == tenant)).first()
    return _summary(_found(row, run_id))


def listing(connection: Connection, tenant: str, only: Filter, page: Page) -> tuple[list[RunSummary], int]:
    newest_first = runs.c.started_at.desc(), runs.c.id.desc()
    query = _matching(tenant, only).order_by(*newest_first)
    if only.session_id or only.root_id:
        rows, total = sql.paged(connection, query, page)
    else:
        rows, total = sql.rows_of(connection, query, page), ledger.kept(connection, tenant, only.profile, only.status)
        if only.status in (None, "running"):
            total += sql.count(connection, _matching(tenant, only._replace(status="running")))
    chosen = runs.c.id.in_([row.id for row in rows])
    size = connection.scalar(sa.select(sa.func.sum(sa.func.length(runs.c.task))).where(chosen)) or 0
    if size > PAGE_BYTES:
        raise TooLarge(f"these runs' prompts are over the limit of {mebibytes(PAGE_BYTES)} a page: lower `limit`")
    return [_summary(row) for row in connection.execute(runs.select().where(chosen).order_by(*newest_first))], total


def _matching(tenant: str, only: Filter) -> sql.Select:
    """The runs' ids. A concatenation keeps the planner off a column's index, where it would walk too many runs."""
    wanted = {name: value for name, value in only._asdict().items() if value} | {"tenant": tenant}
    common = "tenant" if only.session_id or only.root_id else None
    if only.profile and not common:
        common = {"running": "profile", "ok": "status"}.get(only.status or "")
    query = sa.select(runs.c.id)
    for name, value in wanted.items():
        query = query.where((runs.c[name] + "" if name == common else runs.c[name]) == value)
    return query if only.status in (None, "running", "ok") else query.where(sa.text(FAILED))


def events_after(connection: Connection, run_id: str, cursor: int) -> list[bytes]:
    """The next events, about a MiB of them at most."""
    wanted = {"id": run_id, "after": cursor}
    size, through = 0, cursor
    for last_seq, length in connection.execute(_SIZES, wanted).all():
        if size < MIB:
            size, through = size + length, last_seq
    rows = connection.execute(_EVENTS.where(run_events.c.last_seq <= through), wanted)
    return [line for row in rows for line in row.lines.split(b"\n")][cursor - through :]


def last_seq(connection: Connection, run_id: str) -> int:
    return connection.scalar(sa.select(sa.func.max(run_events.c.last_seq)).where(run_events.c.run_id == run_id)) or 0


def event_row(tenant: str, run_id: str, last: int, lines: Sequence[bytes]) -> Json:
    return {"tenant": tenant, "run_id": run_id, "last_seq": last, "lines": b"\n".join(lines)}


def settle(connection: Connection, tenant: str, run_id: str, now: float) -> Row | None:
    """Decides a dispatch whose outcome is unknown: the run if it was accepted. If not, it now never will be."""
    blank = dict.fromkeys(("tenant", "session_id", "profile", "model", "status"), VOID)
    sql.insert_new(
        connection, runs, id=run_id, started_at=now, task={}, **blank, **dict.fromkeys(("turns", *TOKEN_COLUMNS), 0)
    )
    return connection.execute(_BY_ID, {"id": run_id, "tenant": tenant}).first()


def running_roots(connection: Connection, tenant: str) -> int:
    return sql.count(connection, _STATE.filter_by(tenant=tenant, status="running", root_id=None))


def tokens_today(connection: Connection, tenant: str, now: float, apart_from: str = "") -> int:
    """What the tenant's runs that started in this UTC day have used so far."""
    midnight = now - now % 86400
    ended = sum(ledger.tokens(row).total for row in ledger.summed(connection, tenant, midnight, 24))
    live = sa.select(sa.func.sum(_TOKENS)).where(runs.c.tenant == tenant, runs.c.status == "running")
    return ended + int(connection.scalar(live.where(runs.c.id != apart_from)) or 0)


def spent_by_tree(connection: Connection, root_id: str, apart_from: str) -> tuple[int, int]:
    """The tokens and turns of a run and of all that it delegated."""
    query = sa.select(sa.func.sum(_TOKENS), sa.func.sum(runs.c.turns))
    in_tree = sa.or_(runs.c.id == root_id, runs.c.root_id == root_id)
    tokens, turns = connection.execute(query.where(in_tree, runs.c.id != apart_from)).one()
    return int(tokens or 0), int(turns or 0)


def outliving_parents(connection: Connection) -> Sequence[Row]:
    """Live delegated runs whose parent has ended."""
    return connection.execute(_OUTLIVING).all()


def _found(row: Row | None, run_id: str) -> Row:
    if row is None:
        raise NotFound(f"no run {run_id!r}")
    return row


def _summary(row: Row) -> RunSummary:
    return RunSummary(
        id=row.id,
        sub_task=row.task,
        root_id=row.root_id,
        status=row.status,
        started_at=timestamp(row.started_at),
        finished_at=row.finished_at and timestamp(row.finished_at),
        usage=ledger.tokens(row),
    )
