import base64
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import Query, Request, Response

from orca_conductor.contents import BYTES_BODY, CallerSpace
from orca_conductor.routing import Hub, Paging, api_router, counted
from orca_core import paths, web
from orca_core.codec import timestamp
from orca_core.store import files
from orca_core.wire import Wire

router = api_router("storage")


class Stored(Wire):
    key: str
    size: int


class Entry(Stored):
    last_modified: str


class Entries(Wire):
    prefix: str
    bucket: str
    """The tenant."""
    count: int
    entries: list[Entry]


class StoredObject(Stored):
    encoding: Literal["text", "base64"]
    content: str


class ObjectsDeleted(Wire):
    key: str
    deleted: int


@router.get("/storage/objects")
async def list_objects(
    hub: Hub,
    space: CallerSpace,
    page: Paging,
    response: Response,
    prefix: Annotated[str, Query(max_length=1024, pattern=r"^[^\x00]*$")] = "",
) -> Entries:
    rows = counted(response, await hub.store.read(files.listing, space, prefix.removeprefix("/"), page))
    entries = [Entry(key=row.key, size=row.size, last_modified=timestamp(row.modified_at)) for row in rows]
    return Entries(prefix=prefix, bucket=space.tenant, count=len(entries), entries=entries)


@router.get("/storage/objects/{key:path}")
async def get_object(key: str, hub: Hub, space: CallerSpace) -> StoredObject:
    """Agents know the key `a/b` as the path `/a/b`."""
    key = paths.key_of(key)
    data, size = await hub.store.read(files.read, space, key)
    with suppress(UnicodeDecodeError):
        if b"\0" not in data:
            return StoredObject(key=key, size=size, encoding="text", content=data.decode())
    return StoredObject(key=key, size=size, encoding="base64", content=base64.b64encode(data).decode())


@router.put("/storage/objects/{key:path}", openapi_extra=BYTES_BODY)
async def put_object(key: str, request: Request, hub: Hub, space: CallerSpace) -> Stored:
    """The body is the file."""
    key, data = paths.key_of(key), await web.read_body(request, files.FILE_BYTES)
    await hub.store.write(files.write, space, key, data)
    return Stored(key=key, size=len(data))


@router.delete("/storage/objects/{key:path}")
async def delete_object(key: str, hub: Hub, space: CallerSpace) -> ObjectsDeleted:
    """A key that ends in a slash deletes the whole folder."""
    key = paths.key_of(key.removesuffix("/")) + ("/" if key.endswith("/") else "")
    return ObjectsDeleted(key=key, deleted=await hub.store.write(files.delete, space, key))
