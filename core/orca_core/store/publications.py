"""Published profiles. A publication is made over REST, or follows its profile's `publish`."""

import math
import time
from collections.abc import Mapping
from typing import Literal

import sqlalchemy as sa
from sqlalchemy import Connection

from orca_core import ids
from orca_core.codec import Json, timestamp
from orca_core.errors import Conflict, NotFound
from orca_core.publishing import Published, PublishSettings
from orca_core.store import audit, members, sql
from orca_core.store.audit import Actor
from orca_core.store.chat_schema import chat_keys, conversations, publications
from orca_core.store.sql import Row

Source = Literal["api", "profile"]
Key = tuple[str, str]

_WINDOW_SECONDS = 60
_SERVED = publications.select().where(publications.c.slug.is_not(None))


def get(connection: Connection, tenant: str, profile: str) -> Published:
    row = connection.execute(_SERVED.filter_by(tenant=tenant, profile=profile)).first()
    if row is None:
        raise NotFound(f"profile {profile!r} is not published: POST /api/profiles/{profile}/publish does that")
    return _public(row)


def exists(connection: Connection, tenant: str, profile: str) -> bool:
    return connection.execute(publications.select().filter_by(tenant=tenant, profile=profile)).first() is not None


def by_slug(connection: Connection, tenant: str, slug: str) -> Published | None:
    row = connection.execute(_SERVED.filter_by(tenant=tenant, slug=slug)).first()
    return _public(row) if row else None


def listing(connection: Connection, tenant: str, page: sql.Page) -> tuple[list[Published], int]:
    rows, total = sql.paged(connection, _SERVED.filter_by(tenant=tenant).order_by(publications.c.slug), page)
    return [_public(row) for row in rows], total


def create(connection: Connection, actor: Actor, profile: str, settings: PublishSettings) -> Published:
    """The caller holds the profile's lock."""
    if _locked(connection, actor.tenant, profile):
        raise Conflict(f"profile {profile!r} is already published: PATCH /api/profiles/{profile}/published changes it")
    _put(connection, actor, profile, settings, "api")
    return get(connection, actor.tenant, profile)


def patch(connection: Connection, actor: Actor, profile: str, changes: Json) -> Published:
    """A null takes a setting back to its default."""
    merged = _editable(connection, actor.tenant, profile).settings | changes
    settings = PublishSettings.model_validate({name: value for name, value in merged.items() if value is not None})
    _put(connection, actor, profile, settings, "api")
    members.invite_again(connection)
    return get(connection, actor.tenant, profile)


def delete(connection: Connection, actor: Actor, profile: str) -> None:
    _editable(connection, actor.tenant, profile)
    withdraw(connection, actor, profile)
    members.invite_again(connection)


def follow(connection: Connection, actor: Actor, profile: str, settings: PublishSettings | None) -> None:
    """Applies a profile's `publish`. It takes over a publication made over REST, and its absence spares one."""
    old = _locked(connection, actor.tenant, profile)
    if settings and not _matches(old, settings):
        _put(connection, actor, profile, settings, "profile")
    elif not settings and old and old.source == "profile":
        withdraw(connection, actor, profile)
    else:
        return
    if old:
        # An AgentProfile may have been waiting for the old slug.
        members.invite_again(connection)


def declare(connection: Connection, wanted: Mapping[Key, PublishSettings | None]) -> None:
    """`follow` for all resource profiles at once, so that they can trade slugs. A taken slug is not an error."""
    stored = {(row.tenant, row.profile): row for row in connection.execute(publications.select())}
    changed = {}
    for (tenant, profile), settings in wanted.items():
        old, operator = stored.get((tenant, profile)), Actor(tenant=tenant, name="operator")
        if settings and not _matches(old, settings):
            changed[tenant, profile] = settings
            if not (old and old.source == "profile" and old.settings == settings.to_wire()):
                _store(connection, operator, profile, settings, "profile")
        elif not settings and old and old.source == "profile":
            withdraw(connection, operator, profile)
    for (tenant, profile), settings in changed.items():
        _claim(connection, tenant, profile, settings.slug_for(profile))


def without_slug(connection: Connection) -> dict[Key, str]:
    """Why each publication that is not served is not."""
    rows = connection.execute(publications.select().where(publications.c.slug.is_(None))).all()
    return {
        (row.tenant, row.profile): _taken(connection, row.tenant, row.profile, PublishSettings(**row.settings))
        for row in rows
    }


def withdraw(connection: Connection, actor: Actor, profile: str) -> None:
    """Its keys go at once. Its conversations are left for the sweep, which has their sessions to end."""
    gone = publications.delete().filter_by(tenant=actor.tenant, profile=profile).returning(publications.c.id)
    if published_id := connection.scalar(gone):
        connection.execute(chat_keys.delete().filter_by(published_id=published_id))
        connection.execute(conversations.update().filter_by(published_id=published_id).values(published_id=None))
        audit.record(connection, actor, "publication.delete", profile)


def count_message(connection: Connection, agent: Published) -> int:
    """0 if the message is within the rate limit, else the seconds until one will be. A window opens with a message."""
    columns, mine = publications.c, publications.update().filter_by(id=agent.id)
    over = mine.where(columns.window_start <= sql.Now() - _WINDOW_SECONDS)
    connection.execute(over.values(window_start=sql.Now(), window_messages=0))
    with_room = mine.where(columns.window_messages < agent.rate_limit_rpm)
    if connection.execute(with_room.values(window_messages=columns.window_messages + 1)).rowcount:
        return 0
    age = connection.scalar(sa.select(sql.Now() - columns.window_start).where(columns.id == agent.id))
    return max(1, math.ceil(_WINDOW_SECONDS - (age or 0)))


def _locked(connection: Connection, tenant: str, profile: str) -> Row | None:
    return connection.execute(publications.select().filter_by(tenant=tenant, profile=profile).with_for_update()).first()


def _editable(connection: Connection, tenant: str, profile: str) -> Row:
    row = _locked(connection, tenant, profile)
    if row is None:
        raise NotFound(f"profile {profile!r} is not published")
    if row.source == "profile":
        raise Conflict(f"profile {profile!r} is published by its own `publish` field: change that instead")
    return row


def _matches(row: Row | None, settings: PublishSettings) -> bool:
    return bool(row and row.slug and row.source == "profile" and row.settings == settings.to_wire())


def _put(connection: Connection, actor: Actor, profile: str, settings: PublishSettings, source: Source) -> None:
    _store(connection, actor, profile, settings, source)
    if not _claim(connection, actor.tenant, profile, settings.slug_for(profile)):
        raise Conflict(_taken(connection, actor.tenant, profile, settings))


def _store(connection: Connection, actor: Actor, profile: str, settings: PublishSettings, source: Source) -> None:
    """A slug that the settings no longer ask for is given up. `_claim` takes the new one."""
    now, named = time.time(), {"tenant": actor.tenant, "profile": profile}
    values = {"settings": settings, "source": source, "ttl_days": settings.conversation_ttl_days, "updated_at": now}
    kept = sa.case((publications.c.slug == settings.slug_for(profile), publications.c.slug))
    existed = connection.execute(publications.update().filter_by(**named).values(slug=kept, **values)).rowcount
    if not existed:
        fresh = {"id": ids.new_id("pub"), "created_at": now, "window_start": 0, "window_messages": 0}
        connection.execute(publications.insert(), named | values | fresh)
    audit.record(connection, actor, "publication.update" if existed else "publication.create", profile)


def _claim(connection: Connection, tenant: str, profile: str, slug: str) -> bool:
    try:
        with connection.begin_nested():
            connection.execute(publications.update().filter_by(tenant=tenant, profile=profile).values(slug=slug))
    except sa.exc.IntegrityError:
        return False
    return True


def _taken(connection: Connection, tenant: str, profile: str, settings: PublishSettings) -> str:
    slug = settings.slug_for(profile)
    holder = by_slug(connection, tenant, slug)
    by = f"profile {holder.profile_name!r}" if holder else "another profile"
    return f"profile {profile!r} cannot be published: the slug {slug!r} is taken by {by}, so give one another slug"


def _public(row: Row) -> Published:
    identity = {"id": row.id, "tenantId": row.tenant, "profileName": row.profile, "slug": row.slug}
    times = {"createdAt": timestamp(row.created_at), "updatedAt": timestamp(row.updated_at)}
    return Published.model_validate(row.settings | identity | times)
