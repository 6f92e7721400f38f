"""Links that sign a browser in once. A row holds its maker's key, sealed under a code that is never stored."""

import sqlalchemy as sa
from sqlalchemy import Connection

from orca_core.errors import Overloaded
from orca_core.store import audit, sql
from orca_core.store.audit import Actor
from orca_core.store.schema import key, metadata, required
from orca_core.store.sql import Row

LIFETIME_MINUTES = 10
_UNUSED_PER_KEY = 100

links = sa.Table(
    "sign_in_links",
    metadata,
    key("hash"),
    required("tenant"),
    required("created_by"),
    required("sealed_key", sa.LargeBinary),
    required("expires_at", sa.Double),
)


def create(connection: Connection, actor: Actor, digest: str, sealed_key: bytes) -> None:
    connection.execute(links.delete().where(links.c.expires_at < sql.Now()))
    maker = {"tenant": actor.tenant, "created_by": actor.name}
    if sql.count(connection, links.select().filter_by(**maker)) >= _UNUSED_PER_KEY:
        raise Overloaded(
            f"this key has {_UNUSED_PER_KEY} unused sign-in links: each expires after {LIFETIME_MINUTES} minutes"
        )
    expiry = sql.Now() + LIFETIME_MINUTES * 60
    connection.execute(links.insert().values(hash=digest, sealed_key=sealed_key, expires_at=expiry, **maker))


def take(connection: Connection, digest: str) -> Row | None:
    """Deleting is what redeems a link, so of two callers at once only one gets the row."""
    usable = links.delete().where(links.c.hash == digest, links.c.expires_at >= sql.Now())
    if link := connection.execute(usable.returning(links)).first():
        audit.record(connection, Actor(tenant=link.tenant, name=link.created_by), "link.redeem", "dashboard")
    return link
