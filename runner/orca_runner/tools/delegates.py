from typing import Annotated

from pydantic import Field

from orca_core.codec import Json
from orca_core.errors import OrcaError
from orca_core.wire import Name
from orca_runner.tools import Call, tool

RunId = Annotated[str, Field(max_length=100)]


@tool("@orchestration")
async def delegate_run(
    call: Call, profile_name: Name, prompt: Annotated[str, Field(min_length=1)], wait: bool = True
) -> Json:
    """Give a task to another agent, which sees only this prompt, and return its answer.

    With wait false, return its runId at once, for get_run. It is cancelled when your own run ends.
    """
    delegation = call.run.runner.delegation
    child_id = await delegation.start(call.run, profile_name, prompt, call.traceparent)
    report = await delegation.report(call.run, child_id, wait=wait)
    if "error" in report:
        raise OrcaError(f"the delegated run {child_id} ended as {report['status']}: {report['error']}")
    return report


@tool("@orchestration")
async def get_run(call: Call, run_id: RunId, wait: bool = False) -> Json:
    """The status of a run that you delegated and, once it has ended, its answer. With wait true, wait for that."""
    return await call.run.runner.delegation.report(call.run, run_id, wait=wait)


@tool("@orchestration")
async def cancel_run(call: Call, run_id: RunId) -> Json:
    """Stop a run that you delegated."""
    await call.run.runner.delegation.cancel(call.run, run_id)
    return await call.run.runner.delegation.report(call.run, run_id, wait=True)
