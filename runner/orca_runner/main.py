"""A runner's life: take a lease, serve, and on SIGTERM hand everything back."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack, suppress

from orca_core import logs, serving, tracing
from orca_core.errors import OrcaError, Unavailable
from orca_core.settings import RunnerSettings
from orca_core.store import orphans
from orca_core.store.database import open_database
from orca_core.tasks import Tasks
from orca_runner import metrics, routes
from orca_runner.journal import persistently
from orca_runner.runlog import RunLog
from orca_runner.runner import Runner

log = logging.getLogger(__name__)
_WIND_DOWN_SECONDS = 25


def main() -> None:
    settings = RunnerSettings()
    logs.configure("runner", settings.log_level)
    with tracing.exporting("runner"):
        serving.run(_serve(settings))


async def _serve(settings: RunnerSettings) -> None:
    async with AsyncExitStack() as resources:
        store = await resources.enter_async_context(open_database(settings.database_url.get_secret_value()))
        runner = Runner(settings, store, resources)
        if settings.run_log:
            runner.journal.on_commit = RunLog(settings.run_log).record
        apps = routes.apps(runner)
        stop = serving.stop_requested()
        # Listening comes before the lease: a second process on these ports must not supersede the first.
        await resources.enter_async_context(serving.listening(settings.host, apps))
        await runner.journal.acquire(supersede=True)
        resources.push_async_callback(_release, runner)
        keeping = (await resources.enter_async_context(Tasks())).start(runner.journal.keep())
        keeping.add_done_callback(lambda _: stop.set())
        await resources.enter_async_context(runner.backend.running(runner.pool, runner.set_policy))
        await resources.enter_async_context(runner.tasks)
        _start(runner)
        await stop.wait()
        if keeping.done():
            raise OrcaError("the runner can no longer write to the store: its log above says why")
        await _drain(runner)


def _start(runner: Runner) -> None:
    runner.started = True
    runner.tasks.start(persistently(lambda: orphans.free(runner.store)))
    runner.tasks.every(1, runner.pool.check)
    runner.tasks.every(1, runner.sessions.hibernate_idle)
    runner.tasks.every(runner.settings.lease_seconds / 5, runner.sessions.check_ownership)
    if runner.shared_worker.url:
        runner.tasks.every(5, runner.probe_shared_worker)
    metrics.LIVE_RUNS.set_function(lambda: len(runner.runs))
    metrics.SESSIONS.set_function(lambda: len(runner.sessions))
    metrics.STORE_UP.set_function(lambda: runner.journal.problem is None)
    metrics.SANDBOX_QUEUE.set_function(lambda: runner.pool.counts().queued)
    for state in ("starting", "warm", "bound"):
        metrics.SANDBOXES.labels(state).set_function(lambda state=state: getattr(runner.pool.counts(), state))  # type: ignore[misc]
    log.info("runner %s is serving at %s", runner.hash, runner.settings.base_url)


async def _drain(runner: Runner) -> None:
    runner.stopping = True
    grace = runner.settings.stop_grace_seconds
    log.info("stopping: waiting for %d live runs", len(runner.runs))
    runner.pool.balance()
    await runner.sessions.hibernate_idle()
    if not await _emptied(runner, runner.policy.max_run_seconds if grace is None else grace):
        for run in runner.runs:
            run.end("interrupted", "the run was interrupted: its runner had to stop before it ended")
        await _emptied(runner, _WIND_DOWN_SECONDS)
    runner.started = False


async def _emptied(runner: Runner, seconds: float) -> bool:
    """False if the time ran out, or if the store has gone for good and no session can be handed back."""
    sessions, deadline = runner.sessions, time.monotonic() + seconds
    while not await sessions.changed.until(lambda: not len(sessions), min(1, deadline - time.monotonic())):
        if time.monotonic() >= deadline or (runner.journal.problem and await runner.backend.is_being_removed()):
            return False
    return True


async def _release(runner: Runner) -> None:
    """If the store is away, the lease expires by itself."""
    with suppress(Unavailable, TimeoutError):
        async with asyncio.timeout(5):
            await runner.journal.release()
            await orphans.free(runner.store)
