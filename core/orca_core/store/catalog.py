"""Each tenant's catalog of external MCP servers."""

import sqlalchemy as sa
from sqlalchemy import Connection

from orca_core.catalog import CatalogEntry
from orca_core.errors import Conflict, NotFound
from orca_core.store import audit, sql
from orca_core.store.audit import Actor
from orca_core.store.schema import key, metadata, required

servers = sa.Table("mcp_servers", metadata, key("tenant"), key("name"), required("entry", sql.Document))


def get(connection: Connection, tenant: str, name: str) -> CatalogEntry:
    entry = connection.scalar(sa.select(servers.c.entry).filter_by(tenant=tenant, name=name))
    if entry is None:
        raise _unknown(name)
    return CatalogEntry.model_validate(entry)


def listing(connection: Connection, tenant: str, page: sql.Page) -> tuple[list[CatalogEntry], int]:
    rows, total = sql.paged(connection, servers.select().filter_by(tenant=tenant).order_by(servers.c.name), page)
    return [CatalogEntry.model_validate(row.entry) for row in rows], total


def create(connection: Connection, actor: Actor, entry: CatalogEntry) -> None:
    if not sql.insert_new(connection, servers, tenant=actor.tenant, name=entry.name, entry=entry):
        raise Conflict(f"MCP server {entry.name!r} already exists")
    audit.record(connection, actor, "mcp-server.create", entry.name)


def replace(connection: Connection, actor: Actor, entry: CatalogEntry) -> None:
    named = servers.update().filter_by(tenant=actor.tenant, name=entry.name)
    if not connection.execute(named.values(entry=entry)).rowcount:
        raise _unknown(entry.name)
    audit.record(connection, actor, "mcp-server.update", entry.name)


def delete(connection: Connection, actor: Actor, name: str) -> None:
    if not connection.execute(servers.delete().filter_by(tenant=actor.tenant, name=name)).rowcount:
        raise _unknown(name)
    audit.record(connection, actor, "mcp-server.delete", name)


def _unknown(name: str) -> NotFound:
    return NotFound(f"no MCP server {name!r} in the catalog: add it with POST /api/mcp-servers")
