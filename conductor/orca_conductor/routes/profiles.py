from fastapi import Response

from orca_conductor.auth import Caller
from orca_conductor.routing import Anyone, Hub, Paging, api_router, counted
from orca_core import toolsets
from orca_core.codec import dumps
from orca_core.errors import Invalid
from orca_core.profiles import SECRET_PREFIX, Profile, ProfileSpec
from orca_core.store import profiles, publications
from orca_core.wire import Name, Wire

router = api_router("profiles")


class ProfileUpdate(ProfileSpec):
    name: Name | None = None
    """If given, the name in the path."""


class Bundle(Wire):
    value: str
    label: str
    description: str


class Bundles(Wire):
    bundles: list[Bundle]


def _permitted(caller: Caller, profile: Profile) -> Profile:
    """Whoever writes a URL beside a credential can read that credential."""
    reaches = dumps([profile.api_key, profile.mcp_servers]).decode()
    if any(mark in reaches for mark in (SECRET_PREFIX, "${")):
        caller.require("admin", "a profile that names a secret or a variable")
    return profile


@router.get("/profiles")
async def list_profiles(hub: Hub, caller: Anyone, page: Paging, response: Response) -> list[Profile]:
    return counted(response, await hub.store.read(profiles.listing, caller.tenant, page))


@router.post("/profiles", status_code=201)
async def create_profile(profile: Profile, hub: Hub, caller: Anyone) -> Profile:
    if profile.publish:
        caller.require("admin", "publishing a profile")
    await hub.store.write(profiles.create, caller, _permitted(caller, profile))
    return profile


@router.get("/profiles/{name}")
async def get_profile(name: str, hub: Hub, caller: Anyone) -> Profile:
    return await hub.store.peek(profiles.get, caller.tenant, name)


@router.put("/profiles/{name}")
async def replace_profile(name: str, body: ProfileUpdate, hub: Hub, caller: Anyone) -> Profile:
    """Existing sessions keep the profile that they were created with."""
    if body.name not in (None, name):
        raise Invalid(f"the body names profile {body.name!r}, but the path names {name!r}")
    profile = Profile.model_validate(body.to_wire() | {"name": name})
    if profile.publish != (await hub.store.peek(profiles.get, caller.tenant, name)).publish:
        caller.require("admin", "changing how a profile is published")
    await hub.store.write(profiles.replace, caller, _permitted(caller, profile))
    return profile


@router.delete("/profiles/{name}", status_code=204)
async def delete_profile(name: str, hub: Hub, caller: Anyone) -> None:
    """It is unpublished. Its sessions, runs, memories and files stay."""
    if await hub.store.peek(publications.exists, caller.tenant, name):
        caller.require("admin", "deleting a published profile")
    await hub.store.write(profiles.delete, caller, name)


@router.get("/capability-bundles")
async def list_capability_bundles(hub: Hub) -> Bundles:
    offers = [runner.info.offer for runner in hub.members.runners.values() if runner.info]
    offered = {name: (name, ", ".join(tools)) for offer in offers for name, tools in offer.bundles.items()}
    described = offered | toolsets.BUNDLES
    return Bundles(
        bundles=[Bundle(value=name, label=label, description=text) for name, (label, text) in described.items()]
    )
