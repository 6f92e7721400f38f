"""The chat gateway's conversations. Its callers are the public: they read only what a Refusal says."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from orca_conductor.doors import answers
from orca_conductor.runs import RunHandle
from orca_core import ids
from orca_core.codec import Json
from orca_core.dispatch import Submission
from orca_core.errors import Conflict, Invalid, NotFound
from orca_core.publishing import Published
from orca_core.store import conversations, publications, runs, scopes
from orca_core.store.answers import last_event
from orca_core.store.sql import Row
from orca_core.wire import SubTask
lazy from orca_conductor.conductor import Conductor

log = logging.getLogger(__name__)
Code = Literal[
    "invalid_request", "unauthorized", "forbidden", "not_found", "conflict", "rate_limited", "upstream", "sync_timeout"
]
NO_ANSWER = "the agent could not answer"
_Id = Annotated[Annotated[str, Field(max_length=200)] | None, BeforeValidator(lambda text: text or None)]


class _Snake(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class ChatMetadata(_Snake):
    end_user_id: _Id = None
    """Your name for the person. It labels their runs, and a message with another cannot join their conversation."""


class ChatRequest(_Snake):
    message: str = Field(min_length=1, max_length=250_000)
    conversation_id: _Id = None
    """The conversation to continue. Omitted, the message starts one."""
    metadata: ChatMetadata | None = None


class ChatAnswer(_Snake):
    conversation_id: str
    message: str
    public_run_id: str


class ChatError(_Snake):
    error: Code
    message: str | None = None
    conversation_id: str | None = None
    public_run_id: str | None = None
    """Given if a run was started."""


@dataclass
class PublicRun:
    id: str
    conversation_id: str
    handle: RunHandle
    running: bool = True

    @property
    def names(self) -> dict[str, str]:
        return {"public_run_id": self.id, "conversation_id": self.conversation_id}


class Refusal(Exception):
    def __init__(
        self, status: int, code: Code, message: str, run: PublicRun | None = None, retry_after: int | None = None
    ) -> None:
        self.status = status
        self.body = ChatError(error=code, message=message, **(run.names if run else {}))
        self.retry_after = retry_after


async def send(hub: Conductor, agent: Published, request: ChatRequest) -> PublicRun:
    end_user = request.metadata.end_user_id if request.metadata else None
    earlier = await conversation(hub, agent, request.conversation_id, end_user) if request.conversation_id else None
    hub.runs.require_stream(agent.tenant_id)
    if wait := await hub.store.write(publications.count_message, agent):
        limit = f"this agent takes {agent.rate_limit_rpm} messages a minute: try again in {wait} s"
        raise Refusal(429, "rate_limited", limit, retry_after=wait)
    public_id, conversation_id = ids.new_id(conversations.RUN_PREFIX), earlier.id if earlier else ids.new_id("conv")
    task = SubTask(
        profile=agent.profile_name,
        prompt=request.message,
        id=public_id,
        title=f"{end_user}: {' '.join(request.message[:80].split())}" if end_user else "",
        session_id=earlier.session_id if earlier else None,
    )
    if earlier:
        await hub.store.write(conversations.touch, conversation_id)
    try:
        run = await hub.runs.submit(
            Submission(tenant=agent.tenant_id, task=task, idempotency_key=public_id, scope=conversation_id)
        )
    except Conflict:
        raise Refusal(409, "conflict", "the agent is still answering this conversation's last message") from None
    except (Invalid, NotFound) as error:
        log.warning("published agent %s/%s cannot run: %s", agent.tenant_id, agent.slug, error)
        raise Refusal(502, "upstream", NO_ANSWER) from None
    if not earlier:
        await hub.store.write(conversations.create, agent, conversation_id, run.session_id, end_user)
    return PublicRun(public_id, conversation_id, run)


async def conversation(hub: Conductor, agent: Published, conversation_id: str, end_user: str | None = None) -> Row:
    row = await hub.store.peek(conversations.find, agent, id=conversation_id)
    if row is None or (end_user and row.end_user_id and end_user != row.end_user_id):
        raise Refusal(404, "not_found", "no such conversation, or it has ended: leave conversation_id out to start one")
    return row


async def find(hub: Conductor, agent: Published, public_id: str) -> PublicRun:
    ours = public_id.startswith(f"{conversations.RUN_PREFIX}_")
    run = await hub.store.peek(runs.by_idempotency_key, agent.tenant_id, public_id) if ours else None
    row = await hub.store.peek(conversations.find, agent, session_id=run.session_id) if run else None
    if run is None or row is None:
        raise Refusal(404, "not_found", "no such run, or its conversation has ended")
    return PublicRun(public_id, row.id, RunHandle(run.tenant, run.id, run.session_id), run.status == "running")


async def wait(hub: Conductor, agent: Published, run: PublicRun) -> ChatAnswer:
    with suppress(TimeoutError):
        async with (
            asyncio.timeout(agent.sync_max_duration_seconds),
            aclosing(answers.followed(hub, run.handle)) as events,
        ):
            async for event in events:
                if event["type"] in answers.TERMINAL:
                    return _answer(run, event)
                # A stopping conductor would cut the call off before the caller had learnt the run's id.
                if hub.resumable_streams.closed:
                    break
    raise Refusal(504, "sync_timeout", f"the agent is still answering: poll runs/{run.id} for the answer", run)


async def outcome(hub: Conductor, run: PublicRun) -> ChatAnswer:
    return _answer(run, await hub.store.read(last_event, run.handle.run_id))


def _answer(run: PublicRun, terminal: Json) -> ChatAnswer:
    if terminal.get("type") != "result":
        raise Refusal(502, "upstream", NO_ANSWER, run)
    return ChatAnswer(message=terminal["message"], **run.names)


async def frames(hub: Conductor, agent: Published, run: PublicRun, cursor: int) -> AsyncGenerator[bytes]:
    """It reads from the start whatever the cursor, since only a tool's call has its name."""
    calls: dict[str, Json] = {}
    async with aclosing(answers.followed(hub, run.handle)) as events:
        async for event in events:
            shown: tuple[Json, str] | None = None
            match event["type"]:
                case "assistant":
                    shown = {"text": event["message"]}, "delta"
                case "tool_call" if agent.expose_tool_events:
                    call = calls[event["toolCallId"]] = {"id": f"tool_{event['seq']}", "name": event["toolName"]}
                    shown = call | {"status": "running"}, "tool"
                case "tool_result" if event["toolCallId"] in calls:
                    shown = calls.pop(event["toolCallId"]) | {"status": "error" if event["isError"] else "ok"}, "tool"
                case "result":
                    shown = run.names | {"message": event["message"]}, "done"
                case "error":
                    shown = run.names | {"code": "upstream", "message": NO_ANSWER}, "error"
            yield answers.frame(*shown, event["seq"]) if shown and event["seq"] > cursor else b""


async def sweep(hub: Conductor) -> None:
    """Ends overdue conversations. The row goes last, so any conductor can finish what another began."""
    while rows := await hub.store.read(conversations.overdue, hub.settings.session_retention_days):
        for row in rows:
            with suppress(NotFound):
                await hub.sessions.end(row.tenant, row.session_id)
            await hub.store.write(scopes.forget, row.tenant, row.id)
            await hub.store.write(conversations.delete, row.id)
