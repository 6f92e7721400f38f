from fastapi import Request, Response

from orca_conductor.contents import BYTES, BYTES_BODY
from orca_conductor.routing import Anyone, Hub, Paging, api_router, counted
from orca_conductor.skills import NewSkill, SkillUpdate, resource_path
from orca_core import web
from orca_core.store import skills
from orca_core.store.files import FILE_BYTES
from orca_core.store.skills import Resource, Skill

router = api_router("skills")


@router.get("/skills")
async def list_skills(hub: Hub, caller: Anyone, page: Paging, response: Response) -> list[Skill]:
    return counted(response, await hub.store.read(skills.listing, caller.tenant, page))


@router.post("/skills", status_code=201)
async def create_skill(body: NewSkill, hub: Hub, caller: Anyone) -> Skill:
    return await hub.store.write(skills.create, caller, body.skill(body.name), body.files() or {})


@router.get("/skills/{name}")
async def get_skill(name: str, hub: Hub, caller: Anyone) -> Skill:
    return await hub.store.read(skills.get, caller.tenant, name)


@router.put("/skills/{name}")
async def replace_skill(name: str, body: SkillUpdate, hub: Hub, caller: Anyone) -> Skill:
    """Live sessions get the new skill too."""
    return await hub.store.write(skills.replace, caller, body.skill(name), body.files())


@router.delete("/skills/{name}", status_code=204)
async def delete_skill(name: str, hub: Hub, caller: Anyone) -> None:
    """Profiles that still list it run without it, and say so in a progress event."""
    await hub.store.write(skills.delete, caller, name)


@router.get("/skills/{name}/resources/{path:path}", response_class=Response, responses={200: {"content": BYTES}})
async def get_skill_resource(name: str, path: str, hub: Hub, caller: Anyone) -> Response:
    data = await hub.store.read(skills.read_resource, caller.tenant, name, resource_path(path))
    # Under its own content type, an uploaded page could run as a part of the dashboard.
    return Response(data, media_type="application/octet-stream", headers={"X-Content-Type-Options": "nosniff"})


@router.put("/skills/{name}/resources/{path:path}", openapi_extra=BYTES_BODY)
async def put_skill_resource(name: str, path: str, request: Request, hub: Hub, caller: Anyone) -> Resource:
    """The body is the file."""
    data = await web.read_body(request, FILE_BYTES)
    return await hub.store.write(skills.put_resource, caller, name, resource_path(path), data)


@router.delete("/skills/{name}/resources/{path:path}", status_code=204)
async def delete_skill_resource(name: str, path: str, hub: Hub, caller: Anyone) -> None:
    await hub.store.write(skills.delete_resource, caller, name, resource_path(path))


@router.post("/profiles/{name}/skills/{skill}", status_code=204)
async def attach_skill(name: str, skill: str, hub: Hub, caller: Anyone) -> None:
    """Like any change to a profile, it applies to new sessions."""
    await hub.store.write(skills.attach, caller, name, skill, attached=True)


@router.delete("/profiles/{name}/skills/{skill}", status_code=204)
async def detach_skill(name: str, skill: str, hub: Hub, caller: Anyone) -> None:
    await hub.store.write(skills.attach, caller, name, skill, attached=False)
