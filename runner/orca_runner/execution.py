"""One run, from its acceptance to its terminal event."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from structlog.contextvars import bind_contextvars

from orca_core.codec import Json
from orca_core.errors import Invalid, OrcaError, TooLarge
from orca_core.limits import ANSWER_BYTES, EVENT_BYTES, mebibytes
from orca_core.store import ledger
from orca_core.store import sessions as stored
from orca_core.store.commits import Change
from orca_runner import briefing, checkpoints, metrics, workspace
from orca_runner.checkpoints import Checkpoint
from orca_runner.journal import Fenced
from orca_runner.run import Run
from orca_runner.sandboxes.sandbox import NeverStarted, WorkerLost

log = logging.getLogger(__name__)
_RUNTIME_SESSION_ID = re.compile(r"[\w.-]{1,200}", re.ASCII)
_SANDBOX_ATTEMPTS = 3


async def execute(run: Run, release: Callable[[], None]) -> None:
    session, change = run.session, run.session.change()
    bind_contextvars(run_id=run.id, session_id=session.id)
    identity = {"gen_ai.agent.name": session.profile.name, "gen_ai.conversation.id": session.id, "orca.run.id": run.id}
    span = run.span(f"invoke_agent {session.profile.name}", {"gen_ai.operation.name": "invoke_agent", **identity})
    run.traceparent = span.traceparent
    limit = session.profile.limits.timeout_seconds
    overdue = f"the run reached its limit timeoutSeconds of {limit}"
    timer = asyncio.get_running_loop().call_later(limit, run.end, "error", overdue)
    try:
        with suppress(Fenced):
            seal_conversation = await _converse(run)
            timer.cancel()
            await run.activities_ended()
            if session.sandbox and session.sandbox.dirty:
                await run.flush()
                run.unstored = await workspace.save(run.runner, session, change) or run.unstored
            if run.unstored:
                _without_workspace(run, run.unstored)
            if seal_conversation:
                seal_conversation(change)
            await _finish(run, change, release)
    finally:
        timer.cancel()
        release()
        status = run.outcome.status if run.outcome else "interrupted"
        span.end(error=None if status == "ok" else status)
        if not run.log.closed:
            # Nothing was written, so the store still counts the session as ours. The ownership check frees it.
            run.runner.sessions.drop(session)


async def _converse(run: Run) -> Callable[[Change], None] | None:
    """Gives the run its outcome. After a whole answer, the result adds the conversation to a change."""
    try:
        async with run.activity():
            brief = await briefing.prepare(run)
            span = run.span("worker", {"orca.worker.mode": run.session.profile.worker_mode}, "CLIENT")
            run.traceparent = span.traceparent
            try:
                message, seal = await _ask_worker(run, brief)
            finally:
                span.end()
    except OrcaError as error:
        run.end("error", str(error))
    except Fenced:
        raise
    except Exception:
        log.exception("the run failed")
        run.end("error", "internal error: see the runner's log")
    else:
        return seal if run.end("ok", message) else None
    return None


async def _ask_worker(run: Run, brief: briefing.Briefing) -> tuple[str, Callable[[Change], None]]:
    if run.session.profile.worker_mode == "static":
        async with run.runner.shared_worker.run(briefing.envelope(run, brief)) as answer:
            return await _listen(run, answer)
    attempts = _SANDBOX_ATTEMPTS
    while True:
        sandbox = await workspace.sandbox_of(run)
        try:
            async with sandbox.ask({"type": "run", "envelope": briefing.envelope(run, brief)}) as answer:
                return await _listen(run, answer)
        except NeverStarted:
            # The sandbox died idle and nobody had noticed. Nothing has been done, so another can take its place.
            attempts -= 1
            if not attempts or run.turns or run.tool_calls:
                raise


async def _listen(run: Run, answer: AsyncIterator[list[Json]]) -> tuple[str, Callable[[Change], None]]:
    """The worker is not trusted. Only text and state are taken from it: tool calls and usage are our own record."""
    conversation = Checkpoint(run.runner.journal, run.session, "conversation", run.id, checkpoints.CONVERSATION_QUOTA)
    spoken = False
    async for events in answer:
        for event in events:
            match event.get("type"):
                case "assistant" | "progress" as kind:
                    run.emit(kind, message=_message(event, EVENT_BYTES // 8))
                    if kind == "assistant" and not spoken:
                        spoken = True
                        metrics.FIRST_TOKEN.observe(time.time() - run.started_at)
                        # The first text does not wait for the last commit, if the end came with it.
                        await run.flush()
                case "tool_call":
                    run.announced_tool_calls += 1
                    run.announced.notify()
                case "state":
                    await conversation.add(event)
                case "state_lost":
                    await checkpoints.set_aside(run, "conversation", _message(event, 1000))
                case "error":
                    raise OrcaError(_message(event, ANSWER_BYTES)[:8000])
                case "result":
                    return _message(event, ANSWER_BYTES), _sealing(run, conversation, event)
                case _:
                    raise Invalid("the worker sent an event of a kind that it may not send")
        await run.flush()
    raise WorkerLost("the worker stopped before it had answered")


def _message(event: Json, limit: int) -> str:
    message = event.get("message")
    if not isinstance(message, str):
        raise Invalid("the worker sent an event with no message")
    if len(message) > limit:
        raise TooLarge(f"the worker sent an event over the limit of {mebibytes(limit)}")
    return message


def _sealing(run: Run, conversation: Checkpoint, result: Json) -> Callable[[Change], None]:
    reset, handle = bool(result.get("reset")), result.get("runtimeSessionId")
    conversation.require_room(reset=reset)
    if handle is not None and not (isinstance(handle, str) and _RUNTIME_SESSION_ID.fullmatch(handle)):
        raise Invalid("the worker sent a malformed runtimeSessionId")

    def seal(change: Change) -> None:
        conversation.seal(change, reset=reset)
        run.session.metadata["runtimeSessionId"] = handle
        run.session.metadata["unsettledRuns"] = []

    return seal


def _without_workspace(run: Run, problem: str) -> None:
    """A run is `ok` only if all of its state is stored. Its conversation still is."""
    assert run.outcome
    if run.outcome.status == "ok":
        run.outcome = run.outcome._replace(status="error", message=f"the answer is complete, but {problem}")
    else:
        run.progress(problem)


async def _finish(run: Run, change: Change, release: Callable[[], None]) -> None:
    """One commit holds the terminal event, both statuses and the state. The session is free before any is shown."""
    runner, session = run.runner, run.session
    if session.gone:
        return
    assert run.outcome
    status, message = run.outcome
    run.report_usage()
    if status == "ok":
        run.log.add("result", message=message)
    else:
        run.log.add("error", message=message, status=status)
        runner.sessions.renew_token(session)
    run.closed = True
    session.status, session.last_used_at = stored.status_after(status), time.time()
    session.metadata["lastRunStatus"] = status
    if run.tool_calls and session.part("conversation")["checkpoint"] != run.id:
        session.metadata["unsettledRuns"] = stored.with_unsettled(session.metadata["unsettledRuns"], run.id)
    change.session = session.columns(runner.journal.lease.id)
    change.run = run.columns(status, session.last_used_at) | {"key": run.id}
    model = ":".join(session.profile.provider_and_model)
    times = run.started_at, session.last_used_at
    change.ended = ledger.Ended(run.id, session.tenant, session.profile.name, model, status, *times, run.usage)
    show = run.log.stage(change)

    def conclude() -> None:
        release()
        runner.sessions.rest(session)
        show()
        run.log.close()

    runner.delegation.cancel_children(run)
    await runner.journal.commit(change, conclude)
    metrics.RUNS.labels(session.profile.runtime, status).inc()
    metrics.RUN_SECONDS.observe(session.last_used_at - run.started_at)
    if status != "ok":
        log.info("the run ended", extra={"status": status})
