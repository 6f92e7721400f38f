"""An external MCP server on the official SDK, over streamable HTTP and the older SSE transport.

with mcp_server() as server:
    api.profile(mcpServers=[server.entry("ext")])   # gives mcp__ext__echo, mcp__ext__add, ...
"""

import asyncio
import gc
import socket
import threading
import warnings
from collections import deque
from contextlib import contextmanager

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import JSONResponse

from tests.support.waiting import eventually


class ExternalServer:
    def __init__(self):
        self.url = ""
        self.required = None
        """If set, the only Authorization header that is let in. A refusal quotes the header, as careless servers do."""
        self.legacy = False
        """Refuse the 2026 revision, so that clients fall back to the handshake and a session id."""
        self.headers = deque(maxlen=500)
        """Of each request."""
        self.calls = deque(maxlen=500)
        """The text of each call of `echo`."""
        self.waiting = set()
        """The gates that a call of `wait` is at. Removing one lets the call return."""
        self.open_requests = 0
        self.sdk = MCPServer("external", instructions="Prefer the echo tool.", log_level="CRITICAL")
        self._add_tools(self.sdk.tool())
        anywhere = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        self._http = self.sdk.streamable_http_app(transport_security=anywhere)
        self._sse = self.sdk.sse_app(transport_security=anywhere)

    def entry(self, name="ext", transport="http", **fields):
        """A member of a profile's `mcpServers`, or of the catalog."""
        path = {"http": "/mcp", "sse": "/sse"}[transport]
        return {"name": name, "transport": transport, "url": self.url + path, **fields}

    def _add_tools(self, tool):
        @tool
        async def echo(text: str) -> str:
            """Says the text back."""
            self.calls.append(text)
            return f"echo: {text}"

        @tool
        async def add(a: int, b: int) -> dict[str, int]:
            """Adds two numbers."""
            return {"sum": a + b}

        @tool
        async def fail(message: str) -> str:
            """Fails with the message."""
            raise ToolError(message)

        @tool
        async def whoami(context: Context) -> str:
            """The Authorization header of this call."""
            return f"you sent {context.request_context.request.headers.get('authorization')}"

        @tool
        async def wait(gate: str) -> str:
            """Returns when the test opens the gate."""
            self.waiting.add(gate)
            try:
                while gate in self.waiting:
                    await asyncio.sleep(0.02)
            finally:
                self.waiting.discard(gate)
            return "opened"

        @tool
        async def large(size: int) -> str:
            """That many characters."""
            return "x" * size

        @tool
        async def picture() -> Image:
            """An image."""
            return Image(data=b"not really a picture", format="png")

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._http(scope, receive, send)
        headers = Headers(scope=scope)
        self.headers.append(dict(headers))
        app = self._http if scope["path"].startswith("/mcp") else self._sse
        if self.required and headers.get("authorization") != self.required:
            app = _refusal(401, f"bad credentials: {headers.get('authorization')}")
        elif self.legacy and headers.get("mcp-protocol-version", "") >= "2026":
            app = _refusal(400, "no valid session id")
        self.open_requests += 1
        try:
            return await app(scope, receive, send)
        finally:
            self.open_requests -= 1


def _refusal(status, message):
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": message}}, status)


@contextmanager
def mcp_server(host="127.0.0.1", port=0, **uvicorn_options):
    external = ExternalServer()
    config = uvicorn.Config(
        external,
        interface="asgi3",
        ws="none",
        log_config=None,
        log_level="critical",
        timeout_graceful_shutdown=0.1,
        **uvicorn_options,
    )
    server = uvicorn.Server(config)
    with socket.create_server((host, port)) as listener:
        external.url = f"{'https' if config.is_ssl else 'http'}://{host}:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        eventually(lambda: server.started)
        try:
            yield external
        finally:
            # The SDK leaves the streams of a call unclosed when its server stops under it.
            with warnings.catch_warnings(action="ignore", category=ResourceWarning):
                server.should_exit = True
                thread.join(30)
                gc.collect()
