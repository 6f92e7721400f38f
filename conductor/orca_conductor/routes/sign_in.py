from fastapi import APIRouter, Request, Response

from orca_conductor import sign_in
from orca_conductor.routing import Anyone, Hub, KeyedRoute, refusals
from orca_conductor.sign_in import SignInLink
from orca_core import web


class _AnyRoleRoute(KeyedRoute):
    """A viewer may make a link too, since it gives no more than the viewer has."""

    async def admit(self, request: Request) -> None:
        auth = request.app.state.conductor.auth
        request.state.caller = await auth.caller(web.bearer(request), request.headers.get("x-tenant-id"))


router = APIRouter(prefix="/api", tags=["keys"])


async def create_sign_in_link(hub: Hub, caller: Anyone, request: Request) -> SignInLink:
    """Whoever opens the link first, within 10 minutes, is signed in to the dashboard with the caller's key."""
    return await sign_in.make_link(hub, caller, web.bearer(request))


router.add_api_route(
    "/sign-in-links",
    create_sign_in_link,
    methods=["POST"],
    status_code=201,
    responses=refusals(429),
    route_class_override=_AnyRoleRoute,
)


@router.post("/sign-ins", include_in_schema=False)
async def redeem_sign_in_link(hub: Hub, request: Request) -> Response:
    """The link's code is the bearer token."""
    return web.json_response(await sign_in.redeem(hub, web.bearer(request)), headers={"Cache-Control": "no-store"})
