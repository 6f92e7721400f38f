"""The protocol between a runner and its workers. docs/worker-protocol.md describes the exchange."""

from typing import Any, Literal, TypedDict

from orca_core.providers import Dialect

Part = Literal["conversation", "workspace"]
POLL_SECONDS = 25.0


class ToolSpec(TypedDict):
    name: str
    description: str
    inputSchema: dict[str, Any]


class EnvelopeProfile(TypedDict):
    name: str
    runtime: str
    systemPrompt: str
    tools: list[str]
    model: str


class Subtask(TypedDict):
    title: str
    prompt: str
    files: list[str]


class McpEndpoint(TypedDict):
    """An external server, at the runner's proxy for it. Its real URL and headers stay on the runner."""

    name: str
    transport: Literal["http"]
    url: str
    headers: dict[str, str]


class Gateway(TypedDict):
    url: str
    """The SDK's base URL."""
    provider: str
    model: str
    dialect: Dialect
    maxOutputTokens: int | None


class Envelope(TypedDict):
    sessionId: str
    runId: str
    profile: EnvelopeProfile
    subtask: Subtask
    sessionUrl: str
    sessionMcpUrl: str
    mcpServers: list[McpEndpoint]
    toolkit: list[ToolSpec]
    token: str
    """The bearer token for the gateway and for everything under `sessionUrl`."""
    gateway: Gateway
    checkpoint: str | None
    """Names the stored conversation that this run continues."""
    runtimeSessionId: str | None
