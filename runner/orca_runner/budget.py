"""What a run may still spend. The gateway asks before each model call, so each live run may overshoot by one."""

import time
from functools import partial

from orca_core.dispatch import Dispatch
from orca_core.errors import Forbidden, Overloaded
from orca_core.store import runs as stored
from orca_core.store.database import Database
from orca_runner.journal import persistently
from orca_runner.run import Run


async def require_daily_tokens(store: Database, dispatch: Dispatch) -> None:
    limit = dispatch.limits.max_tokens_per_day if dispatch.limits else None
    if limit is not None and await store.read(stored.tokens_today, dispatch.tenant, time.time()) >= limit:
        error = Overloaded(_daily_message(limit))
        error.retry_after = 86400 - int(time.time() % 86400)
        raise error


async def begin_turn(run: Run) -> None:
    """Counts one more model call, or ends the run with the limit that forbids it."""
    store, limits = run.runner.store, run.session.profile.limits
    tree_tokens = tree_turns = tenant_tokens = 0
    if run.lineage or run.children:
        tree_tokens, tree_turns = await persistently(partial(store.read, stored.spent_by_tree, run.root_id, run.id))
    daily = run.tenant_limits.max_tokens_per_day if run.tenant_limits else None
    if daily is not None:
        today = partial(store.read, stored.tokens_today, run.session.tenant, time.time(), run.id)
        tenant_tokens = await persistently(today)
    tokens = run.usage.total
    budgets = [
        ("maxTokensPerRun", limits.max_tokens_per_run, tokens, ""),
        ("maxTurns", limits.max_turns, run.turns, ""),
    ]
    if run.lineage or run.children:
        max_tokens, max_turns = tree_limits(run)
        shared = ", which a run shares with all that it delegates"
        budgets += [("maxTokensPerRun", max_tokens, tokens + tree_tokens, shared)]
        budgets += [("maxTurns", max_turns, run.turns + tree_turns, shared)]
    reached = [
        f"the run reached its limit {name} of {limit}{note}" for name, limit, spent, note in budgets if spent >= limit
    ]
    if daily is not None and tokens + tenant_tokens >= daily:
        reached.append(_daily_message(daily))
    if reached:
        run.end("error", reached[0])
        raise Forbidden(reached[0])
    run.turns += 1


def tree_limits(run: Run) -> tuple[int, int]:
    """The tokens and turns that the run's root allows its whole tree."""
    limits = run.session.profile.limits
    return (
        (run.lineage.max_tokens, run.lineage.max_turns)
        if run.lineage
        else (limits.max_tokens_per_run, limits.max_turns)
    )


def _daily_message(limit: int) -> str:
    return f"the tenant's limit maxTokensPerDay of {limit} is reached: it resets at midnight UTC"
