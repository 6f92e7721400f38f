"""Who may call a published agent, from which origin, and how little a refusal tells them."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from orca_conductor.conductor import Conductor
from orca_conductor.doors.chat import NO_ANSWER, ChatError, Refusal
from orca_conductor.routing import GuardedRoute, Malformed
from orca_core import web
from orca_core.errors import Forbidden, Overloaded, TooLarge
from orca_core.publishing import Published
from orca_core.store import chat_keys, publications

RUN_HEADER, CONVERSATION_HEADER = "X-Public-Run-Id", "X-Conversation-Id"
_PREFLIGHT_SECONDS = 600


class ChatRoute(GuardedRoute):
    error_model = ChatError
    security_scheme = "chatKey"
    failure_statuses = (502,)

    async def admit(self, request: Request) -> None:
        hub: Conductor = request.app.state.conductor
        tenant = request.path_params["tenant"]
        agent = request.state.agent = await hub.store.peek(publications.by_slug, tenant, request.path_params["agent"])
        if request.method != "OPTIONS":
            key = await hub.store.peek(chat_keys.live_by_hash, hub.auth.digest(web.bearer(request)))
            if key is None:
                raise Refusal(401, "unauthorized", "send a chat key that is valid as `Authorization: Bearer KEY`")
            if agent is None or key.tenant_id != tenant or not agent.enabled:
                raise Refusal(404, "not_found", "no agent is served at this address")
            if key.published_id != agent.id:
                raise Refusal(403, "forbidden", "this key opens another agent")
            await hub.auth.open_tenant(tenant)
        if ("origin" in request.headers or request.method == "OPTIONS") and not _origin_is_allowed(request):
            raise Refusal(403, "forbidden", "this origin is not among the agent's allowedOrigins")

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def with_cors(request: Request) -> Response:
            try:
                return _shared(request, await handler(request))
            except Refusal as refusal:
                return await self.refuse(request, refusal)

        return with_cors

    async def refuse(self, request: Request, error: Exception) -> Response:
        refusal = _concealed(error)
        headers = {"Retry-After": str(refusal.retry_after)} if refusal.retry_after else {}
        if isinstance(error, HTTPException):
            headers |= error.headers or {}
        return _shared(request, web.json_response(refusal.body.model_dump(exclude_none=True), refusal.status, headers))


def _concealed(error: Exception) -> Refusal:
    """Other errors name runners, sessions and settings."""
    match error:
        case Refusal():
            return error
        case Malformed() | TooLarge():
            return Refusal(error.status, "invalid_request", str(error))
        case HTTPException():
            return Refusal(error.status_code, "invalid_request", error.detail)
        case ClientDisconnect():
            return Refusal(400, "invalid_request", "the request was cut short")
        case Forbidden():
            return Refusal(403, "forbidden", "the agent is not available")
        case Overloaded():
            return Refusal(429, "rate_limited", "the agent is busy: try again later", retry_after=error.retry_after)
    return Refusal(502, "upstream", NO_ANSWER)


def _origin_is_allowed(request: Request) -> bool:
    agent: Published | None = getattr(request.state, "agent", None)
    origin = request.headers.get("origin")
    return bool(agent and origin and any(one.lower() in ("*", origin.lower()) for one in agent.allowed_origins))


def _shared(request: Request, response: Response) -> Response:
    """Errors get the headers too, or a page could not read them."""
    response.headers.update({"Vary": "Origin", "Cache-Control": "no-store"})
    if _origin_is_allowed(request):
        response.headers["Access-Control-Allow-Origin"] = request.headers["origin"]
        response.headers["Access-Control-Expose-Headers"] = f"{RUN_HEADER}, {CONVERSATION_HEADER}, Retry-After"
    return response


def preflight(request: Request) -> Response:
    headers = {
        "Access-Control-Allow-Methods": "GET, POST",
        "Access-Control-Allow-Headers": request.headers.get("access-control-request-headers", "authorization"),
        "Access-Control-Max-Age": str(_PREFLIGHT_SECONDS),
    }
    return Response(status_code=204, headers=headers)


async def _agent(tenant: str, agent: str, request: Request) -> Published:
    published: Published = request.state.agent
    return published


Agent = Annotated[Published, Depends(_agent)]
