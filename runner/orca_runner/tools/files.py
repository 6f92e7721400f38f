import base64
from typing import Annotated

from pydantic import Field

from orca_core.codec import Json
from orca_core.limits import KIB
from orca_runner import workspace
from orca_runner.tools import Call, tool

_READ_BYTES = 40 * KIB
FilePath = Annotated[str, Field(min_length=1, max_length=1024, description="Relative to /workspace, or absolute")]


def _relative(path: str) -> str:
    return path.removeprefix("/workspace/")


@tool("@default", "@sandbox", "@fs")
async def read_file(call: Call, path: FilePath, offset: Annotated[int, Field(ge=0)] = 0) -> Json:
    """Read a text file. A long one comes in parts: call again with the nextOffset that is returned."""
    answer = await workspace.shell(
        call.run, {"op": "read", "path": _relative(path), "offset": offset, "limit": _READ_BYTES}
    )
    data = base64.b64decode(answer["data"])
    more = {"nextOffset": offset + len(data)} if offset + len(data) < answer["size"] else {}
    return {"content": data.decode(errors="replace"), **more}


@tool("@default", "@sandbox", "@fs")
async def write_file(call: Call, path: FilePath, content: str) -> Json:
    """Create or replace a text file, with any folders that it needs."""
    data = base64.b64encode(content.encode()).decode()
    answer = await workspace.shell(call.run, {"op": "write", "path": _relative(path), "data": data})
    return {"path": path, "size": answer["size"]}
