from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Any

from fastapi import Header, Query, Request, Response
from starlette.routing import Route

from orca_conductor import sse
from orca_conductor.conductor import Conductor
from orca_conductor.routing import (
    IDEMPOTENT,
    Anyone,
    Hub,
    Paging,
    admit_key,
    api_router,
    counted,
    read_json,
    refusals,
    run_headers,
    submission,
)
from orca_conductor.runs import RunHandle, Termination
from orca_core import web
from orca_core.codec import dumps
from orca_core.dispatch import RUN_ID_HEADER, SESSION_ID_HEADER
from orca_core.errors import Invalid
from orca_core.store import profiles, runs, sessions
from orca_core.wire import RunAccepted, RunDetail, RunStatus, RunSummary, SubTask, Wire

router = api_router("runs")
_EVENT_STREAM: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "The run's events, one in each `data:` frame",
        "content": {web.SSE: {}},
        "headers": {name: {"schema": {"type": "string"}} for name in (RUN_ID_HEADER, SESSION_ID_HEADER)},
    },
    **refusals(429),
}


class Cancellation(Wire):
    run_id: str
    cancelled: bool
    """False if the run had already ended."""


def _stream(hub: Conductor, run: RunHandle, cursor: int) -> Response:
    frames = sse.with_pings(sse.numbered(hub.runs.follow(run, cursor), cursor))
    return web.Stream(frames, web.SSE, run_headers(run) | sse.HEADERS, hub.resumable_streams)


@router.post(
    "/runs",
    status_code=202,
    response_model=RunAccepted,
    responses=_EVENT_STREAM,
    openapi_extra=IDEMPOTENT,
)
async def submit_run(task: SubTask, hub: Hub, request: Request) -> Response:
    """With `Accept: text/event-stream`, the answer is the run's stream, and its ids are in the headers."""
    follow = web.SSE in request.headers.get("accept", "")
    run = await hub.runs.submit(submission(request, task), follow=follow)
    return (
        _stream(hub, run, 0)
        if follow
        else web.json_response(RunAccepted(run_id=run.run_id, session_id=run.session_id), 202)
    )


def shortcut(hub: Conductor) -> Route:
    """Every run passes here. FastAPI only describes the route: to serve it would add a third to a conductor's CPU."""

    async def submit(request: Request) -> Response:
        await admit_key(hub, request)
        _, body = await read_json(request)
        if not isinstance(body, dict):
            raise Invalid("a JSON object is required as the request's body")
        return await submit_run(SubTask.model_validate(body), hub, request)

    return Route("/api/runs", submit, methods=["POST"])


@router.get("/runs/{run_id}/stream", response_class=Response, responses=_EVENT_STREAM)
async def stream_run(
    run_id: str,
    hub: Hub,
    caller: Anyone,
    after: Annotated[int, Query(ge=0, description="The id of the last event received")] = 0,
    last_event_id: Annotated[int | None, Header(ge=0, description="Takes the place of `after`")] = None,
) -> Response:
    """Replays the events after the cursor, then follows the run. It closes after the terminal event."""
    cursor = after if last_event_id is None else last_event_id
    hub.runs.require_stream(caller.tenant)
    return _stream(hub, await hub.runs.find(caller.tenant, run_id, cursor), cursor)


@router.get("/runs/{run_id}/events", response_class=Response, responses={200: {"content": {web.NDJSON: {}}}})
async def list_run_events(run_id: str, hub: Hub, caller: Anyone) -> Response:
    """The events so far, one a line."""
    batches = hub.runs.events(await hub.runs.find(caller.tenant, run_id))
    return web.Stream(_joined(batches, b"", b"\n", b"\n"), web.NDJSON)


@router.get("/runs/{run_id}", response_model=RunDetail | RunSummary)
async def get_run(
    run_id: str,
    hub: Hub,
    caller: Anyone,
    events: Annotated[bool, Query(description="False leaves the events out")] = True,
) -> Response:
    summary = await hub.store.read(runs.summary, caller.tenant, run_id)
    if not events:
        return web.json_response(summary.to_wire())
    batches = hub.runs.events(RunHandle(caller.tenant, run_id, ""))
    opening = dumps(summary.to_wire())[:-1] + b',"events":['
    return web.Stream(_joined(batches, opening, b",", b"]}"), "application/json")


async def _joined(
    batches: AsyncGenerator[list[bytes]], opening: bytes, between: bytes, closing: bytes
) -> AsyncGenerator[bytes]:
    lead = opening
    async with aclosing(batches):
        async for lines in batches:
            yield lead + between.join(lines)
            lead, opening = between, b""
    if opening or lead:
        yield opening + closing


@router.get("/runs")
async def list_runs(
    hub: Hub,
    caller: Anyone,
    page: Paging,
    response: Response,
    profile: str | None = None,
    status: RunStatus | None = None,
    root_id: Annotated[
        str | None, Query(alias="rootId", description="Only what this run delegated, at any depth")
    ] = None,
) -> list[RunSummary]:
    """Newest first."""
    only = runs.Filter(profile=profile, status=status, root_id=root_id)
    return counted(response, await hub.store.read(runs.listing, caller.tenant, only, page))


@router.get("/profiles/{name}/runs")
async def list_profile_runs(name: str, hub: Hub, caller: Anyone, page: Paging, response: Response) -> list[RunSummary]:
    """A deleted profile's runs are still listed."""
    found = await hub.store.read(runs.listing, caller.tenant, runs.Filter(profile=name), page)
    if not found[1]:
        await hub.store.peek(profiles.get, caller.tenant, name)
    return counted(response, found)


@router.get("/sessions/{session_id}/runs")
async def list_session_runs(
    session_id: str, hub: Hub, caller: Anyone, page: Paging, response: Response
) -> list[RunSummary]:
    await hub.store.peek(sessions.find, caller.tenant, session_id)
    return counted(
        response, await hub.store.read(runs.listing, caller.tenant, runs.Filter(session_id=session_id), page)
    )


@router.delete("/runs/{run_id}", status_code=202)
async def cancel_run(run_id: str, hub: Hub, caller: Anyone) -> Cancellation:
    return Cancellation(run_id=run_id, cancelled=await hub.runs.cancel(caller.tenant, run_id))


@router.post("/runs/{run_id}/terminate")
async def terminate_run(run_id: str, hub: Hub, caller: Anyone) -> Termination:
    """Ends the run and frees its session even if its runner does not answer."""
    return await hub.runs.terminate(caller.tenant, run_id)
