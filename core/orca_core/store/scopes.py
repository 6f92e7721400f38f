"""Ending a public conversation's scope."""

from sqlalchemy import Connection

from orca_core.store import quota
from orca_core.store.files import files
from orca_core.store.memories import memories


def forget(connection: Connection, tenant: str, scope: str) -> None:
    """Deletes the scope's files and memories."""
    assert scope, "the tenant's own data is no scope"
    space = quota.Space(tenant, scope)
    quota.lock(connection, space)
    for table in (files, memories):
        connection.execute(table.delete().filter_by(tenant=tenant, scope=scope))
    quota.close(connection, space)
