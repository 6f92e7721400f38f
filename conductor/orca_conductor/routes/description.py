"""The description and its viewer. They hold no tenant's data, and a browser's address bar sends no key."""

import asyncio
from functools import cache
from importlib.resources import files

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse

from orca_conductor import description
from orca_core.errors import NotFound

router = APIRouter(prefix="/api", include_in_schema=False)
_ASSETS = ("swagger-ui-bundle.js", "swagger-ui.css", "favicon-32x32.png")
_as_yaml = cache(description.as_yaml)
_describing = asyncio.Lock()


@router.get("/openapi.yaml")
async def get_description(request: Request) -> Response:
    async with _describing:
        return Response(await asyncio.to_thread(_as_yaml, request.app), media_type="application/yaml")


@router.get("/docs")
async def get_viewer() -> Response:
    script, style, icon = (f"docs/{name}" for name in _ASSETS)
    return get_swagger_ui_html(
        openapi_url="openapi.yaml",
        title="Orca Fleet API",
        swagger_js_url=script,
        swagger_css_url=style,
        swagger_favicon_url=icon,
        swagger_ui_parameters={"validatorUrl": None},
    )


@router.get("/docs/{asset}")
async def get_viewer_asset(asset: str) -> Response:
    if asset not in _ASSETS:
        raise NotFound(f"the viewer has no file {asset!r}")
    return FileResponse(str(files("fastapi_swagger.resources") / asset))
