from typing import Literal

from fastapi import Response

from orca_conductor.routing import Anyone, Hub, api_router
from orca_core import web
from orca_core.fleet import RunnerTopology
from orca_core.wire import Role, Wire

router = api_router("fleet")


class Identity(Wire):
    tenant_id: str
    auth_kind: Literal["api_key"] = "api_key"
    role: Role
    key_id: str | None = None


@router.get("/whoami")
async def whoami(caller: Anyone) -> Identity:
    return Identity(tenant_id=caller.tenant, role=caller.role, key_id=None if caller.is_admin_key else caller.name)


@router.get("/topology", response_model=list[RunnerTopology])
async def get_topology(hub: Hub, caller: Anyone) -> Response:
    """Null means not probed yet. Only the admin key sees addresses."""
    return web.json_response(hub.members.topology(with_urls=caller.is_admin_key))
