"""A session's tools over streamable HTTP. Nothing outlives a request, so a client that vanishes leaves nothing."""

from collections.abc import Mapping
from typing import Any

import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from orca_core.codec import dumps
from orca_core.errors import OrcaError
from orca_core.limits import REQUEST_BYTES, TOOL_OUTPUT_BYTES
from orca_core.tasks import Tasks
from orca_runner import toolkit
from orca_runner.session import Session
from orca_runner.tools import Tool, strict_json

# Without it, the Claude CLI gives its model a preview of a long result, and the path of a file that it cannot read.
_WHOLE_RESULTS = {"_meta": {"anthropic/maxResultSizeChars": TOOL_OUTPUT_BYTES}}


class Exchange(Response):
    """Answers one request. `tools` are keyed by the names that this endpoint lists them under."""

    def __init__(self, tasks: Tasks, session: Session, tools: Mapping[str, Tool]) -> None:
        self._tasks = tasks
        self._session = session
        self._tools = tools

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        server = Server(
            "orca-runner", on_list_tools=self._list, on_call_tool=self._call, get_tool_input_schema=lambda _name: None
        )
        # A slow answer is an event stream, whose pings carry a long wait for approval past clients' idle timeouts.
        transport = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=REQUEST_BYTES)
        async with transport.run():
            await transport.handle_request(scope, receive, send)

    async def _list(self, _context: Any, _params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool.model_validate({**tool.spec, **_WHOLE_RESULTS, "name": name})
                for name, tool in self._tools.items()
            ]
        )

    async def _call(self, _context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        # In a task of its own, the call is cancelled once. The SDK would also cancel each await of its clean-up.
        output, is_error = await self._tasks.start(self._invoke(params.name, params.arguments or {}))
        return types.CallToolResult(content=[types.TextContent(text=dumps(output).decode())], is_error=is_error)

    async def _invoke(self, name: str, arguments: object) -> toolkit.Result:
        try:
            if name not in self._tools:
                raise toolkit.unknown(self._session, name)
            return await toolkit.invoke(self._session, self._tools[name].name, strict_json(arguments))
        except OrcaError as error:
            return toolkit.Result({"error": str(error)}, True)
