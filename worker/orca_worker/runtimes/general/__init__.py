"""The `general` runtime: a tool loop over whichever dialect the profile's provider speaks."""

import asyncio

from orca_core import lazy
from orca_core.codec import line, loads
from orca_core.errors import Invalid
from orca_worker import runtimes
from orca_worker.runtimes.general import deferred
from orca_worker.runtimes.general.model import Call, Model
from orca_worker.turn import ContextFull, RunFailed, ToolResult, Turn

_PARALLEL_CALLS = 16
deferred.install()


async def run(turn: Turn) -> None:
    model: Model = (await lazy.load(runtimes.DIALECT_MODULES[turn.envelope["gateway"]["dialect"]])).Model(turn)
    turn.history += line({"role": "user", "content": turn.envelope["subtask"]["prompt"]})
    while True:
        try:
            messages, calls = await model.complete()
        except ContextFull as error:
            _forget_oldest(turn, error)
            continue
        turn.history += b"".join(map(line, messages))
        if not calls:
            return
        results: list[ToolResult] = []
        for start in range(0, len(calls), _PARALLEL_CALLS):
            results += await asyncio.gather(*(_invoke(turn, call) for call in calls[start : start + _PARALLEL_CALLS]))
        turn.history += b"".join(map(line, model.tool_results(list(zip(calls, results, strict=True)))))


async def _invoke(turn: Turn, call: Call) -> ToolResult:
    try:
        arguments = loads(call.arguments.encode() or b"{}")
    except Invalid:
        # The runner records the call, and tells the model what is wrong with it.
        arguments = call.arguments
    return await turn.invoke(call.id, call.name, arguments)


def _forget_oldest(turn: Turn, error: ContextFull) -> None:
    """Drops the older half of the exchanges, whole, so that no tool call loses its result."""
    lines = turn.history.splitlines(keepends=True)
    messages = enumerate(map(loads, lines))
    starts = [index for index, one in messages if one.get("role") == "user" and isinstance(one.get("content"), str)]
    if len(starts) < 2:
        raise RunFailed(f"this prompt and its tool results alone do not fit the model's context window: {error}")
    dropped = len(starts) // 2
    turn.history = b"".join(lines[starts[dropped] :])
    turn.progress(
        f"the conversation outgrew the model's context window, so its {dropped} oldest exchanges were dropped"
    )
