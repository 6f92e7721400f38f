from fastapi import Request, Response

from orca_conductor.routing import JSON_RPC, JSON_RPC_ANSWER, Hub, api_router
from orca_core import lazy
lazy from orca_conductor.doors.mcp import Exchange

router = api_router("MCP", prefix="")
_REJECTION = {"description": "The MCP transport refused the request", "content": {"application/json": {}}}


@router.post(
    "/mcp",
    response_class=Response,
    responses={
        200: JSON_RPC_ANSWER,
        202: {"description": "A notification was accepted"},
        **dict.fromkeys((400, 404, 406, 415), _REJECTION),
        413: {"description": "The body is too large", "content": {"*/*": {}}},
    },
    openapi_extra=JSON_RPC,
)
async def call_mcp(hub: Hub, request: Request) -> Response:
    """MCP over streamable HTTP, with no session. Each profile is a tool, and hanging up cancels its run."""
    await lazy.load("orca_conductor.doors.mcp")
    return Exchange(hub, request)
