"""The inbound transport: the runner calls POST /run, and the answer is the run's events."""

import secrets

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from orca_core import footprint, peers, serving, web
from orca_core.codec import loads
from orca_core.limits import LINE_BYTES
from orca_core.settings import WorkerSettings
from orca_worker import runtimes
from orca_worker.agent import Agent
from orca_worker.conversations import Conversations


async def serve(settings: WorkerSettings) -> None:
    stop = serving.stop_requested()
    token = settings.worker_token.get_secret_value()
    instance_id = secrets.token_hex(6)
    offered = runtimes.offered(settings.mode)

    async def run(request: Request) -> Response:
        web.require_token(request, token)
        return web.Stream(agent.run(loads(await web.read_body(request, LINE_BYTES))), web.NDJSON)

    async def info(request: Request) -> Response:
        web.require_token(request, token)
        return web.json_response(
            {
                "instanceId": instance_id,
                "runtimes": offered,
                "runsServed": agent.runs_served,
                "inflight": agent.inflight,
                "memory": {"rssBytes": footprint.rss_bytes()},
            }
        )

    async def healthz(_request: Request) -> Response:
        return PlainTextResponse("ok")

    routes = [Route("/run", run, methods=["POST"]), Route("/info", info), Route("/healthz", healthz)]
    app = web.application(routes)
    await runtimes.preload(["chat"])
    async with peers.client() as http, runtimes.running():
        agent = Agent(settings, http, Conversations())
        async with serving.listening(settings.host, {settings.port: app}, grace_seconds=25):
            await stop.wait()
