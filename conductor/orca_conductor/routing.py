"""What every route of the public API shares: authentication, roles, JSON bodies and paging."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from orca_conductor.auth import Caller
from orca_conductor.conductor import Conductor
from orca_conductor.runs import RunHandle
from orca_core import web
from orca_core.codec import Json, loads
from orca_core.dispatch import RUN_ID_HEADER, SESSION_ID_HEADER, Submission
from orca_core.errors import Forbidden, Invalid
from orca_core.limits import PAGE_SIZE, REQUEST_BYTES
from orca_core.store.sql import Page
from orca_core.wire import SubTask

_KEY_CHARACTERS = 255
_OBJECT = {"application/json": {"schema": {"type": "object"}}}

# Pieces of the description, for routes that read these from the request themselves.
IDEMPOTENT: Json = {
    "parameters": [
        {
            "name": "Idempotency-Key",
            "in": "header",
            "description": "A repeat of the request with the same key gets the run that the first one started.",
            "schema": {"type": "string", "maxLength": _KEY_CHARACTERS},
        }
    ]
}
JSON_RPC: Json = {"requestBody": {"description": "A JSON-RPC 2.0 message", "required": True, "content": _OBJECT}}
JSON_RPC_ANSWER: Json = {"description": "A JSON-RPC result or error, or a stream", "content": _OBJECT | {web.SSE: {}}}


def refusals(*statuses: int) -> dict[int | str, Json]:
    """For a route's `responses`: the errors that its method, path and body do not already imply."""
    return {status: {} for status in statuses}


class Malformed(Invalid):
    """It speaks only of the request, so anyone may be told."""

    def __init__(self, message: str, findings: Sequence[Mapping[str, Any]] = ()) -> None:
        super().__init__(message)
        self.findings = findings


async def read_json(request: Request) -> tuple[bytes, Any]:
    """The body, and its value."""
    body = (await web.read_body(request, REQUEST_BYTES)).removeprefix(b"\xef\xbb\xbf")
    try:
        return body, loads(body) if body else None
    except Invalid as error:
        raise Malformed(str(error)) from None


class _JsonRequest(Request):
    """Its body is bounded, and is JSON whatever its content type says."""

    def __init__(self, request: Request) -> None:
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        super().__init__(
            {**request.scope, "headers": [*headers, (b"content-type", b"application/json")]}, request.receive
        )

    async def load(self) -> None:
        self._bytes, self._value = await read_json(self)

    async def body(self) -> bytes:
        return self._bytes

    async def json(self) -> Any:
        return self._value


async def with_json(request: Request) -> Request:
    loaded = _JsonRequest(request)
    await loaded.load()
    return loaded


class Error(BaseModel):
    error: str


class GuardedRoute(APIRoute, ABC):
    """No handler runs, and no body is read, for a caller who is not admitted. The description reads the attributes."""

    security_scheme = "apiKey"
    error_model: type[BaseModel] = Error
    failure_statuses: tuple[int, ...] = (500, 503)

    def __init__(self, *args: Any, **options: Any) -> None:
        options["response_model_exclude_none"] = True
        super().__init__(*args, **options)

    @abstractmethod
    async def admit(self, request: Request) -> None: ...

    async def refuse(self, request: Request, error: Exception) -> Response:
        """Any error of this route, in the shape that its clients expect."""
        return await web.error_response(request, error)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def admitted(request: Request) -> Response:
            await self.admit(request)
            return await handler(await with_json(request) if self.body_field else request)

        return admitted


async def admit_key(conductor: Conductor, request: Request) -> None:
    """A viewer's key only reads."""
    caller = await conductor.auth.caller(web.bearer(request), request.headers.get("x-tenant-id"))
    if request.method not in ("GET", "HEAD"):
        caller.require("member")
    request.state.caller = caller


class KeyedRoute(GuardedRoute):
    """It needs an API key."""

    async def admit(self, request: Request) -> None:
        await admit_key(request.app.state.conductor, request)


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
ROLE_NOTES: dict[object, str] = {_tenant_admin: "Needs the role `admin`.", _fleet_admin: "Needs the admin key."}


def counted[T](response: Response, listing: tuple[Sequence[T], int]) -> list[T]:
    response.headers["X-Total-Count"] = str(listing[1])
    return list(listing[0])


def submission(request: Request, task: SubTask) -> Submission:
    key = request.headers.get("idempotency-key") or None
    if key and len(key) > _KEY_CHARACTERS:
        raise Invalid(f"Idempotency-Key is longer than {_KEY_CHARACTERS} characters")
    tenant, traceparent = request.state.caller.tenant, request.headers.get("traceparent")
    return Submission(tenant=tenant, task=task, idempotency_key=key, traceparent=traceparent)


def run_headers(run: RunHandle) -> dict[str, str]:
    return {RUN_ID_HEADER: run.run_id, SESSION_ID_HEADER: run.session_id}
