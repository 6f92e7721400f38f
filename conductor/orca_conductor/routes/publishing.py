from typing import Literal

from fastapi import Response
from pydantic import AwareDatetime, Field

from orca_conductor.routes.keys import expiry
from orca_conductor.routing import Anyone, Hub, Paging, TenantAdmin, api_router, counted
from orca_core import ids
from orca_core.publishing import Published, PublishSettings
from orca_core.store import chat_keys, profiles, publications
from orca_core.store.chat_keys import ChatKey
from orca_core.wire import Strict, Wire

router = api_router("publishing")


class PublishRequest(PublishSettings):
    auth_mode: Literal["api_key"] = Field("api_key", exclude=True)
    """Callers always need a chat key."""


class PublishedAgents(Wire):
    total: int
    published_agents: list[Published]


class ChatKeyRequest(Strict):
    label: str = Field("", max_length=200)
    expires_at: AwareDatetime | None = None


class ChatKeys(Wire):
    total: int
    keys: list[ChatKey]


@router.get("/published")
async def list_published_agents(hub: Hub, caller: Anyone, page: Paging, response: Response) -> PublishedAgents:
    found = await hub.store.read(publications.listing, caller.tenant, page)
    return PublishedAgents(total=found[1], published_agents=counted(response, found))


@router.post("/profiles/{name}/publish", status_code=201)
async def publish_profile(name: str, hub: Hub, caller: TenantAdmin, body: PublishRequest | None = None) -> Published:
    """Serves the profile through the chat gateway. A slug is unique within its tenant."""
    return await hub.store.write(profiles.publish, caller, name, body or PublishSettings())


@router.get("/profiles/{name}/published")
async def get_published_agent(name: str, hub: Hub, caller: Anyone) -> Published:
    return await hub.store.peek(publications.get, caller.tenant, name)


@router.patch("/profiles/{name}/published")
async def change_published_agent(name: str, body: PublishRequest, hub: Hub, caller: TenantAdmin) -> Published:
    """An omitted setting keeps its value. Null clears `slug` or `conversationTtlDays`."""
    return await hub.store.write(publications.patch, caller, name, body.model_dump(exclude_unset=True))


@router.delete("/profiles/{name}/published", status_code=204)
async def unpublish_profile(name: str, hub: Hub, caller: TenantAdmin) -> None:
    """Deletes its chat keys and ends its conversations. To pause it, set `enabled` to false."""
    await hub.store.write(publications.delete, caller, name)


@router.get("/profiles/{name}/keys")
async def list_chat_keys(name: str, hub: Hub, caller: TenantAdmin, page: Paging, response: Response) -> ChatKeys:
    found = await hub.store.read(chat_keys.listing, caller.tenant, name, page)
    return ChatKeys(total=found[1], keys=counted(response, found))


@router.post("/profiles/{name}/keys", status_code=201)
async def create_chat_key(name: str, hub: Hub, caller: TenantAdmin, body: ChatKeyRequest | None = None) -> ChatKey:
    """The token is shown this once."""
    body, token = body or ChatKeyRequest(), ids.new_api_key("chat")
    digest = hub.auth.digest(token)
    key = await hub.store.write(chat_keys.create, caller, name, digest, body.label, expiry(body.expires_at))
    return key.model_copy(update={"token": token})


@router.delete("/profiles/{name}/keys/{chat_key_id}", status_code=204)
async def revoke_chat_key(name: str, chat_key_id: str, hub: Hub, caller: TenantAdmin) -> None:
    """Every conductor refuses the key at once."""
    await hub.store.write(chat_keys.delete, caller, name, chat_key_id)
