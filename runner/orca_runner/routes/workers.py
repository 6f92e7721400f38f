"""What workers call: the model gateway, and the outbound transport's poll and upload."""

import asyncio
from contextlib import suppress

from pydantic import Field, NonNegativeInt, TypeAdapter
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from orca_core import web
from orca_core.errors import Forbidden, Overloaded
from orca_core.limits import CONVERSATION_BYTES, KIB, REQUEST_BYTES
from orca_core.wire import Wire
from orca_runner.gateway.relay import ModelCall
from orca_runner.runner import Runner

_CURSOR = TypeAdapter(NonNegativeInt)
_PARALLEL_POLLS = 4


class _Registration(Wire):
    token: str = Field(min_length=32, max_length=200)
    sandbox_id: str | None = None
    session_id: str | None = None


def routes(runner: Runner) -> list[Route]:
    pool = runner.pool

    async def gateway(request: Request) -> Response:
        run = runner.sessions.with_token(web.bearer(request) or request.headers.get("x-api-key", "")).run
        if run is None or request.method != "POST":
            raise Forbidden("a session's token buys model calls, during its own live run, and nothing else")
        body = await web.read_body(request, CONVERSATION_BYTES + REQUEST_BYTES)
        return ModelCall(run, "/" + request.path_params["path"], body, request.headers)

    async def register(request: Request) -> Response:
        worker = _Registration.model_validate_json(await web.read_body(request, 4 * KIB))
        pool.tokens.register(web.bearer(request), worker.token, worker.sandbox_id, worker.session_id)
        return web.json_response({"dialects": runner.upstreams.dialects()})

    async def poll(request: Request) -> Response:
        sandbox = pool.tokens.holder(web.bearer(request))
        last = _CURSOR.validate_strings(request.query_params.get("after", "0"))
        if sandbox.polls >= _PARALLEL_POLLS:
            raise Overloaded("this worker is already polling")
        with pool.polling(sandbox):
            async with web.WhileConnected(request.receive):
                commands = await sandbox.commands_after(last)
        pool.tokens.holder(web.bearer(request))
        return web.json_response(commands)

    async def upload(request: Request) -> Response:
        chunks = request.stream()
        await pool.tokens.holder(web.bearer(request)).deliver(request.path_params["number"], chunks)
        # After a whole answer only the body's end is left, and reading it keeps the connection. Any other
        # upload is cut off, which is how its worker learns that the command is cancelled.
        with suppress(TimeoutError):
            async with asyncio.timeout(0.1):
                if await anext(chunks, None) == b"":
                    return Response(status_code=204)
        return Response(status_code=204, headers={"Connection": "close"})

    async def leave(request: Request) -> Response:
        pool.retire(pool.tokens.holder(web.bearer(request)))
        return Response(status_code=204)

    return [
        Route("/gateway/{path:path}", gateway, methods=["GET", "POST", "PUT", "DELETE"]),
        Route("/runner/worker/commands", poll),
        Route("/runner/worker/commands/{number:int}", upload, methods=["POST"]),
        Route("/runner/worker/register", register, methods=["POST"]),
        Route("/runner/worker/leave", leave, methods=["POST"]),
    ]
