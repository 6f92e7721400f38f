"""The public application. Each module of `routes` brings a `router`."""

import pkgutil
from importlib import import_module, metadata

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from orca_conductor import routes
from orca_conductor.conductor import Conductor
from orca_core import probes, web
from orca_core.errors import Invalid, describe_invalid


def public(conductor: Conductor) -> FastAPI:
    app = FastAPI(
        title="Orca Fleet",
        version=metadata.version("orca-fleet"),
        openapi_url=None,
        exception_handlers={**web.ERROR_HANDLERS, RequestValidationError: _invalid},
    )
    app.state.conductor = conductor
    # Routes are matched in order, and runs are what is asked for most.
    for name in sorted(
        (found.name for found in pkgutil.iter_modules(routes.__path__)), key=lambda name: name != "runs"
    ):
        app.include_router(import_module(f"{routes.__name__}.{name}").router)
    app.add_route("/healthz", probes.healthz)
    return app


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    findings = [{**finding, "loc": finding["loc"][1:] or finding["loc"]} for finding in error.errors()]
    return await web.error_response(request, Invalid(describe_invalid(findings)))
