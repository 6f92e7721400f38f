"""What a tenant's files, memories and skills take up, counted in the transaction that changes them."""

from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from orca_core.errors import TooLarge
from orca_core.limits import KIB, MIB, mebibytes
from orca_core.store import sql
from orca_core.store.schema import key, metadata, required
from orca_core.tool_settings import StorageSettings

# Added to each item's size, so that the quota bounds their number too.
ITEM_BYTES = KIB
_TENANT_BYTES = StorageSettings().storage_quota_mb * MIB
_SCOPE_BYTES = 32 * MIB
_ALL_SCOPES = "*"

storage_use = sa.Table("storage_use", metadata, key("tenant"), key("scope"), required("bytes", sa.BigInteger))


class Space(NamedTuple):
    """The tenant's own data, or that of one of its public conversations."""

    tenant: str
    scope: str = ""

    @property
    def readable_scopes(self) -> list[str]:
        """Its own first."""
        return [self.scope, ""] if self.scope else [""]


def lock(connection: Connection, space: Space) -> None:
    """Serialises the space's writers. Call it before reading the sizes that `charge` is given."""
    charge(connection, space, 0)


def charge(connection: Connection, space: Space, growth: int) -> None:
    """Public conversations are counted apart, so that strangers cannot use up the tenant's own room."""
    remedy = "delete some, or raise ORCA_STORAGE_QUOTA_MB"
    accounts = [("", _TENANT_BYTES, "the tenant's", remedy)]
    if space.scope:
        accounts = [
            (_ALL_SCOPES, _TENANT_BYTES, "all public conversations'", remedy),
            (space.scope, _SCOPE_BYTES, "this conversation's", "delete some"),
        ]
    for scope, limit, whose, advice in accounts:
        insert = sql.insert(connection, storage_use).values(tenant=space.tenant, scope=scope, bytes=growth)
        add = insert.on_conflict_do_update(
            index_elements=storage_use.primary_key, set_={"bytes": storage_use.c.bytes + growth}
        )
        if connection.execute(add.returning(storage_use.c.bytes)).scalar_one() > limit and growth > 0:
            raise TooLarge(f"{whose} files and memories would pass the storage quota of {mebibytes(limit)}: {advice}")


def close(connection: Connection, space: Space) -> None:
    """Gives back all that a scope was charged."""
    used = connection.scalar(sa.select(storage_use.c.bytes).filter_by(**space._asdict()))
    charge(connection, space, -(used or 0))
    connection.execute(storage_use.delete().filter_by(**space._asdict()))
