import codecs
from typing import Annotated

from pydantic import Field

from orca_core.codec import Json
from orca_core.errors import Forbidden, Invalid
from orca_core.limits import KIB
from orca_runner import volumes
from orca_runner.access import Access, Action
from orca_runner.tools import Call, tool

_READ_BYTES = 40 * KIB
_WHERE = "Relative to /workspace, which lasts for the session, or absolute. /agents/{self}/ lasts across sessions."
FilePath = Annotated[str, Field(min_length=1, max_length=1024, description=_WHERE)]
Offset = Annotated[int, Field(ge=0, lt=2**53)]
Pattern = Annotated[str | None, Field(max_length=200, description="Only files that match, such as *.py")]
After = Annotated[str, Field(max_length=4096, description="The nextAfter of the previous call")]


def _opened(call: Call, path: str, *actions: Action) -> tuple[volumes.Volume, str]:
    access = Access(call.run.session.profile)
    path = access.locate(path)
    for action in actions:
        access.require(action, path)
    return volumes.at(call.run, path), path


def text_part(data: bytes, offset: int, size: int) -> Json:
    """`data` is what a file of that size has from `offset` on. The part ends between two characters."""
    if b"\0" in data:
        raise Invalid(f"the file has {size} bytes that are not UTF-8 text: it is binary, or UTF-16")
    part = data[:_READ_BYTES]
    last = offset + len(part) >= size
    content, used = codecs.utf_8_decode(part, "replace", last)
    return {"content": content.removeprefix("\ufeff")} | ({} if last else {"nextOffset": offset + used})


@tool("@default", "@sandbox", "@fs")
async def read_file(call: Call, path: FilePath, offset: Offset = 0) -> Json:
    """Read a text file. A long one comes in parts: call again with the nextOffset that is returned."""
    volume, path = _opened(call, path, "read")
    data, size = await volume.read(path, offset, _READ_BYTES)
    return text_part(data, offset, size)


@tool("@default", "@sandbox", "@fs")
async def write_file(call: Call, path: FilePath, content: str) -> Json:
    """Create or replace a text file, with any folders that it needs."""
    volume, located = _opened(call, path, "write")
    await volume.write(located, content.encode())
    return {"path": path, "size": len(content.encode())}


@tool("@sandbox", "@fs")
async def edit_file(
    call: Call, path: FilePath, old_text: Annotated[str, Field(min_length=1)], new_text: str, replace_all: bool = False
) -> Json:
    """Replace exact text in a file. It must occur once, unless replaceAll is true."""
    volume, located = _opened(call, path, "read", "write")
    await volume.edit(located, old_text, new_text, everywhere=replace_all)
    return {"path": path, "edited": True}


@tool("@fs")
async def copy_file(call: Call, source: FilePath, destination: FilePath) -> Json:
    """Copy a file of any kind. Commands see only /workspace, so this is how stored files get there and back."""
    origin, source = _opened(call, source, "read")
    return {
        "path": destination,
        "size": await volumes.copy(call.run, origin, source, _opened(call, destination, "write")[1]),
    }


@tool("@fs")
async def delete_file(call: Call, path: FilePath) -> Json:
    """Delete one file."""
    volume, located = _opened(call, path, "delete")
    await volume.delete(located)
    return {"path": path, "deleted": True}


@tool("@fs")
async def list_files(call: Call, path: FilePath = "/workspace", glob: Pattern = None, after: After = "") -> Json:
    """List the files in a folder and below it, with their sizes. The folder / gives the stored files you may read."""
    return await _find(call, "files", path, glob, None, after)


@tool("@fs")
async def search_files(
    call: Call,
    query: Annotated[str, Field(min_length=1, max_length=1000)],
    path: FilePath = "/workspace",
    glob: Pattern = None,
    after: After = "",
) -> Json:
    """Find the lines that have this exact text, in any letter case, in a file or in a folder and below it."""
    return await _find(call, "matches", path, glob, query, after)


async def _find(call: Call, kind: str, path: str, glob: str | None, text: str | None, after: str) -> Json:
    volume, folder = _opened(call, path)
    access = Access(call.run.session.profile)
    if isinstance(volume, volumes.Storage) and not access.readable_roots(folder):
        raise Forbidden(f"the profile's fs.read covers nothing in {folder}")
    found, rest = await volume.find(folder, glob, text, after.replace("\0", ""))
    return {kind: found} | ({"nextAfter": rest} if rest else {})
