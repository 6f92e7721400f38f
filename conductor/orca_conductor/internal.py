"""The internal application, for the operator and for runners. It is never served on the public port."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import aiohttp
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from orca_conductor import declarations
from orca_conductor.conductor import Conductor
from orca_conductor.upkeep import PARENT_ENDED
from orca_core import probes, web
from orca_core.codec import loads
from orca_core.dispatch import Submission
from orca_core.errors import NotFound, Unavailable
from orca_core.fleet import DesiredState
from orca_core.limits import MIB
from orca_core.wire import RunAccepted

_BODY_BYTES = 256 * MIB


def application(conductor: Conductor) -> ASGIApp:
    async def declare(_request: Request, body: bytes) -> object:
        return await declarations.apply(conductor, DesiredState.model_validate_json(body))

    async def delegate(_request: Request, body: bytes) -> object:
        run = await conductor.runs.submit(Submission.model_validate_json(body))
        return RunAccepted(run_id=run.run_id, session_id=run.session_id)

    async def cancel(_request: Request, body: bytes) -> object:
        order = loads(body)
        return {
            "cancelled": [await conductor.runs.cancel(order["tenant"], one, PARENT_ENDED) for one in order["runIds"]]
        }

    async def show_progress(request: Request, body: bytes) -> object:
        run_id = request.path_params["run_id"]
        if runner := conductor.members.holder_of(run_id):
            with suppress(aiohttp.ClientError, TimeoutError):
                with suppress(NotFound):
                    await runner.ask("POST", f"/runner/runs/{run_id}/progress", loads(body))
                return {}
        raise Unavailable(f"the runner of run {run_id} does not answer")

    def route(method: str, path: str, answer: Callable[[Request, bytes], Awaitable[object]]) -> Route:
        async def endpoint(request: Request) -> Response:
            web.require_token(request, conductor.settings.component_token.get_secret_value())
            return web.json_response(await answer(request, await web.read_body(request, _BODY_BYTES)))

        return Route(path, endpoint, methods=[method])

    routes = [
        route("PUT", "/internal/desired-state", declare),
        route("POST", "/internal/runs", delegate),
        route("POST", "/internal/runs/cancel", cancel),
        route("POST", "/internal/runs/{run_id}/progress", show_progress),
    ]
    return web.application([*routes, *probes.ROUTES])
