"""A session's sandbox and the files in it: got on first use, restored on first touch, stored after each run."""

import asyncio
import secrets
from collections.abc import AsyncIterator

from orca_core.codec import Json
from orca_core.errors import OrcaError, Overloaded
from orca_core.limits import MIB
from orca_core.store import sessions as stored
from orca_core.store.commits import Change
from orca_runner import checkpoints
from orca_runner.checkpoints import Checkpoint
from orca_runner.journal import persistently
from orca_runner.sandboxes.sandbox import Sandbox, WorkerLost
from orca_runner.session import Session
lazy from orca_runner.run import Run
lazy from orca_runner.runner import Runner

_EXPORT_SECONDS = 300


class ShellError(OrcaError):
    """The sandbox's shell refused a request, or failed at it."""


async def sandbox_of(run: Run) -> Sandbox:
    runner, session = run.runner, run.session
    if session.sandbox is None:
        limit = run.tenant_limits.max_sandboxes if run.tenant_limits else None
        if limit is not None and not await persistently(
            lambda: runner.store.write(stored.take_sandbox, session.tenant, session.id, limit)
        ):
            raise Overloaded(f"the tenant's limit maxSandboxes of {limit} is reached, and all of them are busy")
        # The pool binds it. By the time this resumes, it may already be lost and unbound again.
        return await runner.pool.acquire(session, run.depth, run.progress)
    return session.sandbox


async def shell(run: Run, request: Json) -> Json:
    """One operation of orca_core.shell. Its answer comes from the sandbox, and is not trusted."""
    async with run.session.workspace_lock:
        sandbox = await sandbox_of(run)
        if not sandbox.restored:
            await _restore(run, sandbox)
    await run.require_session()
    async with sandbox.ask({"type": "shell", "request": request}) as answer:
        sandbox.dirty = True
        return await _result(answer)


async def _result(answer: AsyncIterator[list[Json]]) -> Json:
    async for events in answer:
        for event in events:
            if event.pop("type", None) == "result":
                return event
            if event.get("unreachable"):
                raise WorkerLost(str(event.get("message"))[:2000])
            raise ShellError(str(event.get("message"))[:2000])
    raise WorkerLost("the sandbox's shell stopped before it had answered: it may have run out of memory")


async def _restore(run: Run, sandbox: Sandbox) -> None:
    session = run.session
    if checkpoint := session.part("workspace")["checkpoint"]:
        url = f"{run.runner.settings.worker_url}/runner/sessions/{session.id}/state/workspace"
        command = {"type": "import_state", "url": url, "token": session.token, "checkpoint": checkpoint}
        try:
            async with sandbox.ask(command) as answer:
                await _result(answer)
        except ShellError as error:
            await checkpoints.set_aside(run, "workspace", str(error))
        except BaseException:
            # Half a workspace must never be stored over the whole one, and the import may still be writing.
            run.runner.pool.retire(sandbox)
            raise
    sandbox.restored = True


async def save(runner: Runner, session: Session, change: Change) -> str | None:
    """Adds the files that changed to `change`, or says why it cannot."""
    sandbox = session.sandbox
    if not (sandbox and sandbox.restored):
        return None
    limit, name = runner.settings.workspace_limit_mb * MIB, secrets.token_hex(8)
    request = {"since": session.part("workspace")["checkpoint"], "checkpoint": name, "limit": limit}
    # Layers may add up to twice the files before the shell sends one whole layer in their place.
    checkpoint = Checkpoint(runner.journal, session, "workspace", name, 3 * limit + 64 * MIB)
    try:
        async with asyncio.timeout(_EXPORT_SECONDS):
            async with sandbox.ask({"type": "export_state", "part": "workspace", "request": request}) as answer:
                await checkpoint.receive(answer, change)
    except (OrcaError, TimeoutError) as error:
        return f"the workspace was not stored: {str(error) or f'it took more than {_EXPORT_SECONDS} s'}"
    sandbox.dirty = False
    return None
