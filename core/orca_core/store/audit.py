"""The audit log. An entry is written in the transaction of the change that it records."""

import time

from sqlalchemy import Connection

from orca_core import ids
from orca_core.codec import timestamp
from orca_core.store import sql
from orca_core.store.schema import audit
from orca_core.wire import Wire


class Actor(Wire):
    """Who is acting, and in which tenant."""

    tenant: str
    name: str


class AuditEntry(Wire):
    id: str
    at: str
    actor: str
    """A key's id, `admin` for the admin key, or `operator`."""
    action: str
    target: str


def record(connection: Connection, actor: Actor, action: str, target: str) -> None:
    entry = {"id": ids.new_id("aud"), "at": time.time(), "action": action, "target": target}
    connection.execute(audit.insert(), entry | {"tenant": actor.tenant, "actor": actor.name})


def listing(connection: Connection, tenant: str, page: sql.Page) -> tuple[list[AuditEntry], int]:
    rows, total = sql.paged(connection, audit.select().filter_by(tenant=tenant).order_by(audit.c.at.desc()), page)
    return [AuditEntry(**row._asdict() | {"at": timestamp(row.at)}) for row in rows], total
