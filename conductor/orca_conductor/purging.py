"""Deleting all that a tenant has stored."""

from orca_conductor.conductor import Conductor
from orca_core.store import sessions, tenants
from orca_core.store.audit import Actor


async def purge(conductor: Conductor, actor: Actor) -> None:
    """Safe to repeat after a failure. Keys and profiles go first, so that nothing new starts meanwhile."""
    store, tenant = conductor.store, actor.tenant
    tables = await store.read(tenants.tables)
    gates = [table for table in tables if table.name.endswith("keys") or table.name == "profiles"]
    for stage in (gates, tables):
        for table in stage:
            while await store.write(tenants.purge_some, table, tenant):
                pass
        conductor.auth.refresh()
        for session_id in await store.read(sessions.resident_ids, tenant):
            await conductor.sessions.end(tenant, session_id)
    await store.write(tenants.adopt, actor, "tenant.purge")
    conductor.auth.refresh()
