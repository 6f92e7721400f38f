from typing import Any

from fastapi import Request, Response

from orca_conductor.routing import JSON_RPC, JSON_RPC_ANSWER, Anyone, Hub, api_router, refusals, with_json
from orca_core import lazy
from orca_core.store import profiles
lazy from orca_conductor.doors.a2a import serve
lazy from orca_conductor.doors.a2a_objects import card

router = api_router("A2A", prefix="/a2a/{name}")
_DOOR = "orca_conductor.doors.a2a"


def _endpoint(request: Request, name: str) -> str:
    """As this caller reaches it. Only that caller is misled by its own forwarding headers."""
    scheme, host = (
        request.headers.get(f"x-forwarded-{part}", "").partition(",")[0].strip() for part in ("proto", "host")
    )
    return f"{scheme or request.url.scheme}://{host or request.url.netloc}/a2a/{name}"


@router.get("/.well-known/agent-card.json")
async def get_agent_card(name: str, hub: Hub, caller: Anyone, request: Request, response: Response) -> dict[str, Any]:
    profile = await hub.store.peek(profiles.get, caller.tenant, name)
    await lazy.load(_DOOR)
    response.headers["Cache-Control"] = "no-store"
    return card(profile, _endpoint(request, name))


@router.post("", response_class=Response, responses={200: JSON_RPC_ANSWER, **refusals(429)}, openapi_extra=JSON_RPC)
async def call_a2a(name: str, hub: Hub, caller: Anyone, request: Request) -> Response:
    """A2A 1.0 and 0.3 over JSON-RPC. A task is a run, and a context is a session."""
    await hub.store.peek(profiles.get, caller.tenant, name)
    await lazy.load(_DOOR)
    return await serve(hub, await with_json(request), name)
