"""Tenants: their limits, the namespace that each belongs to, and purging one."""

import time
from collections.abc import Iterable

import sqlalchemy as sa
from sqlalchemy import Connection

from orca_core.fleet import DeclaredTenant
from orca_core.store import audit, members, sql
from orca_core.store.audit import Actor
from orca_core.store.schema import tenants
from orca_core.wire import TenantLimits, Wire

_PURGE_ROWS = 5000


class Tenant(Wire):
    id: str
    limits: TenantLimits | None = None
    held: bool = False
    """Its namespace was deleted and made again. Nothing runs until an admin adopts or purges the tenant."""


def ensure(connection: Connection, tenant: str) -> bool:
    """True if it is new."""
    return sql.insert_new(connection, tenants, tenant=tenant, created_at=time.time())


def get(connection: Connection, tenant: str) -> Tenant:
    row = connection.execute(tenants.select().filter_by(tenant=tenant)).first()
    return _public(row) if row else Tenant(id=tenant)


def listing(connection: Connection, page: sql.Page) -> tuple[list[Tenant], int]:
    rows, total = sql.paged(connection, tenants.select().order_by(tenants.c.tenant), page)
    return [_public(row) for row in rows], total


def lock(connection: Connection, tenant: str) -> None:
    """Serialises the transactions that count something of the tenant's against a limit."""
    connection.execute(sa.select(tenants.c.tenant).filter_by(tenant=tenant).with_for_update())


def set_limits(connection: Connection, actor: Actor, limits: TenantLimits) -> None:
    ensure(connection, actor.tenant)
    connection.execute(tenants.update().filter_by(tenant=actor.tenant).values(limits=limits.to_wire() or None))
    audit.record(connection, actor, "tenant.limits", actor.tenant)


def declare(connection: Connection, namespaces: Iterable[DeclaredTenant]) -> None:
    known = {row.tenant: row for row in connection.execute(tenants.select())}
    for namespace in namespaces:
        row = known.get(namespace.name)
        if row is None:
            ensure(connection, namespace.name)
        elif namespace.uid in (row.namespace_uid, row.claimant_uid):
            continue
        column = "claimant_uid" if row and row.namespace_uid else "namespace_uid"
        connection.execute(tenants.update().filter_by(tenant=namespace.name).values({column: namespace.uid}))


def held(connection: Connection) -> set[str]:
    return set(connection.scalars(sa.select(tenants.c.tenant).where(tenants.c.claimant_uid.is_not(None))))


def adopt(connection: Connection, actor: Actor, action: str = "tenant.adopt") -> None:
    """Gives the tenant to the namespace that now has its name."""
    claimed = tenants.update().where(tenants.c.tenant == actor.tenant, tenants.c.claimant_uid.is_not(None))
    connection.execute(claimed.values(namespace_uid=tenants.c.claimant_uid, claimant_uid=None))
    members.invite_again(connection)
    audit.record(connection, actor, action, actor.tenant)


def tables(connection: Connection) -> list[sa.Table]:
    """Every table of tenants' data, as the database has them: a newer release's tables count too."""
    found = sa.MetaData()
    found.reflect(connection, resolve_fks=False)
    inspected = (table for table in found.tables.values() if "tenant" in table.c and table.primary_key)
    return [table for table in inspected if table.name != tenants.name]


def purge_some(connection: Connection, table: sa.Table, tenant: str) -> int:
    """Deletes a batch of the tenant's rows, small enough that other writers barely wait, and says how many."""
    some = sa.select(*table.primary_key).where(table.c.tenant == tenant).limit(_PURGE_ROWS)
    return connection.execute(table.delete().where(sa.tuple_(*table.primary_key).in_(some))).rowcount


def _public(row: sql.Row) -> Tenant:
    return Tenant(id=row.tenant, limits=row.limits, held=row.claimant_uid is not None)
