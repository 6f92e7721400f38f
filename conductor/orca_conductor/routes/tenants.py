from typing import Annotated

from fastapi import Path, Response

from orca_conductor import purging
from orca_conductor.routing import FleetAdmin, Hub, Paging, TenantAdmin, api_router, counted
from orca_core.store import audit, tenants
from orca_core.store.audit import Actor, AuditEntry
from orca_core.store.tenants import Tenant
from orca_core.wire import TENANT_PATTERN, TenantLimits

router = api_router("tenants")
TenantName = Annotated[str, Path(pattern=TENANT_PATTERN)]


@router.get("/audit")
async def list_audit_entries(hub: Hub, caller: TenantAdmin, page: Paging, response: Response) -> list[AuditEntry]:
    """Newest first."""
    return counted(response, await hub.store.read(audit.listing, caller.tenant, page))


@router.get("/tenants")
async def list_tenants(hub: Hub, _caller: FleetAdmin, page: Paging, response: Response) -> list[Tenant]:
    return counted(response, await hub.store.read(tenants.listing, page))


@router.put("/tenants/{tenant}/limits")
async def set_tenant_limits(tenant: TenantName, limits: TenantLimits, hub: Hub, caller: FleetAdmin) -> TenantLimits:
    """They bind runs that start from now on."""
    await hub.store.write(tenants.set_limits, Actor(tenant=tenant, name=caller.name), limits)
    hub.auth.refresh()
    return limits


@router.post("/tenants/{tenant}/adopt", status_code=204)
async def adopt_tenant(tenant: TenantName, hub: Hub, caller: FleetAdmin) -> None:
    """Lets a namespace that was deleted and made again have the earlier one's data and keys."""
    await hub.store.write(tenants.adopt, Actor(tenant=tenant, name=caller.name))
    hub.auth.refresh()


@router.delete("/tenants/{tenant}", status_code=204)
async def purge_tenant(tenant: TenantName, hub: Hub, caller: FleetAdmin) -> None:
    """Ends the tenant's sessions and deletes all that it has stored. It keeps its limits."""
    await purging.purge(hub, Actor(tenant=tenant, name=caller.name))
