"""Storing what the operator declares, and telling it which profiles can run."""

from pydantic import ValidationError
from sqlalchemy import Connection

from orca_conductor.auth import held_message
from orca_core.errors import describe_invalid
from orca_core.fleet import DeclaredProfile, DesiredState, ObservedState, ProfileVerdict
from orca_core.profiles import SECRET_PREFIX, Profile
from orca_core.store import members, profiles, publications, secrets, tenants
from orca_core.store.secrets import Cipher
lazy from orca_conductor.conductor import Conductor

Key = tuple[str, str]
Problem = tuple[str, str]


async def apply(conductor: Conductor, desired: DesiredState) -> ObservedState:
    valid: dict[Key, Profile] = {}
    problems: dict[Key, Problem] = {}
    for one in desired.profiles:
        try:
            valid[one.tenant, one.name] = Profile.model_validate(one.spec | {"name": one.name})
        except ValidationError as error:
            problems[one.tenant, one.name] = "InvalidSpec", describe_invalid(error.errors())
    store = conductor.store
    if await store.read(members.version) < desired.version:
        await store.write(_store, conductor.cipher, desired, valid, set(problems))
        conductor.auth.refresh()
        await conductor.members.refresh()
    problems |= await store.read(_stored_problems, valid)
    verdicts = [_verdict(conductor, one, valid, problems) for one in desired.profiles]
    version = await store.read(members.version)
    return ObservedState(version=version, profiles=verdicts, members=conductor.members.topology(with_urls=True))


def _store(
    connection: Connection, cipher: Cipher, desired: DesiredState, valid: dict[Key, Profile], invalid: set[Key]
) -> None:
    """An invalid edit leaves the last valid profile in place, and a held tenant gets nothing new."""
    if not members.declare(connection, desired.version, desired.members):
        return
    tenants.declare(connection, desired.tenants)
    held = tenants.held(connection)
    wanted = [(tenant, profile) for (tenant, _), profile in valid.items() if tenant not in held]
    profiles.declare(connection, wanted, spared=invalid)
    secrets.declare(connection, cipher, [secret for secret in desired.secrets if secret.tenant not in held])


def _stored_problems(connection: Connection, valid: dict[Key, Profile]) -> dict[Key, Problem]:
    held, taken, known_secrets = (
        tenants.held(connection),
        profiles.made_over_rest(connection),
        secrets.names(connection),
    )
    problems, unserved = {}, publications.without_slug(connection)
    for (tenant, name), profile in valid.items():
        secret = (profile.api_key or "").removeprefix(SECRET_PREFIX)
        if tenant in held:
            problems[tenant, name] = "TenantHeld", held_message(tenant)
        elif (tenant, name) in taken:
            problems[tenant, name] = "Conflict", f"a profile {name!r} was made over REST: delete it, or rename this one"
        elif secret and (tenant, secret) not in known_secrets:
            problems[tenant, name] = "MissingKey", f"apiKey names the secret {secret!r}, which the tenant does not have"
        elif (tenant, name) in unserved:
            problems[tenant, name] = "SlugTaken", unserved[tenant, name]
    return problems


def _verdict(
    conductor: Conductor, one: DeclaredProfile, valid: dict[Key, Profile], problems: dict[Key, Problem]
) -> ProfileVerdict:
    key = one.tenant, one.name
    problem = problems.get(key) or conductor.members.refusal(valid[key], one.tenant)
    if not problem and not conductor.members.capable(valid[key], one.tenant):
        problem = "NoLiveRunner", "no runner that can serve it is live"
    reason, message = problem or ("Ready", "a live runner can serve it")
    return ProfileVerdict(tenant=one.tenant, name=one.name, ready=not problem, reason=reason, message=message)
