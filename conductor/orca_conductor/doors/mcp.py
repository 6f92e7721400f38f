"""The MCP door: each of the tenant's profiles is a tool. Nothing outlives a request."""

from contextlib import aclosing
from importlib import metadata
from itertools import count
from typing import Any

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from pydantic import Field, ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from orca_conductor.conductor import Conductor
from orca_conductor.doors import answers
from orca_conductor.runs import RunHandle
from orca_core.codec import Json
from orca_core.dispatch import Submission
from orca_core.errors import NotFound, OrcaError, describe_invalid
from orca_core.limits import PAGE_SIZE, REQUEST_BYTES
from orca_core.store import profiles
from orca_core.store.sql import Page
from orca_core.wire import OptionalId, RunAccepted, Strict, SubTask

_VERSION = metadata.version("orca-fleet")
_INSTRUCTIONS = "Each tool is an agent that works in a sandbox of its own and answers in text."


class _Arguments(Strict):
    prompt: str = Field(min_length=1)
    """What to ask the agent. It sees nothing of your conversation but this."""
    session_id: OptionalId = None
    """The sessionId of an earlier result, to continue with the same conversation and files."""


class _Result(RunAccepted):
    answer: str


_SCHEMAS = {
    "inputSchema": _Arguments.model_json_schema() | {"title": "Arguments"},
    "outputSchema": _Result.model_json_schema() | {"title": "Result"},
}


class Exchange(Response):
    """Answers one request."""

    def __init__(self, hub: Conductor, request: Request) -> None:
        self._hub = hub
        self._tenant: str = request.state.caller.tenant
        self._traceparent = request.headers.get("traceparent")
        self.background = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        server = Server(
            "orca-fleet",
            version=_VERSION,
            instructions=_INSTRUCTIONS,
            on_list_tools=self._list,
            on_call_tool=self._call,
            get_tool_input_schema=lambda _name: None,
        )
        transport = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=REQUEST_BYTES)
        async with transport.run():
            await transport.handle_request(scope, receive, send)

    async def _list(self, _context: Any, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        cursor = (params.cursor if params else None) or "0"
        if not (cursor.isdecimal() and len(cursor) < 10):
            raise MCPError(types.INVALID_PARAMS, "the cursor is not one that this server gave")
        try:
            found, total = await self._hub.store.read(profiles.listing, self._tenant, Page(PAGE_SIZE, int(cursor)))
        except OrcaError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        described = (
            {"name": one.name, "description": one.description or f"Ask the agent {one.name}."} for one in found
        )
        following = int(cursor) + len(found)
        return types.ListToolsResult(
            tools=[types.Tool.model_validate(one | _SCHEMAS) for one in described],
            next_cursor=str(following) if following < total else None,
        )

    async def _call(self, context: ServerRequestContext[Any], params: types.CallToolRequestParams) -> Any:
        """What the calling model could put right is a result with `isError`, so that it gets to read it."""
        try:
            # A hang-up now would leave a run whose id nobody has, and which nobody could cancel.
            with anyio.CancelScope(shield=True):
                run = await self._submit(params)
            terminal = await self._attend(context, run)
        except ValidationError as error:
            return _result(describe_invalid(error.errors()), is_error=True)
        except OrcaError as error:
            return _result(str(error), is_error=True)
        # Some clients show their model only the text, and it needs the session's id to go on.
        names = RunAccepted(run_id=run.run_id, session_id=run.session_id)
        result = _result(terminal["message"], names.model_dump_json(), is_error=terminal["type"] == "error")
        if not result.is_error:
            result.structured_content = _Result(answer=terminal["message"], **names.__dict__).to_wire()
        return result

    async def _submit(self, params: types.CallToolRequestParams) -> RunHandle:
        try:
            await self._hub.store.peek(profiles.get, self._tenant, params.name)
        except NotFound:
            raise MCPError(types.INVALID_PARAMS, f"no tool {params.name!r}: the tenant has no such profile") from None
        task = SubTask(profile=params.name, **_Arguments.model_validate(params.arguments or {}).__dict__)
        self._hub.runs.require_stream(self._tenant)
        return await self._hub.runs.submit(Submission(tenant=self._tenant, task=task, traceparent=self._traceparent))

    async def _attend(self, context: ServerRequestContext[Any], run: RunHandle) -> Json:
        """A quiet run is reported too: clients restart their timeouts on progress."""
        steps = count(1)
        opening: str | None = f"run {run.run_id} has started"
        async with aclosing(answers.attended(self._hub, run)) as events:
            async for event in events:
                message = event["message"] if event["type"] == "assistant" else answers.describe(event)
                if message or event is answers.QUIET:
                    await context.session.report_progress(next(steps), message=message or opening)
                    opening = None
        return event


def _result(*texts: str, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text) for text in texts], is_error=is_error)
