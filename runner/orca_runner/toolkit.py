"""Calling a tool. `toolkit/invoke` and the MCP endpoint both come here."""

import logging
from contextlib import suppress
from typing import NamedTuple

from orca_core import ids, toolsets
from orca_core.codec import Json, dumps
from orca_core.errors import Conflict, Forbidden, Invalid, OrcaError, TooLarge
from orca_core.limits import EVENT_BYTES, KIB, TOOL_OUTPUT_BYTES, mebibytes
from orca_runner import metrics
from orca_runner.journal import Fenced
from orca_runner.run import Run
from orca_runner.session import Session
from orca_runner.tools import Call, Tool, strict_json

log = logging.getLogger(__name__)
_INPUT_BYTES = EVENT_BYTES - 4 * KIB
_PARALLEL_CALLS = 64
_ANNOUNCEMENT_SECONDS = 1.0
_SKILL_TOOLS = ("read_skill", "run_skill_script")


class Result(NamedTuple):
    output: Json
    is_error: bool


def names(session: Session) -> list[str]:
    """The session's platform tools. Skills bring theirs, whatever the profile's `tools` says."""
    implied = _SKILL_TOOLS if session.profile.skills else ()
    return [*session.toolkit, *(name for name in implied if name not in session.toolkit)]


def unknown(session: Session, name: str) -> Forbidden:
    """The worker has announced this call too, so it is counted."""
    if session.run:
        session.run.tool_calls += 1
    return Forbidden(f"the tool {name[:100]!r} is not in this session's toolkit")


async def invoke(session: Session, name: str, arguments: object, call_id: str | None = None) -> Result:
    """A tool that fails gives an error result. Only a call that may not be made at all raises."""
    run = session.run
    tool = run.tools.get(name) if run else None
    if tool is None and name not in names(session):
        raise unknown(session, name)
    if run is None or tool is None:
        raise Conflict("tools can be called only during a run")
    run.tool_calls += 1
    if len(dumps(arguments)) > _INPUT_BYTES:
        raise TooLarge(f"the tool's input is over the limit of {mebibytes(EVENT_BYTES)}")
    try:
        async with run.activity():
            # The worker's text comes over another connection. What preceded this call is there once it is announced.
            ordinal = run.tool_calls
            if not await run.announced.until(lambda: run.announced_tool_calls >= ordinal, _ANNOUNCEMENT_SECONDS):
                run.announced_tool_calls = ordinal
            return await _recorded(run, tool, arguments, call_id or ids.new_id("call"))
    except Fenced:
        raise Conflict("the session has been taken from this runner") from None


async def _recorded(run: Run, tool: Tool, arguments: object, call_id: str) -> Result:
    shown = arguments if isinstance(arguments, dict) else {"arguments": arguments}
    run.report_usage()
    run.emit("tool_call", toolCallId=call_id, toolName=tool.name, input=shown)
    attributes = {"gen_ai.tool.name": tool.name, "gen_ai.tool.call.id": call_id}
    span = run.span(f"execute_tool {tool.name}", {"gen_ai.operation.name": "execute_tool", **attributes})
    result = Result({"error": "the call was stopped before the tool ended, so its effect is unknown"}, True)
    try:
        # Committed under the session's epoch first: a runner that has lost the session never gets past this.
        await run.flush()
        result = await _attempt(Call(run, span.traceparent), tool, arguments)
    finally:
        with suppress(TooLarge):
            run.emit("tool_result", toolCallId=call_id, output=result.output, isError=result.is_error)
        span.end(error="tool_error" if result.is_error else None)
        metrics.TOOL_CALLS.labels("error" if result.is_error else "ok").inc()
    run.flush_soon()
    return result


async def _attempt(call: Call, tool: Tool, arguments: object) -> Result:
    run = call.run
    run.running_tools += 1
    try:
        if run.running_tools > _PARALLEL_CALLS:
            raise Invalid(f"more than {_PARALLEL_CALLS} tool calls are under way at once")
        if not isinstance(arguments, dict):
            raise Invalid("the arguments must be one JSON object")
        gated = toolsets.select(run.session.profile.approvals or (), tool.names, {})
        await run.runner.approvals.require(run, gated[0] if gated else tool.name, arguments)
        output = strict_json(await tool.function(call, arguments))
    except OrcaError as error:
        return Result({"error": str(error)[:8000]}, True)
    except Fenced:
        raise
    except Exception as error:
        log.exception("the tool %s failed", tool.name, extra={"run_id": run.id, "session_id": run.session.id})
        return Result({"error": f"the tool failed with {type(error).__name__}: see the runner's log"}, True)
    finally:
        run.running_tools -= 1
    if len(encoded := dumps(output)) > TOOL_OUTPUT_BYTES:
        output = {
            "truncated": True,
            "bytes": len(encoded),
            "start": encoded[: TOOL_OUTPUT_BYTES // 2].decode(errors="ignore"),
        }
    return Result(output, False)
