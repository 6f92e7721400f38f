from typing import Annotated

from fastapi import Query, Response

from orca_conductor.routing import Anyone, Hub, Paging, TenantAdmin, api_router, counted, refusals
from orca_core.store import sessions
from orca_core.wire import Name, Session, Strict, Wire

router = api_router("sessions")


class SessionRequest(Strict):
    profile: Name


class SessionCreated(Wire):
    session_id: str
    profile: str


class SessionsEnded(Wire):
    ended: int


@router.get("/sessions")
async def list_sessions(
    hub: Hub,
    caller: Anyone,
    page: Paging,
    response: Response,
    profile: str | None = None,
    q: Annotated[
        str | None, Query(max_length=200, description="Text in the id, the profile or the last prompt")
    ] = None,
) -> list[Session]:
    """Most recently used first."""
    return counted(response, await hub.store.read(sessions.listing, caller.tenant, profile, q, page))


@router.post("/sessions", status_code=201, responses=refusals(429))
async def create_session(body: SessionRequest, hub: Hub, caller: Anyone) -> SessionCreated:
    return SessionCreated(session_id=await hub.sessions.create(caller.tenant, body.profile), profile=body.profile)


@router.get("/sessions/{session_id}")
async def get_session(session_id: str, hub: Hub, caller: Anyone) -> Session:
    return sessions.public(await hub.store.peek(sessions.find, caller.tenant, session_id))


@router.delete("/sessions/{session_id}", status_code=204)
async def end_session(session_id: str, hub: Hub, caller: Anyone) -> None:
    """Cancels its run, removes its sandbox and deletes its conversation and workspace. Its runs stay."""
    await hub.sessions.end(caller.tenant, session_id)


@router.delete("/profiles/{name}/sessions")
async def end_profile_sessions(name: str, hub: Hub, caller: TenantAdmin) -> SessionsEnded:
    """Sessions keep the profile that they began with. This makes an edit or a deletion bind everyone now."""
    return SessionsEnded(ended=await hub.sessions.end_all(caller.tenant, name))
