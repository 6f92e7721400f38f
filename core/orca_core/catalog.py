"""The catalog's entries for external MCP servers, and what a test of one finds."""

from typing import Literal

from pydantic import Field

from orca_core.profiles import Url
from orca_core.wire import Name, Strict, Wire

TEST_PATH = "/runner/mcp-servers/test"


class Address(Strict):
    transport: Literal["http", "sse"] = "http"
    """Streamable HTTP, or the older SSE transport."""
    url: Url
    """The server's endpoint."""
    headers: dict[str, str] | None = Field(None, max_length=32)
    """Sent with every request. A value may hold `${VAR}` or `secret://NAME`, which the runner resolves."""


class CatalogEntry(Address):
    name: Name
    """Profiles refer to the entry as `catalog://NAME`."""
    description: str | None = Field(None, max_length=2000)


class Trial(Wire):
    """The body of a conductor's request that a runner test a server."""

    tenant: str
    address: Address


class Finding(Wire):
    ok: bool
    latency_ms: int
    error: str | None = None
    tool_count: int | None = None
    tools: list[str] | None = None
