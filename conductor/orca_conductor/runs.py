"""The run service. Every front door submits, follows and cancels runs here."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass

import aiohttp

from orca_conductor import metrics, placing
from orca_conductor.members import Runner
from orca_core import events, ids, tracing
from orca_core.codec import line_batches
from orca_core.dispatch import SESSION_ID_HEADER, Dispatch, Submission
from orca_core.errors import Conflict, Invalid, Misdirected, NotFound, OrcaError, Unavailable
from orca_core.profiles import Profile
from orca_core.shares import Shares
from orca_core.store import profiles, sessions
from orca_core.store import runs as stored
from orca_core.wire import TenantLimits, Wire
lazy from orca_conductor.conductor import Conductor

_PENDING_SUBMISSIONS = 2000
_OPEN_STREAMS = 20_000
_STORE_POLL_SECONDS = 0.5
_SILENT = (aiohttp.ClientError, TimeoutError)


@dataclass
class RunHandle:
    """A run that exists, and that its tenant may see."""

    tenant: str
    run_id: str
    session_id: str
    attached: aiohttp.ClientResponse | None = None
    """Its events from the first, if they came with the runner's acceptance."""


class Termination(Wire):
    run_id: str
    cancelled: bool
    session_released: bool
    claim_stolen: bool
    status_written: bool


class RunService:
    def __init__(self, conductor: Conductor) -> None:
        self._conductor = conductor
        self._store = conductor.store
        self._members = conductor.members
        self._submissions = Shares("submissions at once", _PENDING_SUBMISSIONS)
        self._streams = Shares("open streams", _OPEN_STREAMS)
        metrics.STREAMS.set_function(lambda: self._streams.total)

    async def submit(self, submission: Submission, *, follow: bool = False) -> RunHandle:
        """Returns once the run is committed. With `follow`, the caller must go on to follow the handle."""
        span = tracing.Span("submit run", submission.traceparent, {"orca.tenant": submission.tenant}, "SERVER")
        submission.traceparent, code = span.traceparent, 500
        try:
            if follow:
                self.require_stream(submission.tenant)
            with self._submissions.held_by(submission.tenant):
                limits = (await self._conductor.auth.open_tenant(submission.tenant)).limits
                wait = self._conductor.settings.placement_wait_seconds
                handle = await placing.patiently(lambda: self._attempt(submission, limits, follow), wait)
            code = 202
            return handle
        except OrcaError as error:
            code = error.status
            raise
        finally:
            metrics.SUBMISSIONS.labels(code).inc()
            span.end(error=None if code == 202 else str(code))

    async def _attempt(self, submission: Submission, limits: TenantLimits | None, follow: bool) -> RunHandle:
        tenant, task = submission.tenant, submission.task
        if earlier := await self._already_submitted(submission):
            return earlier

        async def offer(runner: Runner, profile: Profile | None = None, hydrate: bool = False) -> RunHandle:
            extra = {"run_id": ids.run_id(runner.hash), "profile": profile, "hydrate": hydrate, "follow": follow}
            try:
                return await self._dispatch(runner, Dispatch(**submission.__dict__, **extra, limits=limits))
            except (Conflict, Misdirected) as error:
                # The session may be busy, or the key taken, with the twin of this very request.
                if twin := await self._already_submitted(submission):
                    return twin
                if isinstance(error, Conflict) and task.session_id:
                    await self._require_busy(tenant, task.session_id)
                raise

        if not task.session_id:
            profile = await self._store.peek(profiles.get, tenant, task.profile)
            return await placing.on_any(self._members, profile, tenant, lambda runner: offer(runner, profile))
        if first_home := self._members.holder_of(task.session_id):
            with suppress(*placing.NOT_TAKEN):
                return await offer(first_home)
        row = await self._store.peek(sessions.find, tenant, task.session_id)
        sessions.refuse_if_ended(row)
        if not row.owner:
            snapshot = Profile.model_validate(row.snapshot["profile"])
            return await placing.on_any(self._members, snapshot, tenant, lambda runner: offer(runner, hydrate=True))
        if owner := self._members.holder_of(row.owner):
            return await offer(owner, hydrate=True)
        raise Misdirected(f"the runner of session {row.id} does not answer, and its lease has not run out yet")

    async def _require_busy(self, tenant: str, session_id: str) -> None:
        """A run's end shows in the store first. Its runner may not have heard yet, and a client may have."""
        row = await self._store.peek(sessions.find, tenant, session_id)
        sessions.refuse_if_ended(row)
        if not row.run_id:
            raise Misdirected(f"the runner of session {session_id} has yet to let go of its last run")

    async def _already_submitted(self, submission: Submission) -> RunHandle | None:
        key, task = submission.idempotency_key, submission.task
        run = await self._store.peek(stored.by_idempotency_key, submission.tenant, key) if key else None
        if run is None:
            return None
        if (run.profile, run.task["prompt"], run.session_id) != (
            task.profile,
            task.prompt,
            task.session_id or run.session_id,
        ):
            raise Invalid(f"this Idempotency-Key was used for another request, which started run {run.id}")
        return RunHandle(run.tenant, run.id, run.session_id)

    async def _dispatch(self, runner: Runner, dispatch: Dispatch) -> RunHandle:
        try:
            async with runner.dispatching:
                if not runner.answers:
                    raise Misdirected("a runner stopped answering")
                response = await runner.request("POST", "/runner/run", dispatch)
        except placing.NOT_TAKEN:
            raise
        except _SILENT:
            # The runner may have accepted the run, or may yet. The store decides, once and for all.
            run = await self._store.write(stored.settle, dispatch.tenant, dispatch.run_id, time.time())
            if run is None:
                raise Misdirected("a runner stopped answering before it accepted the run") from None
            return RunHandle(run.tenant, run.id, run.session_id)
        if not dispatch.follow:
            response.release()
        attached = response if dispatch.follow else None
        return RunHandle(dispatch.tenant, dispatch.run_id, response.headers[SESSION_ID_HEADER], attached)

    async def find(self, tenant: str, run_id: str, cursor: int = 0) -> RunHandle:
        run = await self._store.peek(stored.find, tenant, run_id)
        if cursor and cursor > (last := await self._store.peek(stored.last_seq, run_id)):
            raise Invalid(f"the cursor {cursor} is past the run's latest event, {last}")
        return RunHandle(tenant, run_id, run.session_id)

    def require_stream(self, tenant: str) -> None:
        """Refuses now, while that can still be a status, a stream that there is no room for."""
        with self._streams.held_by(tenant):
            pass

    async def follow(self, run: RunHandle, cursor: int = 0) -> AsyncGenerator[list[bytes]]:
        """Batches of encoded events after `cursor`, through the terminal one. A quiet run gives empty batches."""
        self._streams.take(run.tenant, from_reserve=True)
        try:
            while True:
                ended = False
                async with aclosing(self._from_runner(run, cursor)) as batches:
                    async for lines in batches:
                        cursor, ended = cursor + len(lines), ended or (bool(lines) and events.is_terminal(lines[-1]))
                        yield lines
                if ended:
                    return
                try:
                    # The status is read first: once a run has ended, all its events are there.
                    status = (await self._store.peek(stored.find, run.tenant, run.run_id)).status
                    while lines := await self._store.read(stored.events_after, run.run_id, cursor):
                        cursor += len(lines)
                        yield lines
                        if events.is_terminal(lines[-1]):
                            return
                    if status != "running":
                        return
                except NotFound:
                    return
                except Unavailable:
                    pass
                yield []
                await asyncio.sleep(_STORE_POLL_SECONDS)
        finally:
            self._streams.give_back(run.tenant)

    async def _from_runner(self, run: RunHandle, cursor: int) -> AsyncGenerator[list[bytes]]:
        runner, response, run.attached = self._members.holder_of(run.run_id), run.attached, None
        with suppress(OrcaError, *_SILENT):
            if response is None and runner:
                async with asyncio.timeout(3):
                    response = await runner.request("GET", f"/runner/runs/{run.run_id}/events?after={cursor}")
            if response is None:
                return
            streams = runner.streams if runner else set()
            streams.add(response)
            try:
                async for lines in line_batches(response.content.iter_any()):
                    yield lines
            finally:
                streams.discard(response)
                response.release()

    async def events(self, run: RunHandle) -> AsyncGenerator[list[bytes]]:
        """The events that are stored now, without waiting for more."""
        cursor = 0
        while lines := await self._store.read(stored.events_after, run.run_id, cursor):
            cursor += len(lines)
            yield lines

    async def cancel(self, tenant: str, run_id: str, message: str = "the run was cancelled") -> bool:
        """False if the run had already ended."""
        if (await self._store.peek(stored.find, tenant, run_id)).status != "running":
            return False
        answer = await self._ask_to_cancel(run_id, message, wait_seconds=1)
        if answer is None and (await self._store.peek(stored.find, tenant, run_id)).status == "running":
            raise Unavailable(f"the run's runner does not answer: POST /api/runs/{run_id}/terminate ends it regardless")
        return bool(answer and answer["cancelled"])

    async def terminate(self, tenant: str, run_id: str, message: str = "the run was terminated") -> Termination:
        """Asks first. A runner that has not ended the run in time loses the session."""
        run = await self._store.peek(stored.find, tenant, run_id)
        cancelled = stolen = False
        if run.status == "running":
            answer = await self._ask_to_cancel(run_id, message, wait_seconds=2)
            if not (answer and answer["ended"]):
                epoch = await self._store.write(sessions.force_end_run, tenant, run.session_id, run_id, message)
                if stolen := epoch is not None:
                    await self._conductor.sessions.tell_to_forget(run_id, run.session_id, epoch)
            cancelled = stolen or bool(answer and answer["cancelled"])
        return Termination(
            run_id=run_id, cancelled=cancelled, session_released=True, claim_stolen=stolen, status_written=cancelled
        )

    async def _ask_to_cancel(self, run_id: str, message: str, wait_seconds: float) -> dict[str, bool] | None:
        if runner := self._members.holder_of(run_id):
            with suppress(NotFound, Misdirected, *_SILENT):
                order = {"message": message, "waitSeconds": wait_seconds}
                return dict(await runner.ask("POST", f"/runner/runs/{run_id}/cancel", order, wait_seconds + 2))
        return None
