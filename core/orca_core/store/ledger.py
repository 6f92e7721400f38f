"""The usage ledger: ended runs, summed by hour, profile, model and status. It outlives the runs themselves."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from orca_core import ids
from orca_core.store.schema import TOKEN_COLUMNS, usage
from orca_core.store.sql import Row
from orca_core.store.statements import upsert
from orca_core.wire import Usage

_KEY = tuple(column.name for column in usage.primary_key)
_SUMS = ("runs", "kept", "seconds", *TOKEN_COLUMNS)
_ADD = upsert(usage, lambda new: {name: usage.c[name] + new[name] for name in _SUMS})


class Ended(NamedTuple):
    run_id: str
    tenant: str
    profile: str
    model: str
    status: str
    started_at: float
    finished_at: float
    usage: Usage

    @classmethod
    def of(cls, run: Row) -> Ended:
        return cls(run.id, run.tenant, run.profile, run.model, run.status, run.started_at, run.finished_at, tokens(run))


def tokens(row: Row) -> Usage:
    return Usage(**{name: int(getattr(row, name)) for name in TOKEN_COLUMNS})


def record(connection: Connection, ended: Sequence[Ended]) -> None:
    _add(connection, [(run, (1, 1, run.finished_at - run.started_at, *run.usage.__dict__.values())) for run in ended])


def forget(connection: Connection, ended: Sequence[Ended]) -> None:
    """These runs are being deleted. What they used still counts."""
    _add(connection, [(run, (0, -1)) for run in ended])


def _add(connection: Connection, amounts: Sequence[tuple[Ended, tuple[float, ...]]]) -> None:
    totals: dict[tuple[Any, ...], list[float]] = defaultdict(lambda: [0] * len(_SUMS))
    for run, amount in amounts:
        hour = int(run.started_at // 3600)
        total = totals[run.tenant, hour, run.profile, run.model, run.status, ids.runner_of(run.run_id)]
        for index, value in enumerate(amount):
            total[index] += value
    _ADD.write(connection, [dict(zip(_KEY + _SUMS, (*key, *totals[key]), strict=True)) for key in sorted(totals)])


def kept(connection: Connection, tenant: str, profile: str | None, status: str | None) -> int:
    query = sa.select(sa.func.sum(usage.c.kept)).where(usage.c.tenant == tenant)
    if profile:
        query = query.where(usage.c.profile == profile)
    if status:
        query = query.where(usage.c.status == status)
    return int(connection.scalar(query) or 0)


def summed(connection: Connection, tenant: str, since: float, hours: int) -> Sequence[Row]:
    """Rows of `period` (counted in spans of `hours` since 1970), profile and model, with their sums."""
    period = (usage.c.hour // sa.literal_column(str(hours), sa.Integer)).label("period")
    failed = sa.case((usage.c.status.in_(("error", "interrupted")), usage.c.runs), else_=0)
    return connection.execute(
        sa.select(period, usage.c.profile, usage.c.model, sa.func.sum(failed).label("errors"))
        .add_columns(*(sa.func.sum(usage.c[name]).label(name) for name in _SUMS))
        .where(usage.c.tenant == tenant, usage.c.hour >= int(since // 3600))
        .group_by(period, usage.c.profile, usage.c.model)
        .order_by(period, usage.c.profile, usage.c.model)
    ).all()
