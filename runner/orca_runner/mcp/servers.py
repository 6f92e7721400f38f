"""Giving a run the tools of its profile's external servers."""

import asyncio
import hashlib
import re
import time
from contextlib import suppress
from functools import partial
from weakref import WeakKeyDictionary

from orca_core import placement, toolsets
from orca_core.catalog import Address, Finding, Trial
from orca_core.codec import Json
from orca_core.envelope import ToolSpec
from orca_core.errors import Conflict, OrcaError
from orca_core.profiles import CATALOG_PREFIX, McpServer
from orca_core.store import catalog
from orca_runner.journal import persistently
from orca_runner.mcp.client import External
from orca_runner.mcp.credentials import Redactor
from orca_runner.run import Run
from orca_runner.session import Session
from orca_runner.tools import Call, Tool
lazy from orca_runner.runner import Runner

_NAME_CHARACTERS = 64
# Kept with the session, since a server may later quote a value that has been rotated out.
_redactors = WeakKeyDictionary[Session, Redactor]()


async def join(run: Run) -> list[str]:
    """Names the servers that gave tools. One that cannot is reported, and the run goes on without it."""
    servers = run.session.profile.mcp_servers or []
    offered = await asyncio.gather(*(_tools_of(run, server) for server in servers))
    run.tools |= {tool.name: tool for tools in offered for tool in tools}
    return [server.name for server, tools in zip(servers, offered, strict=True) if tools]


async def try_out(runner: Runner, trial: Trial) -> Finding:
    external, started = External(runner, trial.tenant, trial.address, Redactor()), time.monotonic()
    try:
        names = [one["name"] for one in await external.tools()]
        finding = Finding(ok=True, latency_ms=0, tool_count=len(names), tools=names)
    except OrcaError as error:
        finding = Finding(ok=False, latency_ms=0, error=str(error))
    finally:
        external.close()
    finding.latency_ms = round((time.monotonic() - started) * 1000)
    return finding


def provider_name(full_name: str) -> str:
    """Providers take 64 letters, digits, `_` and `-`. A name that has to change gets a hash, and so stays distinct."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", full_name)
    if plain == full_name and len(plain) <= _NAME_CHARACTERS:
        return plain
    return f"{plain[: _NAME_CHARACTERS - 9]}_{hashlib.sha256(full_name.encode()).hexdigest()[:8]}"


async def _tools_of(run: Run, server: McpServer) -> list[Tool]:
    try:
        redactor = _redactors.setdefault(run.session, Redactor())
        external = External(run.runner, run.session.tenant, await _address(run, server), redactor)
        run.runner.tasks.start(_close_with(run, external))
        listed = await external.tools()
    except OrcaError as error:
        message = f"the MCP server {server.name} is unavailable, so this run has none of its tools: {error}"
        run.progress(message, mcpServer=server.name)
        return []
    return _selected(run, server.name, [_tool(server.name, external, one) for one in listed])


async def _address(run: Run, server: McpServer) -> Address:
    if server.ref is None:
        return Address.model_validate(server.model_dump(include=set(Address.model_fields)))
    name = server.ref.removeprefix(CATALOG_PREFIX)
    return await persistently(partial(run.runner.store.peek, catalog.get, run.session.tenant, name))


async def _close_with(run: Run, external: External) -> None:
    try:
        with suppress(Conflict):
            async with run.activity():
                await asyncio.Event().wait()
    finally:
        external.close()


def _selected(run: Run, server: str, tools: list[Tool]) -> list[Tool]:
    """All of them, unless the profile's `tools` picks among this server's."""
    profile, prefix = run.session.profile, toolsets.external_prefix(server)
    names = [name for tool in tools for name in tool.names]
    for selector in (*profile.tools, *(profile.approvals or ())):
        if selector.startswith(prefix) and not toolsets.select([selector], names, {}):
            run.progress(f"the MCP server {server} has no tool that matches {selector}", mcpServer=server)
    picks = [selector for selector in profile.tools if selector.startswith(prefix)] or ["*"]
    return [tool for tool in tools if any(placement.matches(name, picks) for name in tool.names)]


def _tool(server: str, external: External, listed: Json) -> Tool:
    async def function(_call: Call, arguments: Json) -> Json:
        try:
            output, is_error = await external.call(listed["name"], arguments)
        except OrcaError as error:
            raise OrcaError(f"the MCP server {server} failed: {error}") from None
        if is_error:
            raise OrcaError(output["content"] or "the tool failed, and gave no reason")
        return output

    full_name = toolsets.external_prefix(server) + listed["name"]
    spec = ToolSpec(
        name=provider_name(full_name),
        description=listed["description"] or "",
        inputSchema={"type": "object", "properties": {}} | listed["inputSchema"],
    )
    return Tool(spec, function, alias=full_name)
