"""Testing an MCP server for a conductor, which has neither the runner's variables nor its allowed hosts."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from orca_core import lazy, web
from orca_core.catalog import TEST_PATH, Trial
from orca_core.limits import LINE_BYTES
from orca_core.shares import Shares
from orca_runner.routes.control import for_conductors
from orca_runner.runner import Runner
lazy from orca_runner.mcp.servers import try_out

_TESTS_AT_ONCE = 64


def routes(runner: Runner) -> list[Route]:
    slots = Shares("tests of MCP servers", _TESTS_AT_ONCE)

    async def test(request: Request) -> Response:
        trial = Trial.model_validate_json(await web.read_body(request, LINE_BYTES))
        await lazy.load("orca_runner.mcp.servers")
        with slots.held_by(trial.tenant):
            return web.json_response(await try_out(runner, trial))

    return [for_conductors(runner, "POST", TEST_PATH, test)]
