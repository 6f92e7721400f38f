from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import AwareDatetime, BaseModel

from orca_conductor import sse
from orca_conductor.conductor import Conductor
from orca_conductor.doors import chat, chat_access
from orca_conductor.doors.chat import ChatAnswer, ChatRequest, PublicRun
from orca_conductor.doors.chat_access import Agent, ChatRoute
from orca_conductor.routing import Hub, Malformed, refusals
from orca_core import web
from orca_core.errors import Invalid
from orca_core.limits import PAGE_SIZE
from orca_core.publishing import Published
from orca_core.store import conversations
from orca_core.store.conversations import ChatMessage

router = APIRouter(prefix="/v1/chat/{tenant}/{agent}", tags=["chat gateway"], route_class=ChatRoute)
_EVENTS: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "Named events: `delta`, `tool`, and at the end `done` or `error`",
        "content": {web.SSE: {}},
        "headers": {
            name: {"schema": {"type": "string"}} for name in (chat_access.RUN_HEADER, chat_access.CONVERSATION_HEADER)
        },
    }
}


class ChatPending(BaseModel):
    status: Literal["running"]
    public_run_id: str
    conversation_id: str


class ChatHistory(BaseModel):
    conversation_id: str
    messages: list[ChatMessage]


def _stream(hub: Conductor, agent: Published, run: PublicRun, cursor: int) -> Response:
    headers = {chat_access.RUN_HEADER: run.id, chat_access.CONVERSATION_HEADER: run.conversation_id, **sse.HEADERS}
    return web.Stream(sse.with_pings(chat.frames(hub, agent, run, cursor)), web.SSE, headers, hub.resumable_streams)


@router.post("", responses=refusals(409, 429, 504))
async def send_chat_message(body: ChatRequest, agent: Agent, hub: Hub, request: Request) -> ChatAnswer:
    """Waits for the answer. After `syncMaxDurationSeconds` it gives 504, and the run goes on."""
    run = await chat.send(hub, agent, body)
    async with web.WhileConnected(request.receive):
        return await chat.wait(hub, agent, run)


@router.post("/stream", response_class=Response, responses=_EVENTS | refusals(409, 429))
async def stream_chat_message(body: ChatRequest, agent: Agent, hub: Hub) -> Response:
    """The run goes on if the caller hangs up."""
    return _stream(hub, agent, await chat.send(hub, agent, body), 0)


@router.get("/runs/{public_run_id}", response_model=ChatAnswer, responses={202: {"model": ChatPending}})
async def get_chat_run(public_run_id: str, agent: Agent, hub: Hub) -> Response:
    run = await chat.find(hub, agent, public_run_id)
    if run.running:
        return web.json_response(ChatPending(status="running", **run.names), 202)
    return web.json_response(await chat.outcome(hub, run))


@router.get("/runs/{public_run_id}/stream", response_class=Response, responses=_EVENTS | refusals(429))
async def stream_chat_run(
    public_run_id: str,
    agent: Agent,
    hub: Hub,
    last_event_id: Annotated[int, Header(ge=0, description="The id of the last event received")] = 0,
) -> Response:
    """Replays the events after the cursor, then follows the run."""
    hub.runs.require_stream(agent.tenant_id)
    run = await chat.find(hub, agent, public_run_id)
    try:
        await hub.runs.find(agent.tenant_id, run.handle.run_id, last_event_id)
    except Invalid:
        raise Malformed("Last-Event-ID is past the run's latest event") from None
    return _stream(hub, agent, run, last_event_id)


@router.get("/conversations/{conversation_id}")
async def get_conversation(
    conversation_id: str,
    agent: Agent,
    hub: Hub,
    before: Annotated[AwareDatetime | None, Query(description="The `at` of the oldest message that you have")] = None,
    limit: Annotated[int, Query(ge=1, description=f"At most {PAGE_SIZE} are returned")] = 50,
) -> ChatHistory:
    """The latest messages, oldest first."""
    row, until = await chat.conversation(hub, agent, conversation_id), before.timestamp() if before else float("inf")
    messages = await hub.store.read(conversations.history, row.session_id, until, min(limit, PAGE_SIZE))
    return ChatHistory(conversation_id=row.id, messages=messages)


@router.options("", status_code=204, openapi_extra={"security": []})
async def preflight_chat(_agent: Agent, request: Request) -> Response:
    """The CORS preflight."""
    return chat_access.preflight(request)


@router.options("/{route:path}", status_code=204, openapi_extra={"security": []})
async def preflight_chat_route(route: str, _agent: Agent, request: Request) -> Response:
    """The CORS preflight of the other routes."""
    return chat_access.preflight(request)
