from fastapi import Response
from pydantic import Field

from orca_conductor.routing import Anyone, FleetAdmin, Hub, Paging, TenantAdmin, api_router, counted
from orca_core.store import secrets
from orca_core.store.secrets import Secret
from orca_core.wire import Name, Strict, Wire

router = api_router("secrets")


class SecretUpdate(Strict):
    plaintext: str = Field(min_length=1, max_length=65536)
    description: str | None = Field(None, max_length=2000)


class NewSecret(SecretUpdate):
    name: Name


class Secrets(Wire):
    total: int
    secrets: list[Secret]


class SecretDeleted(Wire):
    name: str
    deleted: bool = True


class Rotation(Wire):
    unreadable: list[str]
    """Secrets, as TENANT/NAME, that none of the keys opens."""


@router.get("/secrets")
async def list_secrets(hub: Hub, caller: Anyone, page: Paging, response: Response) -> Secrets:
    """No route returns a secret's value."""
    found = await hub.store.read(secrets.listing, caller.tenant, page)
    return Secrets(total=found[1], secrets=counted(response, found))


@router.post("/secrets", status_code=201)
async def create_secret(body: NewSecret, hub: Hub, caller: TenantAdmin) -> Secret:
    return await hub.store.write(secrets.create, hub.cipher, caller, body.name, body.plaintext, body.description)


@router.put("/secrets/{name}")
async def replace_secret(name: str, body: SecretUpdate, hub: Hub, caller: TenantAdmin) -> Secret:
    """Live sessions use the new value from their next call."""
    return await hub.store.write(secrets.replace, hub.cipher, caller, name, body.plaintext, body.description)


@router.delete("/secrets/{name}")
async def delete_secret(name: str, hub: Hub, caller: TenantAdmin) -> SecretDeleted:
    await hub.store.write(secrets.delete, caller, name)
    return SecretDeleted(name=name)


@router.post("/secret-rotations")
async def rotate_secrets(hub: Hub, _caller: FleetAdmin) -> Rotation:
    """Encrypts every tenant's secrets under the first of ORCA_ENCRYPTION_KEYS. The other keys may then be dropped."""
    return Rotation(unreadable=await hub.store.write(secrets.rotate, hub.cipher))
