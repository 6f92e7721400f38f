"""A run as the doors read it: parsed events that always end in a terminal one."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from datetime import datetime

from orca_conductor.runs import RunHandle
from orca_core.codec import Json, dumps, loads, timestamp
from orca_core.errors import OrcaError
lazy from orca_conductor.conductor import Conductor

TERMINAL = ("result", "error")
QUIET: Json = {"type": "quiet"}
"""Comes first, and every few seconds while the run says nothing, so that a door can keep its connection alive."""
_HUNG_UP = "the run was cancelled: its client hung up"


async def followed(hub: Conductor, run: RunHandle, cursor: int = 0) -> AsyncGenerator[Json]:
    """For a client that can come back: the run goes on without it."""
    yield QUIET
    async with aclosing(hub.runs.follow(run, cursor)) as batches:
        async for lines in batches:
            for event in map(loads, lines) if lines else (QUIET,):
                yield event
                if event["type"] in TERMINAL:
                    return
            cursor += len(lines)
    yield {"type": "error", "seq": cursor + 1, "ts": timestamp(0), "status": "error", "message": "the run was deleted"}


async def attended(hub: Conductor, run: RunHandle, *, end_session: bool = False) -> AsyncGenerator[Json]:
    """For a client that cannot: closing the generator early cancels the run."""
    ended = False
    try:
        async with aclosing(followed(hub, run)) as events:
            async for event in events:
                ended = event["type"] in TERMINAL
                yield event
    finally:
        if end_session or not ended:
            hub.tasks.start(_leave(hub, run, cancel=not ended, end_session=end_session))


async def _leave(hub: Conductor, run: RunHandle, *, cancel: bool, end_session: bool) -> None:
    """If this fails, the run's time limit and the session's idle timeout still apply."""
    with suppress(OrcaError):
        if cancel:
            await hub.runs.cancel(run.tenant, run.run_id, _HUNG_UP)
        if end_session:
            await hub.sessions.end(run.tenant, run.session_id)


def describe(event: Json) -> str | None:
    """A line about what the agent is doing, for the tenant's own callers."""
    if event["type"] == "tool_call":
        return f"calling {event['toolName']}"
    return str(event["message"]) if event["type"] == "progress" else None


def frame(data: object, name: str | None = None, id: int | None = None) -> bytes:
    """One server-sent event."""
    head = (f"id: {id}\n" if id else "") + (f"event: {name}\n" if name else "")
    return b"%sdata: %s\n\n" % (head.encode(), dumps(data))


def seconds(stamp: str) -> int:
    return int(datetime.fromisoformat(stamp).timestamp())
