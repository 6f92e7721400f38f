"""Accepting runs. A run exists once its row is committed, and only then does its conductor hear of it."""

import time
from collections.abc import Iterator

from orca_core.dispatch import HEARTBEAT_SECONDS, Dispatch
from orca_core.errors import Conflict, Invalid, Misdirected, NotFound, Unavailable
from orca_core.limits import LARGE_BODIES_BYTES, SMALL_BODY_BYTES
from orca_core.shares import Shares
from orca_runner import budget, execution
from orca_runner.journal import Fenced, Taken
from orca_runner.run import Run
lazy from orca_runner.runner import Runner

_PROMPT_EXCERPT = 200
# A conductor waits three heartbeats for an answer. A run that its client was told had failed must not start later.
_ACCEPT_SECONDS = 2 * HEARTBEAT_SECONDS


class Runs:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._live: dict[str, Run] = {}
        self._slots = Shares("live runs", runner.settings.max_runs)
        # Those that hold or await a sandbox. Its capacity follows the pool's.
        self._sandbox_slots = Shares("runs waiting for a sandbox", 0)
        self._large_prompts = Shares("live runs with large prompts", LARGE_BODIES_BYTES)

    def __iter__(self) -> Iterator[Run]:
        return iter(list(self._live.values()))

    def __len__(self) -> int:
        return len(self._live)

    def find(self, run_id: str) -> Run | None:
        return self._live.get(run_id)

    def get(self, run_id: str) -> Run:
        if run := self.find(run_id):
            return run
        raise NotFound(f"run {run_id!r} is not live on this runner")

    async def accept(self, dispatch: Dispatch) -> Run:
        try:
            return await self._accept(dispatch, time.monotonic() + _ACCEPT_SECONDS)
        except Unavailable as error:
            raise Misdirected(str(error)) from None

    async def _accept(self, dispatch: Dispatch, deadline: float) -> Run:
        runner, task = self._runner, dispatch.task
        runner.journal.require_healthy()
        await budget.require_daily_tokens(runner.store, dispatch)
        if task.session_id:
            session = await runner.sessions.resume(dispatch.tenant, task.session_id, hydrate=dispatch.hydrate)
            if session.profile.name != task.profile:
                raise Invalid(f"session {session.id} belongs to profile {session.profile.name!r}, not {task.profile!r}")
            if session.run:
                raise Conflict("session busy")
        elif dispatch.profile:
            session = runner.sessions.mint(dispatch.tenant, dispatch.profile, dispatch.scope)
        else:
            raise Invalid("a run needs a profile or a session")
        run = session.run = Run(runner, session, dispatch)
        held: list[tuple[Shares, int]] = []
        try:
            for shares, amount in self._needs(run):
                shares.take(session.tenant, amount, from_reserve=bool(dispatch.lineage))
                held.append((shares, amount))
            self._live[run.id] = run
            await self._commit(run, dispatch, deadline)
        except BaseException:
            self._release(run, held)
            run.log.close()
            if not session.stored:
                runner.sessions.drop(session)
            runner.sessions.rest(session)
            raise
        runner.tasks.start(execution.execute(run, lambda: self._release(run, held)))
        return run

    def _needs(self, run: Run) -> Iterator[tuple[Shares, int]]:
        yield self._slots, 1
        if run.session.profile.worker_mode == "sandbox":
            self._sandbox_slots.capacity = self._runner.pool.capacity
            yield self._sandbox_slots, 1
        if (size := len(run.task.prompt)) > SMALL_BODY_BYTES:
            yield self._large_prompts, size

    def _release(self, run: Run, held: list[tuple[Shares, int]]) -> None:
        self._live.pop(run.id, None)
        while held:
            shares, amount = held.pop()
            shares.give_back(run.session.tenant, amount)

    async def _commit(self, run: Run, dispatch: Dispatch, deadline: float) -> None:
        session, task, journal = run.session, run.task, self._runner.journal
        excerpt = task.prompt[:_PROMPT_EXCERPT]
        task.id, task.session_id = task.id or run.id, session.id
        task.title = task.title or " ".join(excerpt.split())[:80]
        before = session.status, session.last_prompt
        session.status, session.last_prompt, session.last_used_at = "running", excerpt, time.time()
        session.metadata["runCount"] += 1
        change, columns = session.change(), session.columns(journal.lease.id, run.id)
        change.deadline = deadline
        if session.stored:
            change.session = columns
        else:
            change.new_session = session.new_row(columns)
        change.new_run = run.columns() | {
            "id": run.id,
            "tenant": session.tenant,
            "session_id": session.id,
            "profile": task.profile,
            "model": ":".join(session.profile.provider_and_model),
            "started_at": run.started_at,
            "idempotency_key": dispatch.idempotency_key,
            "parent_id": run.lineage and run.lineage.parent_id,
            "root_id": run.lineage and run.lineage.root_id,
            "task": task,
        }
        # A parent that waits for its child already holds one of the tenant's places.
        if dispatch.limits and not run.lineage:
            change.max_running = dispatch.limits.max_concurrent_runs
        try:
            await journal.commit(change)
        except Exception as error:
            session.status, session.last_prompt = before
            session.metadata["runCount"] -= 1
            if isinstance(error, Taken | Fenced):
                raise Misdirected("the session has moved, or an id or the idempotency key is taken") from None
            raise
        session.stored = True
