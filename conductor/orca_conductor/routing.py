"""What every route of the public API shares: authentication, roles, JSON bodies and paging."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.routing import APIRoute

from orca_conductor.auth import Caller
from orca_conductor.conductor import Conductor
from orca_core import web
from orca_core.codec import loads
from orca_core.errors import Forbidden
from orca_core.limits import PAGE_SIZE, REQUEST_BYTES
from orca_core.store.sql import Page

T = TypeVar("T")


class _JsonRequest(Request):
    """Its body is bounded, and is JSON whatever its content type says."""

    def __init__(self, request: Request) -> None:
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        super().__init__(
            {**request.scope, "headers": [*headers, (b"content-type", b"application/json")]}, request.receive
        )

    async def load(self) -> None:
        self._bytes = (await web.read_body(self, REQUEST_BYTES)).removeprefix(b"\xef\xbb\xbf")
        self._value = loads(self._bytes) if self._bytes else None

    async def body(self) -> bytes:
        return self._bytes

    async def json(self) -> Any:
        return self._value


class KeyedRoute(APIRoute):
    """No handler runs, and no body is read, for a caller without a key. A viewer's key only reads."""

    def __init__(self, *args: Any, **options: Any) -> None:
        options["response_model_exclude_none"] = True
        super().__init__(*args, **options)

    async def admit(self, request: Request) -> None:
        conductor: Conductor = request.app.state.conductor
        caller = await conductor.auth.caller(web.bearer(request), request.headers.get("x-tenant-id"))
        if request.method not in ("GET", "HEAD"):
            caller.require("member")
        request.state.caller = caller

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def admitted(request: Request) -> Response:
            await self.admit(request)
            if self.body_field:
                request = _JsonRequest(request)
                await request.load()
            return await handler(request)

        return admitted


def api_router(tag: str, prefix: str = "/api") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=KeyedRoute)


async def _conductor(request: Request) -> Conductor:
    conductor: Conductor = request.app.state.conductor
    return conductor


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


async def _tenant_admin(request: Request) -> Caller:
    caller = await _caller(request)
    caller.require("admin")
    return caller


async def _fleet_admin(request: Request) -> Caller:
    caller = await _caller(request)
    if not caller.is_admin_key:
        raise Forbidden("this needs the admin key")
    return caller


async def _page(
    limit: Annotated[int, Query(ge=1, description=f"At most {PAGE_SIZE} are returned")] = 50,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> Page:
    return Page(min(limit, PAGE_SIZE), offset)


Hub = Annotated[Conductor, Depends(_conductor)]
Anyone = Annotated[Caller, Depends(_caller)]
TenantAdmin = Annotated[Caller, Depends(_tenant_admin)]
FleetAdmin = Annotated[Caller, Depends(_fleet_admin)]
Paging = Annotated[Page, Depends(_page)]


def counted(response: Response, listing: tuple[Sequence[T], int]) -> list[T]:
    response.headers["X-Total-Count"] = str(listing[1])
    return list(listing[0])
