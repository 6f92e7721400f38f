from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from orca_conductor.doors import openai
from orca_conductor.doors.openai import OpenAiRoute
from orca_conductor.doors.openai_replies import Completion, ModelResponse
from orca_conductor.doors.openai_requests import CompletionRequest, ResponseRequest
from orca_conductor.routing import IDEMPOTENT, Anyone, Hub, refusals
from orca_core import web
from orca_core.store import profiles

router = APIRouter(prefix="/v1", tags=["OpenAI-compatible"], route_class=OpenAiRoute)
_MAY_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {web.SSE: {}}}, **refusals(429)}
_STARTS_RUN = _MAY_STREAM | refusals(502)


class Model(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str


class Models(BaseModel):
    object: Literal["list"] = "list"
    data: list[Model]


@router.get("/models")
async def list_models(hub: Hub, caller: Anyone) -> Models:
    """All of the tenant's profiles."""
    names = await hub.store.read(profiles.names, caller.tenant)
    return Models(data=[Model(id=name, owned_by=caller.tenant) for name in names])


@router.get("/models/{name}")
async def get_model(name: str, hub: Hub, caller: Anyone) -> Model:
    await openai.require_model(hub, caller.tenant, name)
    return Model(id=name, owned_by=caller.tenant)


@router.post("/chat/completions", response_model=Completion, responses=_STARTS_RUN, openapi_extra=IDEMPOTENT)
async def create_chat_completion(body: CompletionRequest, hub: Hub, request: Request) -> Response:
    """Runs the profile in a session of its own. Hanging up cancels the run."""
    return await openai.complete(hub, request, body)


@router.post("/responses", response_model=ModelResponse, responses=_STARTS_RUN, openapi_extra=IDEMPOTENT)
async def create_response(body: ResponseRequest, hub: Hub, request: Request) -> Response:
    """Hanging up cancels the run, unless it is in the background."""
    return await openai.respond(hub, request, body)


@router.get("/responses/{response_id}", response_model=ModelResponse, responses=_MAY_STREAM)
async def get_response(
    response_id: str,
    hub: Hub,
    caller: Anyone,
    stream: bool = False,
    starting_after: Annotated[int, Query(ge=-1, description="With `stream`, the last sequence_number received")] = -1,
) -> Response:
    if stream:
        return await openai.resume(hub, caller.tenant, openai.run_of(response_id), starting_after)
    return web.json_response(await openai.retrieve(hub, caller.tenant, openai.run_of(response_id)))


@router.post("/responses/{response_id}/cancel")
async def cancel_response(response_id: str, hub: Hub, caller: Anyone) -> ModelResponse:
    await hub.runs.cancel(caller.tenant, openai.run_of(response_id))
    return await openai.retrieve(hub, caller.tenant, openai.run_of(response_id))
