from fastapi import Response
from pydantic import Field, StrictBool

from orca_conductor.routing import Anyone, Hub, Paging, api_router, counted
from orca_core.store import approvals
from orca_core.store.approvals import Approval
from orca_core.wire import Strict

router = api_router("approvals")


class Decision(Strict):
    approve: StrictBool
    reason: str | None = Field(None, max_length=2000)
    """The agent is told it."""


@router.get("/approvals")
async def list_approvals(
    hub: Hub, caller: Anyone, page: Paging, response: Response, status: approvals.Status = "pending"
) -> list[Approval]:
    return counted(response, await hub.store.read(approvals.listing, caller.tenant, status, page))


@router.post("/runs/{run_id}/approvals/{approval_id}")
async def decide_approval(run_id: str, approval_id: str, body: Decision, hub: Hub, caller: Anyone) -> Approval:
    """The first decision stands, and a later one gets 409."""
    return await hub.store.write(approvals.decide, caller, run_id, approval_id, body.approve, body.reason)
