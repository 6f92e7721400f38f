from typing import Annotated

from fastapi import Depends, Query, Response

from orca_conductor.contents import CallerSpace
from orca_conductor.routing import Hub, Paging, api_router, counted
from orca_core.limits import PAGE_SIZE
from orca_core.store import memories, profiles, recall
from orca_core.store.memories import Memory, NewMemory
from orca_core.store.recall import Match
from orca_core.wire import Wire

router = api_router("memories")


class Memories(Wire):
    total: int
    memories: list[Memory]


class Matches(Wire):
    profile: str
    query: str
    count: int
    results: list[Match]


class MemoryDeleted(Wire):
    id: str
    deleted: bool = True


async def _owner(name: str, hub: Hub, space: CallerSpace) -> str:
    """Memories outlive their profile, and can still be read and deleted then."""
    if not await hub.store.peek(memories.exist, space, name):
        await hub.store.peek(profiles.get, space.tenant, name)
    return name


Owner = Annotated[str, Depends(_owner)]


@router.get("/profiles/{name}/memories")
async def list_memories(owner: Owner, hub: Hub, space: CallerSpace, page: Paging, response: Response) -> Memories:
    """The newest first."""
    found = await hub.store.read(memories.listing, space, owner, page)
    return Memories(total=found[1], memories=counted(response, found))


@router.post("/profiles/{name}/memories", status_code=201)
async def create_memory(owner: Owner, body: NewMemory, hub: Hub, space: CallerSpace) -> Memory:
    """The same text again gives a new version of the same memory."""
    return await hub.store.write(memories.save, space, owner, body, "explicit")


@router.get("/profiles/{name}/memories/search")
async def search_memories(
    owner: Owner,
    hub: Hub,
    space: CallerSpace,
    q: Annotated[str, Query(min_length=1)],
    limit: Annotated[int, Query(ge=1, description=f"At most {PAGE_SIZE} are returned")] = 8,
    min_score: Annotated[float, Query(alias="minScore", ge=0, le=1)] = 0,
) -> Matches:
    """Unlike an agent's search, this one does not count as a use."""
    found = await hub.store.read(recall.search, space, owner, q, min(limit, PAGE_SIZE))
    results = [match for match in found if match.relevance.score >= min_score]
    return Matches(profile=owner, query=q, count=len(results), results=results)


@router.get("/profiles/{name}/memories/{memory_id}")
async def get_memory(name: str, memory_id: str, hub: Hub, space: CallerSpace) -> Memory:
    return await hub.store.peek(memories.get, space, name, memory_id)


@router.delete("/profiles/{name}/memories/{memory_id}")
async def delete_memory(name: str, memory_id: str, hub: Hub, space: CallerSpace) -> MemoryDeleted:
    await hub.store.write(memories.delete, space, name, memory_id)
    return MemoryDeleted(id=memory_id)
