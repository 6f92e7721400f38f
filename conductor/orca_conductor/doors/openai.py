"""The OpenAI-compatible door: a model is a profile, a completion or a response is a run."""

import time
from collections.abc import AsyncGenerator, Callable

from fastapi import Request, Response

from orca_conductor import sse
from orca_conductor.conductor import Conductor
from orca_conductor.doors import answers
from orca_conductor.doors import openai_replies as replies
from orca_conductor.doors.openai_replies import RESPONSE_PREFIX, ModelResponse, OpenAiError, OpenAiErrorDetail, Reply
from orca_conductor.doors.openai_requests import UNSUPPORTED, CompletionRequest, ResponseRequest
from orca_conductor.routing import KeyedRoute, Malformed, run_headers, submission
from orca_conductor.runs import RunHandle
from orca_core import web
from orca_core.codec import Json, loads
from orca_core.errors import Invalid, NotFound
from orca_core.store import answers as stored
from orca_core.store import profiles, runs
from orca_core.tasks import Interruptible
from orca_core.wire import SubTask

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


class UnknownModel(NotFound):
    pass


class OpenAiRoute(KeyedRoute):
    error_model = OpenAiError

    async def refuse(self, request: Request, error: Exception) -> Response:
        plain = await super().refuse(request, error)
        status = plain.status_code
        kind = _TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
        detail = OpenAiErrorDetail(message=loads(bytes(plain.body))["error"], type=kind, code=_CODES.get(status))
        if isinstance(error, UnknownModel):
            detail.param, detail.code = "model", "model_not_found"
        elif isinstance(error, Malformed) and error.findings:
            first = error.findings[0]
            if first["type"] == UNSUPPORTED:
                detail.param, detail.code = first["ctx"]["param"], UNSUPPORTED
            else:
                detail.param = str(first["loc"][0])
        del plain.headers["content-length"]
        return web.json_response(OpenAiError(error=detail), status, plain.headers)


async def require_model(hub: Conductor, tenant: str, name: str) -> None:
    try:
        await hub.store.peek(profiles.get, tenant, name)
    except NotFound:
        raise UnknownModel(f"no model {name!r}: GET /v1/models lists the tenant's profiles") from None


async def complete(hub: Conductor, request: Request, body: CompletionRequest) -> Response:
    """Each request carries its whole conversation, so its session ends with its run."""
    run, reply = await _start(hub, request, body.model, body.prompt())
    events = answers.attended(hub, run, end_session=True)
    if body.stream:
        with_usage = bool(body.stream_options and body.stream_options.include_usage)
        return _stream(run, replies.completion_frames(reply, events, with_usage=with_usage))
    return await _whole(request, run, reply, events, replies.completion)


async def respond(hub: Conductor, request: Request, body: ResponseRequest) -> Response:
    if body.store is False and (body.background or body.previous_response_id):
        raise Invalid("the parameter store cannot be false with background or previous_response_id")
    session_id = await _continued(hub, request, body.previous_response_id) if body.previous_response_id else None
    run, reply = await _start(hub, request, body.model, body.prompt(), session_id)
    if body.background:
        if body.stream:
            return await resume(hub, run.tenant, run.run_id, -1)
        return web.json_response(await retrieve(hub, run.tenant, run.run_id), headers=run_headers(run))
    events = answers.attended(hub, run, end_session=body.store is False)
    if body.stream:
        return _stream(run, replies.response_frames(reply, events))
    return await _whole(request, run, reply, events, replies.response)


def run_of(response_id: str) -> str:
    return response_id.removeprefix(RESPONSE_PREFIX)


async def retrieve(hub: Conductor, tenant: str, run_id: str) -> ModelResponse:
    run = await hub.store.read(runs.summary, tenant, run_id)
    reply = Reply.of(run)
    if run.status != "running":
        reply.terminal, reply.usage = await hub.store.read(stored.last_event, run_id), run.usage or reply.usage
    return replies.response(reply)


async def resume(hub: Conductor, tenant: str, run_id: str, after: int) -> Response:
    hub.runs.require_stream(tenant)
    run, reply = await hub.runs.find(tenant, run_id), Reply.of(await hub.store.read(runs.summary, tenant, run_id))
    return _stream(run, replies.response_frames(reply, answers.followed(hub, run), after), hub.resumable_streams)


async def _continued(hub: Conductor, request: Request, response_id: str) -> str:
    """A session has one history, so it cannot branch from an older response."""
    run = await hub.runs.find(request.state.caller.tenant, run_of(response_id))
    if await hub.store.read(stored.overtaken, run.run_id, run.session_id, request.headers.get("idempotency-key")):
        raise Invalid("previous_response_id is not its conversation's latest response: name that, or send the messages")
    return run.session_id


async def _start(
    hub: Conductor, request: Request, model: str, prompt: str, session_id: str | None = None
) -> tuple[RunHandle, Reply]:
    tenant = request.state.caller.tenant
    if not session_id:
        await require_model(hub, tenant, model)
    hub.runs.require_stream(tenant)
    run = await hub.runs.submit(submission(request, SubTask(profile=model, prompt=prompt, session_id=session_id)))
    return run, Reply(run.run_id, model, int(time.time()))


def _stream(run: RunHandle, frames: AsyncGenerator[bytes], among: Interruptible | None = None) -> Response:
    return web.Stream(sse.with_pings(frames), web.SSE, run_headers(run) | sse.HEADERS, among)


async def _whole(
    request: Request,
    run: RunHandle,
    reply: Reply,
    events: AsyncGenerator[Json],
    render: Callable[[Reply], object],
) -> Response:
    async with web.WhileConnected(request.receive):
        await reply.complete(events)
    if reply.ok:
        return web.json_response(render(reply), headers=run_headers(run))
    # OpenAI's SDKs would send the request again, and the run's tools may have had effects.
    return web.json_response(reply.failure, 502, run_headers(run) | {"X-Should-Retry": "false"})
