"""The dashboard's page and files. They hold no data, so they need no key."""

import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from orca_core.errors import NotFound

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).parent.parent / "dashboard"
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    *(f"{directive} 'none'" for directive in ("base-uri", "form-action", "frame-ancestors", "trusted-types")),
    # With no Trusted Types policy allowed, the browser itself refuses to parse any string as markup.
    "require-trusted-types-for 'script'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


class _File(NamedTuple):
    body: bytes
    media_type: str
    etag: str


@cache
def _files() -> dict[str, _File]:
    """A request's path is only ever a key of this, and never reaches the file system."""
    bodies = {path: path.read_bytes() for path in _FOLDER.rglob("*") if path.suffix in _MEDIA_TYPES}
    return {
        path.relative_to(_FOLDER).as_posix(): _File(
            body, _MEDIA_TYPES[path.suffix], f'"{hashlib.sha256(body).hexdigest()[:16]}"'
        )
        for path, body in bodies.items()
    }


@router.api_route("/", methods=["GET", "HEAD"])
async def get_page(request: Request) -> Response:
    return await get_file("index.html", request)


@router.api_route("/ui/{name:path}", methods=["GET", "HEAD"])
async def get_file(name: str, request: Request) -> Response:
    file = _files().get(name)
    if file is None:
        raise NotFound("the dashboard has no such file")
    headers = _HEADERS | {"ETag": file.etag}
    if file.etag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(file.body, headers=headers, media_type=file.media_type)
