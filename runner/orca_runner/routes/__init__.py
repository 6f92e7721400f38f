"""The runner's two listeners. Sandboxes reach only the one for workers."""

from starlette.types import ASGIApp

from orca_core import probes, web
from orca_runner.routes import catalog, control, sessions, workers
from orca_runner.runner import Runner


def apps(runner: Runner) -> dict[int, ASGIApp]:
    of_sessions = sessions.routes(runner)
    by_port = {
        runner.settings.port: [*control.routes(runner), *of_sessions, *catalog.routes(runner), *probes.ROUTES],
        runner.settings.worker_port: [*workers.routes(runner), *of_sessions],
    }
    return {port: web.application(routes) for port, routes in by_port.items()}
