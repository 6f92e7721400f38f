"""The routes of one session, which its own token opens."""

from typing import Any

from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from orca_core import lazy, toolsets, web
from orca_core.codec import loads
from orca_core.errors import NotFound
from orca_core.limits import REQUEST_BYTES
from orca_core.wire import Wire
from orca_runner import checkpoints, toolkit
from orca_runner.runner import Runner
from orca_runner.session import Session
from orca_runner.tools import Tool
lazy from orca_runner.mcp.endpoint import Exchange


class _Invocation(Wire):
    tool_name: str = Field(max_length=1000)
    tool_call_id: str | None = Field(None, max_length=1000)
    input: Any = Field(default_factory=dict)


def session_of(runner: Runner, request: Request) -> Session:
    """The component token opens every session, but not from the port that sandboxes reach."""
    token, session_id = web.bearer(request), request.path_params["session_id"]
    trusted = request.scope["server"][1] == runner.settings.port
    if trusted and web.same_token(token, runner.settings.component_token.get_secret_value()):
        session = runner.sessions.get(session_id)
    else:
        session = runner.sessions.with_token(token)
    if session is None or session.id != session_id:
        raise NotFound(f"no session {session_id!r} on this runner")
    return session


def _listed(runner: Runner, session: Session, server: str | None) -> dict[str, Tool]:
    """The platform's tools, or those that an external server gave the live run, under their own names."""
    if server is None:
        return {name: runner.registry.tools[name] for name in toolkit.names(session) if name in runner.registry.tools}
    if all(one.name != server for one in session.profile.mcp_servers or ()):
        raise NotFound(f"the session's profile has no MCP server {server!r}")
    prefix, tools = toolsets.external_prefix(server), session.run.tools if session.run else {}
    return {name.removeprefix(prefix): tool for name, tool in tools.items() if name.startswith(prefix)}


def routes(runner: Runner) -> list[Route]:
    async def invoke(request: Request) -> Response:
        session = session_of(runner, request)
        call = _Invocation.model_validate(loads(await web.read_body(request, REQUEST_BYTES)))
        result = await toolkit.invoke(session, call.tool_name, call.input, call.tool_call_id)
        return web.json_response({"output": result.output, "isError": result.is_error})

    async def mcp(request: Request) -> Response:
        await lazy.load("orca_runner.mcp.endpoint")
        session = session_of(runner, request)
        return Exchange(runner.tasks, session, _listed(runner, session, request.path_params.get("server")))

    async def state(request: Request) -> Response:
        session, part = session_of(runner, request), request.path_params["part"]
        if part not in ("conversation", "workspace"):
            raise NotFound("a state bundle has the parts conversation and workspace")
        return web.Stream(await checkpoints.download(runner.store, session, part), "application/octet-stream")

    async def health(request: Request) -> Response:
        session = session_of(runner, request)
        sandbox = session.sandbox and session.sandbox.id
        run = session.run and session.run.id
        facts = {"id": session.id, "status": session.status, "runId": run, "sandboxId": sandbox}
        return web.json_response({**facts, "tools": toolkit.names(session)})

    return [
        Route("/runner/sessions/{session_id}/toolkit/invoke", invoke, methods=["POST"]),
        Route("/runner/sessions/{session_id}/mcp", mcp, methods=["POST"]),
        Route("/runner/sessions/{session_id}/mcp/{server}", mcp, methods=["POST"]),
        Route("/runner/sessions/{session_id}/state/{part}", state),
        Route("/runner/sessions/{session_id}/health", health),
    ]
