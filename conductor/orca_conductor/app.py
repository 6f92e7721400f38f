"""The public application. Each module of `routes` brings a `router`."""

import pkgutil
from importlib import import_module, metadata

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.types import ASGIApp

from orca_conductor import routes
from orca_conductor.conductor import Conductor
from orca_conductor.routes import runs
from orca_conductor.routing import GuardedRoute, Malformed
from orca_core import probes, web
from orca_core.errors import describe_invalid


def public(conductor: Conductor) -> ASGIApp:
    return web.application([runs.shortcut(conductor)], otherwise=api(conductor))


def api(conductor: Conductor) -> FastAPI:
    app = FastAPI(
        title="Orca Fleet",
        version=metadata.version("orca-fleet"),
        openapi_url=None,
        # Behind a proxy that ends TLS, the redirect would send the key to an http:// address.
        redirect_slashes=False,
        exception_handlers=dict.fromkeys((*web.EXPECTED_ERRORS, RequestValidationError, Exception), _refuse),
    )
    app.state.conductor = conductor
    for found in pkgutil.iter_modules(routes.__path__):
        app.include_router(import_module(f"{routes.__name__}.{found.name}").router)
    app.add_route("/healthz", probes.healthz)
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        findings = [{**finding, "loc": finding["loc"][1:] or finding["loc"]} for finding in error.errors()]
        error = Malformed(describe_invalid(findings), findings)
    route = request.scope.get("route")
    return await (route.refuse if isinstance(route, GuardedRoute) else web.error_response)(request, error)
