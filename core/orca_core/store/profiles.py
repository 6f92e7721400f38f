"""Stored profiles. Each came from a seed, from the REST API or from an AgentProfile resource."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

import sqlalchemy as sa
from sqlalchemy import Connection

from orca_core.errors import Conflict, NotFound
from orca_core.profiles import Profile
from orca_core.publishing import Published, PublishSettings
from orca_core.store import audit, members, publications, sql, tenants
from orca_core.store.audit import Actor
from orca_core.store.schema import profiles
from orca_core.store.statements import Statement, upsert

Source = Literal["seed", "api", "resource"]

_NAMED = sa.and_(profiles.c.tenant == sa.bindparam("owner"), profiles.c.name == sa.bindparam("profile"))
_GET = Statement(sa.select(sa.type_coerce(profiles.c.spec, sa.Text)).where(_NAMED))
_PUT = upsert(profiles, lambda new: {"spec": new.spec, "source": new.source})
# Each new session reads its profile. Nobody changes one in place, so they can share it.
_parsed = lru_cache(maxsize=32)(Profile.model_validate_json)


def get(connection: Connection, tenant: str, name: str) -> Profile:
    found = _GET.read(connection, {"owner": tenant, "profile": name})
    if not found:
        raise _unknown(name)
    return _parsed(found[0][0])


def listing(connection: Connection, tenant: str, page: sql.Page) -> tuple[list[Profile], int]:
    rows, total = sql.paged(connection, profiles.select().filter_by(tenant=tenant).order_by(profiles.c.name), page)
    return [Profile.model_validate(row.spec) for row in rows], total


def names(connection: Connection, tenant: str) -> list[str]:
    return list(connection.scalars(sa.select(profiles.c.name).filter_by(tenant=tenant).order_by(profiles.c.name)))


def create(connection: Connection, actor: Actor, profile: Profile, source: Source = "api") -> None:
    tenants.ensure(connection, actor.tenant)
    if not sql.insert_new(connection, profiles, tenant=actor.tenant, name=profile.name, spec=profile, source=source):
        raise Conflict(f"profile {profile.name!r} already exists")
    audit.record(connection, actor, "profile.create", profile.name)
    publications.follow(connection, actor, profile.name, profile.publish)


def replace(connection: Connection, actor: Actor, profile: Profile) -> None:
    editable(connection, actor.tenant, profile.name)
    _PUT.write(connection, [{"tenant": actor.tenant, "name": profile.name, "spec": profile, "source": "api"}])
    audit.record(connection, actor, "profile.update", profile.name)
    publications.follow(connection, actor, profile.name, profile.publish)


def put(connection: Connection, actor: Actor, profile: Profile) -> None:
    try:
        if get(connection, actor.tenant, profile.name) != profile:
            replace(connection, actor, profile)
    except NotFound:
        create(connection, actor, profile)


def delete(connection: Connection, actor: Actor, name: str) -> None:
    editable(connection, actor.tenant, name)
    # An AgentProfile of this name may have been waiting for it.
    members.invite_again(connection)
    connection.execute(profiles.delete().where(_NAMED), {"owner": actor.tenant, "profile": name})
    audit.record(connection, actor, "profile.delete", name)
    publications.withdraw(connection, actor, name)


def publish(connection: Connection, actor: Actor, name: str, settings: PublishSettings) -> Published:
    """It leaves the profile as it is, so one from a resource can be published too."""
    _locked(connection, actor.tenant, name)
    return publications.create(connection, actor, name, settings)


def editable(connection: Connection, tenant: str, name: str) -> Profile:
    """Locks a profile that the REST API may change."""
    row = _locked(connection, tenant, name)
    if row.source == "resource":
        raise Conflict(f"profile {name!r} comes from the AgentProfile {tenant}/{name}: change that resource instead")
    return Profile.model_validate(row.spec)


def _locked(connection: Connection, tenant: str, name: str) -> sql.Row:
    query = profiles.select().where(_NAMED).with_for_update()
    row = connection.execute(query, {"owner": tenant, "profile": name}).first()
    if row is None:
        raise _unknown(name)
    return row


def declare(connection: Connection, wanted: Iterable[tuple[str, Profile]], spared: set[tuple[str, str]]) -> None:
    """Makes the resource profiles be `wanted`, leaving `spared` ones and those made over REST."""
    stored = {(row.tenant, row.name): row for row in connection.execute(profiles.select())}
    changes, rows, publishing = [], [], {}
    for tenant, profile in wanted:
        old = stored.pop((tenant, profile.name), None)
        if old is None or old.source != "api":
            publishing[tenant, profile.name] = profile.publish
        if old is None or old.source == "seed" or (old.source == "resource" and old.spec != profile.to_wire()):
            rows.append({"tenant": tenant, "name": profile.name, "spec": profile, "source": "resource"})
            changes.append((tenant, "profile.update" if old else "profile.create", profile.name))
    _PUT.write(connection, rows)
    for (tenant, name), old in stored.items():
        if old.source == "resource" and (tenant, name) not in spared:
            connection.execute(profiles.delete().where(_NAMED), {"owner": tenant, "profile": name})
            changes.append((tenant, "profile.delete", name))
            publications.withdraw(connection, Actor(tenant=tenant, name="operator"), name)
    for tenant, action, name in changes:
        audit.record(connection, Actor(tenant=tenant, name="operator"), action, name)
    publications.declare(connection, publishing)


def made_over_rest(connection: Connection) -> set[tuple[str, str]]:
    query = sa.select(profiles.c.tenant, profiles.c.name).where(profiles.c.source == "api")
    return {(row.tenant, row.name) for row in connection.execute(query)}


def _unknown(name: str) -> NotFound:
    return NotFound(f"no profile {name!r}: list them with `orcactl get profiles`")
