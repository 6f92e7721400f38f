"""What conductors ask of a runner, with the component token."""

from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from orca_core import web
from orca_core.codec import loads
from orca_core.dispatch import SESSION_ID_HEADER, Dispatch, NewSession
from orca_core.errors import Misdirected
from orca_core.limits import LINE_BYTES
from orca_runner.runner import Runner

Endpoint = Callable[[Request], Awaitable[Response]]


def for_conductors(runner: Runner, method: str, path: str, endpoint: Endpoint) -> Route:
    async def guarded(request: Request) -> Response:
        web.require_token(request, runner.settings.component_token.get_secret_value())
        if not runner.started:
            raise Misdirected("the runner is starting or stopping")
        return await endpoint(request)

    return Route(path, guarded, methods=[method])


def routes(runner: Runner) -> list[Route]:
    async def submit(request: Request) -> Response:
        dispatch = Dispatch.model_validate_json(await web.read_body(request, LINE_BYTES))
        run = await runner.runs.accept(dispatch)
        headers = {SESSION_ID_HEADER: run.session.id}
        return web.Stream(run.log.follow(0), web.NDJSON, headers) if dispatch.follow else Response(b"", 202, headers)

    async def follow(request: Request) -> Response:
        run = runner.runs.get(request.path_params["run_id"])
        return web.Stream(run.log.follow(int(request.query_params.get("after", 0))), web.NDJSON)

    async def cancel(request: Request) -> Response:
        run = runner.runs.get(request.path_params["run_id"])
        order = loads(await web.read_body(request, LINE_BYTES))
        cancelled = run.end("cancelled", order["message"])
        return web.json_response({"cancelled": cancelled, "ended": await run.log.wait_closed(order["waitSeconds"])})

    async def progress(request: Request) -> Response:
        runner.runs.get(request.path_params["run_id"]).progress(**loads(await web.read_body(request, LINE_BYTES)))
        return web.json_response({})

    async def create_session(request: Request) -> Response:
        session = await runner.sessions.create(NewSession.model_validate_json(await web.read_body(request, LINE_BYTES)))
        return Response(b"", 201, {SESSION_ID_HEADER: session.id})

    async def forget_session(request: Request) -> Response:
        runner.sessions.fenced(request.path_params["session_id"], loads(await request.body()).get("epoch"))
        return web.json_response({})

    async def info(_request: Request) -> Response:
        return web.json_response(runner.info())

    return [
        for_conductors(runner, "POST", "/runner/run", submit),
        for_conductors(runner, "GET", "/runner/runs/{run_id}/events", follow),
        for_conductors(runner, "POST", "/runner/runs/{run_id}/cancel", cancel),
        for_conductors(runner, "POST", "/runner/runs/{run_id}/progress", progress),
        for_conductors(runner, "POST", "/runner/sessions", create_session),
        for_conductors(runner, "DELETE", "/runner/sessions/{session_id}", forget_session),
        for_conductors(runner, "GET", "/runner/info", info),
    ]
