"""Skills: a SKILL.md, and the files beside it."""

import hashlib
import mimetypes
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import sqlalchemy as sa
from pydantic import Field
from sqlalchemy import Connection

from orca_core.errors import Conflict, Invalid, NotFound, TooLarge
from orca_core.limits import MIB, mebibytes
from orca_core.profiles import Profile
from orca_core.store import audit, profiles, quota, sql
from orca_core.store.audit import Actor
from orca_core.store.quota import Space
from orca_core.store.schema import key, metadata, required
from orca_core.store.statements import upsert
from orca_core.wire import Wire

MAIN_FILE = "SKILL.md"
_SKILL_BYTES = 32 * MIB
_SKILL_FILES = 1000

skills = sa.Table("skills", metadata, key("tenant"), key("name"), required("description"), required("body"))
resources = sa.Table(
    "skill_resources",
    metadata,
    key("tenant"),
    key("skill"),
    key("path"),
    required("size", sa.Integer),
    required("sha256"),
    required("data", sa.LargeBinary),
)
_PUT = upsert(resources, lambda new: {name: new[name] for name in ("size", "sha256", "data")})


class Resource(Wire):
    path: str
    size: int
    sha256: str
    content_type: str


class Skill(Wire):
    name: str
    description: str
    body: str
    resources: list[Resource] = Field(default_factory=list)


def get(connection: Connection, tenant: str, name: str) -> Skill:
    if found := named(connection, tenant, [name]):
        return found[0]
    raise NotFound(f"no skill {name!r}: create it with POST /api/skills")


def named(connection: Connection, tenant: str, names: Sequence[str]) -> list[Skill]:
    """Those that exist."""
    query = skills.select().filter_by(tenant=tenant).where(skills.c.name.in_(names)).order_by(skills.c.name)
    return _public(connection, tenant, connection.execute(query).all())


def listing(connection: Connection, tenant: str, page: sql.Page) -> tuple[list[Skill], int]:
    rows, total = sql.paged(connection, skills.select().filter_by(tenant=tenant).order_by(skills.c.name), page)
    return _public(connection, tenant, rows), total


def create(connection: Connection, actor: Actor, skill: Skill, files: Mapping[str, bytes | None]) -> Skill:
    quota.lock(connection, Space(actor.tenant))
    if not sql.insert_new(connection, skills, tenant=actor.tenant, **skill.model_dump(exclude={"resources"})):
        raise Conflict(f"skill {skill.name!r} already exists")
    _set_files(connection, actor.tenant, skill.name, files)
    return _settle(connection, actor, "skill.create", skill.name, None)


def replace(connection: Connection, actor: Actor, skill: Skill, files: Mapping[str, bytes | None] | None) -> Skill:
    """`files`, if given, are all its files from now on. One with no bytes stays as it is."""
    old = _locked(connection, actor.tenant, skill.name)
    update = skills.update().filter_by(tenant=actor.tenant, name=skill.name)
    connection.execute(update.values(description=skill.description, body=skill.body))
    if files is not None:
        _set_files(connection, actor.tenant, skill.name, files)
    return _settle(connection, actor, "skill.update", skill.name, old)


def delete(connection: Connection, actor: Actor, name: str) -> None:
    quota.charge(connection, Space(actor.tenant), -_size(_locked(connection, actor.tenant, name)))
    _set_files(connection, actor.tenant, name, {})
    connection.execute(skills.delete().filter_by(tenant=actor.tenant, name=name))
    audit.record(connection, actor, "skill.delete", name)


def read_resource(connection: Connection, tenant: str, name: str, path: str) -> bytes:
    data: bytes | None = connection.scalar(sa.select(resources.c.data).filter_by(tenant=tenant, skill=name, path=path))
    if data is None:
        raise _no_file(name, path)
    return data


def put_resource(connection: Connection, actor: Actor, name: str, path: str, data: bytes) -> Resource:
    old = _locked(connection, actor.tenant, name)
    _PUT.write(connection, [_row(actor.tenant, name, path, data)])
    return next(one for one in _settle(connection, actor, "skill.update", name, old).resources if one.path == path)


def delete_resource(connection: Connection, actor: Actor, name: str, path: str) -> None:
    old = _locked(connection, actor.tenant, name)
    if not connection.execute(resources.delete().filter_by(tenant=actor.tenant, skill=name, path=path)).rowcount:
        raise _no_file(name, path)
    _settle(connection, actor, "skill.update", name, old)


def attach(connection: Connection, actor: Actor, profile_name: str, name: str, *, attached: bool) -> None:
    """Puts the skill in the profile's list, or takes it out."""
    profile = profiles.editable(connection, actor.tenant, profile_name)
    names = profile.skills or []
    if attached:
        get(connection, actor.tenant, name)
    if attached != (name in names):
        names = [*names, name] if attached else [one for one in names if one != name]
        profiles.replace(connection, actor, Profile.model_validate(profile.to_wire() | {"skills": names}))


def _locked(connection: Connection, tenant: str, name: str) -> Skill:
    quota.lock(connection, Space(tenant))
    return get(connection, tenant, name)


def _set_files(connection: Connection, tenant: str, name: str, files: Mapping[str, bytes | None]) -> None:
    kept = {path for path, data in files.items() if data is None}
    connection.execute(resources.delete().filter_by(tenant=tenant, skill=name).where(resources.c.path.not_in(kept)))
    if missing := kept.difference(connection.scalars(sa.select(resources.c.path).filter_by(tenant=tenant, skill=name))):
        raise Invalid(f"the resource {min(missing)!r} is new, so it needs `content`")
    _PUT.write(connection, [_row(tenant, name, path, data) for path, data in files.items() if data is not None])


def _settle(connection: Connection, actor: Actor, action: str, name: str, old: Skill | None) -> Skill:
    """Checks the skill as it now is, and records the change."""
    skill = get(connection, actor.tenant, name)
    paths = {one.path for one in skill.resources}
    if len(paths) > _SKILL_FILES or sum(one.size for one in skill.resources) > _SKILL_BYTES:
        raise TooLarge(f"a skill may have at most {_SKILL_FILES} files, and {mebibytes(_SKILL_BYTES)} in all")
    if both := paths.intersection(str(folder) for path in paths for folder in PurePosixPath(path).parents):
        raise Invalid(f"{min(both)!r} would be both a file and a folder of the skill")
    quota.charge(connection, Space(actor.tenant), _size(skill) - (_size(old) if old else 0))
    audit.record(connection, actor, action, name)
    return skill


def _size(skill: Skill) -> int:
    sizes = [len(skill.body.encode()), *(one.size for one in skill.resources)]
    return sum(sizes) + quota.ITEM_BYTES * len(sizes)


def _row(tenant: str, name: str, path: str, data: bytes) -> dict[str, object]:
    digest = hashlib.sha256(data).hexdigest()
    return {"tenant": tenant, "skill": name, "path": path, "size": len(data), "sha256": digest, "data": data}


def _public(connection: Connection, tenant: str, rows: Sequence[sql.Row]) -> list[Skill]:
    facts = sa.select(*resources.c["skill", "path", "size", "sha256"]).filter_by(tenant=tenant)
    files = defaultdict(list)
    for one in sorted(connection.execute(facts.where(resources.c.skill.in_([row.name for row in rows])))):
        kind = mimetypes.guess_type(one.path)[0] or "application/octet-stream"
        files[one.skill].append(Resource(path=one.path, size=one.size, sha256=one.sha256, content_type=kind))
    return [Skill(name=row.name, description=row.description, body=row.body, resources=files[row.name]) for row in rows]


def _no_file(name: str, path: str) -> NotFound:
    return NotFound(f"skill {name!r} has no file {path!r}")
