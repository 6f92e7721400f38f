"""Tenants' API keys. Only a keyed hash of each is stored."""

import time

from sqlalchemy import Connection

from orca_core import ids
from orca_core.codec import timestamp
from orca_core.errors import NotFound
from orca_core.store import audit, sql, tenants
from orca_core.store.audit import Actor
from orca_core.store.schema import api_keys
from orca_core.store.sql import Row
from orca_core.wire import Role, Wire


class ApiKey(Wire):
    id: str
    tenant_id: str
    name: str
    role: Role
    created_by: str
    created_at: str
    expires_at: str | None = None
    revoked_at: str | None = None
    token: str | None = None
    """Only in the answer that creates the key."""


def create(
    connection: Connection, actor: Actor, digest: str, name: str, role: Role, expires_at: float | None
) -> ApiKey:
    values = {"id": ids.new_id("key"), "hash": digest, "name": name, "role": role, "expires_at": expires_at}
    values |= {"tenant": actor.tenant, "created_by": actor.name, "created_at": time.time()}
    tenants.ensure(connection, actor.tenant)
    key = _public(connection.execute(api_keys.insert().returning(api_keys), values).one())
    audit.record(connection, actor, "key.create", key.id)
    return key


def by_hash(connection: Connection, digest: str) -> Row | None:
    return connection.execute(api_keys.select().filter_by(hash=digest)).first()


def get(connection: Connection, tenant: str, key_id: str) -> ApiKey:
    row = connection.execute(api_keys.select().filter_by(tenant=tenant, id=key_id)).first()
    if row is None:
        raise NotFound(f"no API key {key_id!r}")
    return _public(row)


def listing(connection: Connection, tenant: str, page: sql.Page) -> tuple[list[ApiKey], int]:
    query = api_keys.select().filter_by(tenant=tenant).order_by(api_keys.c.created_at.desc())
    rows, total = sql.paged(connection, query, page)
    return [_public(row) for row in rows], total


def revoke(connection: Connection, actor: Actor, key_id: str) -> None:
    live = api_keys.update().filter_by(tenant=actor.tenant, id=key_id, revoked_at=None)
    if connection.execute(live.values(revoked_at=time.time())).rowcount:
        audit.record(connection, actor, "key.revoke", key_id)


def _public(row: Row) -> ApiKey:
    times = {name: timestamp(at) for name in ("created_at", "expires_at", "revoked_at") if (at := getattr(row, name))}
    return ApiKey(id=row.id, tenant_id=row.tenant, name=row.name, role=row.role, created_by=row.created_by, **times)
