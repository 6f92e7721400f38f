import time
from typing import Annotated, Literal

from fastapi import Query

from orca_conductor import prices
from orca_conductor.routing import Anyone, Hub, api_router
from orca_core.codec import timestamp
from orca_core.store import ledger
from orca_core.wire import Usage, Wire

router = api_router("usage")


class UsagePeriod(Wire):
    start: str
    profile: str
    model: str
    runs: int
    errors: int
    seconds: float
    """The durations of the runs, added up."""
    usage: Usage
    cost_usd: float | None = None
    """At list prices. Absent for a model whose price is not known."""


@router.get("/usage")
async def get_usage(
    hub: Hub,
    caller: Anyone,
    days: Annotated[int, Query(ge=1, le=400, description="How many UTC days, today included")] = 30,
    by: Literal["day", "hour"] = "day",
) -> list[UsagePeriod]:
    """Ended runs by profile, model and the period that they started in. Retention does not change it."""
    hours, since = 24 if by == "day" else 1, (time.time() // 86400 - days + 1) * 86400
    rows = await hub.store.read(ledger.summed, caller.tenant, since, hours)
    rates = await prices.rates({row.model for row in rows})
    return [
        UsagePeriod(
            **row._asdict(),
            start=timestamp(row.period * hours * 3600),
            usage=ledger.tokens(row),
            cost_usd=prices.cost(rates[row.model], ledger.tokens(row)),
        )
        for row in rows
    ]
