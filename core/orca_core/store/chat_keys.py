"""Chat keys, each of which opens one published agent. Only a keyed hash of each is stored."""

import time

from sqlalchemy import Connection

from orca_core import ids
from orca_core.codec import timestamp
from orca_core.errors import NotFound
from orca_core.store import audit, publications, sql
from orca_core.store.audit import Actor
from orca_core.store.chat_schema import chat_keys
from orca_core.store.sql import Row
from orca_core.wire import Wire


class ChatKey(Wire):
    id: str
    tenant_id: str
    published_id: str
    label: str
    created_at: str
    expires_at: str | None = None
    token: str | None = None
    """Only in the answer that creates the key."""


def create(
    connection: Connection, actor: Actor, profile: str, digest: str, label: str, expires_at: float | None
) -> ChatKey:
    agent = publications.get(connection, actor.tenant, profile)
    values = {"id": ids.new_id("ckey"), "hash": digest, "label": label, "expires_at": expires_at}
    values |= {"tenant": actor.tenant, "published_id": agent.id, "created_at": time.time()}
    key = _public(connection.execute(chat_keys.insert().returning(chat_keys), values).one())
    audit.record(connection, actor, "chat_key.create", f"{profile}/{key.id}")
    return key


def live_by_hash(connection: Connection, digest: str) -> ChatKey | None:
    row = connection.execute(chat_keys.select().filter_by(hash=digest)).first()
    return _public(row) if row and not (row.expires_at and row.expires_at < time.time()) else None


def listing(connection: Connection, tenant: str, profile: str, page: sql.Page) -> tuple[list[ChatKey], int]:
    query = chat_keys.select().filter_by(published_id=publications.get(connection, tenant, profile).id)
    rows, total = sql.paged(connection, query.order_by(chat_keys.c.created_at.desc()), page)
    return [_public(row) for row in rows], total


def delete(connection: Connection, actor: Actor, profile: str, key_id: str) -> None:
    agent = publications.get(connection, actor.tenant, profile)
    if not connection.execute(chat_keys.delete().filter_by(published_id=agent.id, id=key_id)).rowcount:
        raise NotFound(f"profile {profile!r} has no chat key {key_id!r}")
    audit.record(connection, actor, "chat_key.revoke", f"{profile}/{key_id}")


def _public(row: Row) -> ChatKey:
    return ChatKey(
        id=row.id,
        tenant_id=row.tenant,
        published_id=row.published_id,
        label=row.label,
        created_at=timestamp(row.created_at),
        expires_at=row.expires_at and timestamp(row.expires_at),
    )
