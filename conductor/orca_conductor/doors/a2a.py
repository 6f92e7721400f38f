"""The A2A door: a task is a run, and a context is a session. The SDK speaks JSON-RPC, and keeps no task here."""

import hashlib
import logging
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any, NoReturn

from a2a.server.events import Event
from a2a.server.request_handlers import RequestHandler, validate_request_params
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors
from a2a.utils.task import apply_history_length, validate_history_length, validate_page_size
from starlette.requests import Request
from starlette.responses import Response

from orca_conductor.conductor import Conductor
from orca_conductor.doors import a2a_objects as objects
from orca_conductor.doors import answers
from orca_conductor.runs import RunHandle
from orca_core import web
from orca_core.codec import Json, dumps, loads
from orca_core.dispatch import Submission
from orca_core.errors import Conflict, Invalid, NotFound, OrcaError
from orca_core.store import answers as stored
from orca_core.store import runs
from orca_core.store.sql import Page
from orca_core.wire import RunSummary, SubTask

_ID_CHARACTERS = 200
_LISTED_TASKS = 50

# The SDK logs a traceback for each malformed request. Its caller is told, and that is no news for an operator.
for _name in ("a2a.server.routes.jsonrpc_dispatcher", "a2a.compat.v0_3.jsonrpc_adapter"):
    logging.getLogger(_name).addFilter(lambda record: not str(record.msg).startswith(("Failed to", "Request Error")))


async def serve(hub: Conductor, request: Request, profile: str) -> Response:
    """The request's body must have been read. A client can always come back for a task, so none is cancelled here."""
    handler = _Handler(hub, request, profile)
    async with web.WhileConnected(request.receive):
        response = await JsonRpcDispatcher(handler, enable_v0_3_compat=True).handle_requests(request)
    if handler.http_error:
        raise handler.http_error
    return response


class _Handler(RequestHandler):
    def __init__(self, hub: Conductor, request: Request, profile: str) -> None:
        self._hub = hub
        self._caller = request.state.caller
        self._tenant: str = self._caller.tenant
        self._traceparent = request.headers.get("traceparent")
        self._profile = profile
        self.http_error: OrcaError | None = None
        """One that A2A has no code for, such as overload. It goes out as a status, with its Retry-After."""

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except NotFound as error:
            raise errors.TaskNotFoundError(str(error)) from None
        except (Invalid, Conflict) as error:
            raise errors.InvalidParamsError(str(error)) from None
        except OrcaError as error:
            self.http_error = error
            raise errors.InternalError(str(error)) from None

    @validate_request_params
    async def on_message_send(self, params: a2a.SendMessageRequest, context: Any) -> a2a.Task:
        with self._translated():
            run = await self._submit(params)
            if not params.configuration.return_immediately:
                await self._wait(run)
            return apply_history_length((await self._task(run))[0], params.configuration)

    @validate_request_params
    async def on_message_send_stream(self, params: a2a.SendMessageRequest, context: Any) -> AsyncGenerator[Event]:
        with self._translated():
            run = await self._submit(params)
            task = objects.task(run, await self._summary(run), {}, "")
            yield apply_history_length(task, params.configuration)
            async with aclosing(self._updates(run, 0, append=False)) as updates:
                async for update in updates:
                    yield update

    @validate_request_params
    async def on_subscribe_to_task(self, params: a2a.SubscribeToTaskRequest, context: Any) -> AsyncGenerator[Event]:
        with self._translated():
            self._hub.runs.require_stream(self._tenant)
            run = await self._find(params.id)
            task, cursor = await self._task(run)
            if task.status.state != a2a.TASK_STATE_WORKING:
                raise errors.UnsupportedOperationError("the task has ended: get it to read its outcome")
            yield task
            async with aclosing(self._updates(run, cursor, append=bool(task.artifacts))) as updates:
                async for update in updates:
                    yield update

    @validate_request_params
    async def on_get_task(self, params: a2a.GetTaskRequest, context: Any) -> a2a.Task:
        validate_history_length(params)
        with self._translated():
            return apply_history_length((await self._task(await self._find(params.id)))[0], params)

    @validate_request_params
    async def on_cancel_task(self, params: a2a.CancelTaskRequest, context: Any) -> a2a.Task:
        with self._translated():
            run = await self._find(params.id)
            if await self._hub.runs.cancel(self._tenant, run.run_id):
                await self._wait(run)
            task, _ = await self._task(run)
        if task.status.state != a2a.TASK_STATE_CANCELED:
            raise errors.TaskNotCancelableError("the task has already ended")
        return task

    async def on_list_tasks(self, params: a2a.ListTasksRequest, context: Any) -> a2a.ListTasksResponse:
        size, token = params.page_size if params.HasField("page_size") else _LISTED_TASKS, params.page_token or "0"
        validate_page_size(size)
        validate_history_length(params)
        if not (token.isdecimal() and len(token) < 10):
            raise errors.InvalidParamsError("pageToken is not one that this server gave")
        tasks = []
        with self._translated():
            found, total = await self._hub.store.read(
                stored.of_profile,
                self._tenant,
                self._profile,
                Page(size, int(token)),
                session_id=params.context_id,
                statuses=[name for name, state in objects.STATES.items() if params.status in (0, state)],
                changed_since=params.status_timestamp_after.ToMilliseconds() / 1000,
            )
            for summary in found:
                run = RunHandle(self._tenant, summary.id, summary.sub_task.session_id or "")
                task, _ = await self._task(run, summary, with_text=params.include_artifacts)
                tasks.append(apply_history_length(task, params))
        following = int(token) + len(found)
        return a2a.ListTasksResponse(
            tasks=tasks, page_size=size, total_size=total, next_page_token=str(following) if following < total else ""
        )

    async def _no_push(self, params: Any, context: Any) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push

    async def on_get_extended_agent_card(self, params: Any, context: Any) -> NoReturn:
        raise errors.UnsupportedOperationError("the agent has only its one card")

    async def _submit(self, params: a2a.SendMessageRequest) -> RunHandle:
        message, options = params.message, params.configuration
        validate_history_length(options)
        if options.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        modes = set(options.accepted_output_modes)
        if modes and modes.isdisjoint((objects.TEXT, "text", "text/markdown", "text/*", "*/*")):
            raise errors.ContentTypeNotSupportedError(f"the agent answers in {objects.TEXT}")
        if max(len(message.message_id), len(message.context_id)) > _ID_CHARACTERS:
            raise errors.InvalidParamsError(f"messageId and contextId may have {_ID_CHARACTERS} characters")
        if message.task_id:
            await self._find(message.task_id)
            raise errors.UnsupportedOperationError("a task takes one message: leave taskId out, and give its contextId")
        task = SubTask(
            profile=self._profile, prompt=objects.prompt(message), id=message.message_id, session_id=message.context_id
        )
        # The same message from the same key is a retry, and gets the task that it started.
        key = f"a2a_{hashlib.sha256(dumps([self._caller.name, task])).hexdigest()}"
        self._hub.runs.require_stream(self._tenant)
        try:
            return await self._hub.runs.submit(
                Submission(tenant=self._tenant, task=task, idempotency_key=key, traceparent=self._traceparent)
            )
        except NotFound as error:
            remedy = ": leave contextId out to start a context" if message.context_id else ""
            raise errors.InvalidParamsError(f"{error}{remedy}") from None

    async def _find(self, task_id: str) -> RunHandle:
        row = await self._hub.store.peek(runs.find, self._tenant, task_id)
        if row.profile != self._profile:
            raise NotFound(f"the task {task_id!r} is another agent's")
        return RunHandle(self._tenant, row.id, row.session_id)

    async def _summary(self, run: RunHandle) -> RunSummary:
        return await self._hub.store.read(runs.summary, self._tenant, run.run_id)

    async def _task(
        self, run: RunHandle, summary: RunSummary | None = None, *, with_text: bool = True
    ) -> tuple[a2a.Task, int]:
        """The task as it stands, and how many events a live one has had."""
        summary, cursor, pieces = summary or await self._summary(run), 0, []
        terminal: Json = (
            {} if summary.status == "running" else await self._hub.store.read(stored.last_event, run.run_id)
        )
        if with_text and terminal.get("type") == "result":
            pieces = [terminal["message"]]
        elif with_text:
            async for lines in self._hub.runs.events(run):
                batch, cursor = [loads(line) for line in lines], cursor + len(lines)
                pieces += [event["message"] for event in batch if event["type"] == "assistant"]
                terminal = batch[-1] if batch[-1]["type"] in answers.TERMINAL else terminal
        return objects.task(run, summary, terminal, "".join(pieces)), cursor

    async def _events(self, run: RunHandle, cursor: int) -> AsyncGenerator[Json]:
        """A stopping conductor lets its clients go while they can still be told the task's id."""
        async with aclosing(answers.followed(self._hub, run, cursor)) as events:
            async for event in events:
                yield event
                if self._hub.resumable_streams.closed:
                    return

    async def _wait(self, run: RunHandle) -> None:
        async for _ in self._events(run, 0):
            pass

    async def _updates(self, run: RunHandle, cursor: int, *, append: bool) -> AsyncGenerator[Event]:
        names: Json = {"task_id": run.run_id, "context_id": run.session_id}
        async with aclosing(self._events(run, cursor)) as events:
            async for event in events:
                if event["type"] in ("assistant", "result"):
                    last = event["type"] == "result"
                    piece = objects.artifact("" if last else event["message"])
                    yield a2a.TaskArtifactUpdateEvent(**names, artifact=piece, append=append, last_chunk=last)
                    append = True
                if event["type"] in answers.TERMINAL:
                    yield a2a.TaskStatusUpdateEvent(**names, status=objects.final_status(run, event))
                elif note := answers.describe(event):
                    yield a2a.TaskStatusUpdateEvent(**names, status=objects.status(run, "running", event["ts"], note))
