from typing import Annotated

from pydantic import Field

from orca_core.codec import Json
from orca_core.store import memories, recall
from orca_core.store.memories import Category, Content, NewMemory
from orca_runner import recollection
from orca_runner.tools import Call, tool
from orca_runner.volumes import space_of


@tool("@memory")
async def memory_save(call: Call, content: Content, category: Category = "general") -> Json:
    """Remember one self-contained fact for later sessions. A preference is brought to every later prompt."""
    new, space = NewMemory(raw_input=content, category=category), space_of(call.run.session)
    return {"id": (await call.run.runner.store.write(memories.save, space, call.profile_name, new, "inferred")).id}


@tool("@memory")
async def memory_search(
    call: Call, query: Annotated[str, Field(min_length=1)], limit: Annotated[int, Field(ge=1, le=50)] = 8
) -> Json:
    """Find memories that share words with the query, the best first."""
    matches = await call.run.runner.store.read(
        recall.search, space_of(call.run.session), call.profile_name, query, limit
    )
    recollection.count_use(call.run, matches)
    return {
        "memories": [
            {"id": one.id, "content": one.raw_input, "category": one.category, "createdAt": one.created_at}
            for one in (match.memory for match in matches)
        ]
    }


@tool("@memory")
async def memory_delete(call: Call, id: Annotated[str, Field(max_length=100)]) -> Json:
    """Forget a memory that is wrong or out of date."""
    await call.run.runner.store.write(memories.delete, space_of(call.run.session), call.profile_name, id)
    return {"id": id, "deleted": True}
