from typing import Annotated

from pydantic import Field

from orca_core.codec import Json
from orca_core.errors import OrcaError
from orca_core.limits import KIB
from orca_runner import workspace
from orca_runner.tools import Call, tool

_OUTPUT_BYTES = 32 * KIB
Seconds = Annotated[float, Field(gt=0, le=3600, description="Seconds until it is killed")]


async def execute(call: Call, argv: list[str], seconds: float, env: dict[str, str] | None = None) -> Json:
    options = call.run.session.profile.sandbox
    request = {
        "op": "exec",
        "argv": argv,
        "env": ((options and options.env) or {}) | (env or {}),
        "seconds": seconds,
        "limit": _OUTPUT_BYTES,
    }
    answer = await workspace.shell(call.run, request)
    if answer.get("timedOut"):
        raise OrcaError(
            f"the command was killed after {seconds:g} s. Its output so far:\n{str(answer.get('output'))[-7000:]}"
        )
    return {"exitCode": answer.get("exitCode"), "output": answer.get("output")}


@tool("@sandbox")
async def bash(call: Call, command: Annotated[str, Field(max_length=120_000)], timeout_seconds: Seconds = 120) -> Json:
    """Run a shell command in /workspace, whose files last for the session. Each call is a new shell.

    Returns the exit code, and stdout with stderr. Long output keeps its start and its end.
    A process started with & keeps running after the call.
    """
    return await execute(call, ["bash", "-c", command], timeout_seconds)
