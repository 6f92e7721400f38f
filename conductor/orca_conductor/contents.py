"""What the routes for files, memories and skills share."""

from typing import Annotated

from fastapi import Depends, Query

from orca_conductor.routing import Anyone
from orca_core.store.quota import Space

BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
BYTES_BODY = {"requestBody": {"content": BYTES}}
_SCOPE = Query(pattern=r"^[\w.:-]*$", max_length=200, description="A public conversation's id, for what it stored")


async def _space(caller: Anyone, scope: Annotated[str, _SCOPE] = "") -> Space:
    return Space(caller.tenant, scope)


CallerSpace = Annotated[Space, Depends(_space)]
