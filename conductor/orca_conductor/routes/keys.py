import time

from fastapi import Response
from pydantic import AwareDatetime, Field

from orca_conductor.routing import Hub, Paging, TenantAdmin, api_router, counted
from orca_core import ids
from orca_core.errors import Invalid
from orca_core.store import keys
from orca_core.store.keys import ApiKey
from orca_core.wire import Role, Strict, Wire

router = api_router("keys")
_LATEST_EXPIRY = 2**33


class KeyRequest(Strict):
    name: str = Field("", max_length=200)
    expires_at: AwareDatetime | None = None
    role: Role = "member"
    """At most the caller's own."""


class Keys(Wire):
    keys: list[ApiKey]


def expiry(at: AwareDatetime | None) -> float | None:
    if at and not time.time() < at.timestamp() < _LATEST_EXPIRY:
        raise Invalid("expiresAt must be in the future, and before the year 2242")
    return at.timestamp() if at else None


@router.get("/api-keys")
async def list_api_keys(hub: Hub, caller: TenantAdmin, page: Paging, response: Response) -> Keys:
    return Keys(keys=counted(response, await hub.store.read(keys.listing, caller.tenant, page)))


@router.post("/api-keys", status_code=201)
async def create_api_key(hub: Hub, caller: TenantAdmin, body: KeyRequest | None = None) -> ApiKey:
    """The token is shown this once."""
    body, token = body or KeyRequest(), ids.new_api_key()
    caller.require(body.role, "creating such a key")
    key = await hub.store.write(
        keys.create, caller, hub.auth.digest(token), body.name, body.role, expiry(body.expires_at)
    )
    return key.model_copy(update={"token": token})


@router.delete("/api-keys/{key_id}", status_code=204)
async def revoke_api_key(key_id: str, hub: Hub, caller: TenantAdmin) -> None:
    """Every conductor refuses the key within 2 s."""
    caller.require((await hub.store.peek(keys.get, caller.tenant, key_id)).role, "revoking this key")
    await hub.store.write(keys.revoke, caller, key_id)
    hub.auth.refresh()
