"""The sandbox pool. One function, `balance`, moves it towards what is wanted, whatever has just changed."""

import asyncio
import logging
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from orca_core.envelope import POLL_SECONDS
from orca_core.errors import OrcaError
from orca_core.fleet import SandboxCounts
from orca_core.policy import SandboxTemplate
from orca_runner import metrics
from orca_runner.sandboxes.backend import Backend
from orca_runner.sandboxes.sandbox import Sandbox
from orca_runner.sandboxes.tokens import Tokens
from orca_runner.session import Session
lazy from orca_runner.runner import Runner

log = logging.getLogger(__name__)
_SILENCE_SECONDS = POLL_SECONDS + 20
# Starting the next warm sandbox must not compete with the first token of the run that took this one.
_REFILL_DELAY_SECONDS = 0.2
_RETRY_WAIT_SECONDS = 4


@dataclass(eq=False)
class _Waiter:
    session: Session
    depth: int
    template: SandboxTemplate
    key: str
    tell: Callable[[str], None]
    granted: asyncio.Future[Sandbox]
    since: float = field(default_factory=time.monotonic)


@dataclass
class _Trouble:
    reason: str
    pause: float
    retry_at: float

    def defeats(self, waiter: _Waiter) -> bool:
        """A run that comes just after a failure waits for a try of its own, if that is near."""
        return waiter.since <= self.retry_at - min(self.pause, _RETRY_WAIT_SECONDS)


class Pool:
    def __init__(self, runner: Runner, backend: Backend) -> None:
        self._runner = runner
        self._backend = backend
        self._sandboxes: dict[str, Sandbox] = {}
        self.tokens = Tokens()
        self._creating: dict[str, asyncio.Task[None]] = {}
        self._waiters: list[_Waiter] = []
        self._troubles: dict[str, _Trouble] = {}
        self._refill_at = 0.0
        self._template = SandboxTemplate()
        self._key = ""

    def __iter__(self) -> Iterator[Sandbox]:
        return iter(list(self._sandboxes.values()))

    @property
    def capacity(self) -> int:
        """How many runs may hold or await a sandbox."""
        size = self._runner.policy.sandboxes.max
        return size + max(100, 4 * size)

    def counts(self) -> SandboxCounts:
        states = Counter("bound" if one.session_id else "warm" if one.polled_at else "starting" for one in self)
        reasons = [one.reason for one in self._troubles.values()] + [
            one.pending_reason for one in self if not one.polled_at
        ]
        return SandboxCounts(**states, queued=len(self._waiters), problem=next(filter(None, reasons), None))

    def policy_changed(self) -> None:
        self._template = self._runner.policy.sandboxes.template()
        self._key = self._template.key
        self._troubles.clear()
        self.balance()

    async def acquire(self, session: Session, depth: int, tell: Callable[[str], None]) -> Sandbox:
        options = session.profile.sandbox
        template = self._runner.policy.sandboxes.template(options) if options else self._template
        key = template.key if options else self._key
        waiter = _Waiter(session, depth, template, key, tell, asyncio.get_running_loop().create_future())
        self._waiters.append(waiter)
        self.balance()
        metrics.SANDBOX_CLAIMS.labels("warm" if waiter.granted.done() else "cold").inc()
        try:
            if not waiter.granted.done():
                coming = any(one.key == key and not one.session_id for one in self)
                tell("starting a sandbox" if coming else "waiting for a free sandbox")
            return await waiter.granted
        finally:
            if waiter in self._waiters:
                self._waiters.remove(waiter)

    def balance(self) -> None:
        if not self._runner.started:
            return
        now, policy = time.monotonic(), self._runner.policy.sandboxes
        spare: dict[str, list[Sandbox]] = {}
        for sandbox in self._sandboxes.values():
            if not (sandbox.session_id or sandbox.leaving):
                spare.setdefault(sandbox.key, []).append(sandbox)
        for sandboxes in spare.values():
            sandboxes.sort(key=lambda one: not one.polls)
        unserved = []
        for waiter in self._in_turn():
            if spare.get(waiter.key):
                # One that is still starting is spoken for all the same.
                if (sandbox := spare[waiter.key].pop(0)).polls:
                    self._bind(sandbox, waiter)
            else:
                unserved.append(waiter)
        warm = 0 if self._runner.draining else policy.warm
        kept = spare.pop(self._key, [])
        for sandbox in (*kept[warm:], *(one for sandboxes in spare.values() for one in sandboxes)):
            self._remove(sandbox, "it is no longer wanted")
        kept = kept[:warm]
        self._make_room(unserved, kept, now)
        trouble = self._troubles.get(self._key)
        if not unserved and now >= max(self._refill_at, trouble.retry_at if trouble else 0):
            # While sandboxes keep failing, one at a time finds out whether they still do.
            for _ in range(min((min(warm, 1) if trouble else warm) - len(kept), policy.max - len(self._sandboxes))):
                self._create(self._template, self._key)

    def _in_turn(self) -> list[_Waiter]:
        """Delegated runs first, since their parents hold sandboxes. Then the tenant that has the fewest."""
        waiters = [waiter for waiter in self._waiters if not (waiter.granted.done() or waiter.session.gone)]
        if len(waiters) < 2:
            return waiters
        held, turns = Counter(sandbox.tenant for sandbox in self._sandboxes.values()), {}
        for waiter in waiters:
            held[waiter.session.tenant] += 1
            turns[waiter] = -waiter.depth, held[waiter.session.tenant]
        return sorted(waiters, key=turns.__getitem__)

    def _make_room(self, unserved: list[_Waiter], warm: list[Sandbox], now: float) -> None:
        if not unserved:
            return
        size = self._runner.policy.sandboxes.max
        holders = (self._runner.sessions.get(sandbox.session_id or "") for sandbox in self._sandboxes.values())
        freeing = sum(1 for session in holders if session and session.leaving)
        evictable = True
        for waiter in unserved:
            if (trouble := self._troubles.get(waiter.key)) and now < trouble.retry_at:
                if trouble.defeats(waiter):
                    waiter.granted.set_exception(OrcaError(f"no sandbox could be started: {trouble.reason}"))
                continue
            if len(self._sandboxes) >= size and warm:
                self._remove(warm.pop(), "its place is needed")
            if len(self._sandboxes) < size:
                self._create(waiter.template, waiter.key)
            elif freeing:
                freeing -= 1
            else:
                evictable = evictable and self._runner.sessions.give_up_sandbox()
                # Each level of delegation has one place beyond the limit, so parents can never starve children.
                if not evictable and len(self._sandboxes) < size + waiter.depth:
                    self._create(waiter.template, waiter.key)

    def _bind(self, sandbox: Sandbox, waiter: _Waiter) -> None:
        session = waiter.session
        sandbox.session_id, sandbox.tenant, session.sandbox = session.id, session.tenant, sandbox
        waiter.granted.set_result(sandbox)
        if (now := time.monotonic()) >= self._refill_at:
            self._refill_at = now + _REFILL_DELAY_SECONDS
        self._runner.tasks.start(self._after_binding(sandbox, session))

    async def _after_binding(self, sandbox: Sandbox, session: Session) -> None:
        await asyncio.sleep(_REFILL_DELAY_SECONDS + 0.01)
        self.balance()
        if not sandbox.gone:
            await self._backend.bound(sandbox.id, session.tenant, session.profile.name, session.id)

    def _create(self, template: SandboxTemplate, key: str) -> None:
        sandbox = Sandbox(f"sbx-{self._runner.hash}-{secrets.token_hex(5)}", template, key, self._lose)
        self._sandboxes[sandbox.id] = sandbox
        self.tokens.expect(sandbox)

        async def create() -> None:
            try:
                await self._backend.create(sandbox.id, sandbox.registration_token, template)
            except OrcaError as error:
                self._lose(sandbox, str(error))
            finally:
                del self._creating[sandbox.id]

        self._creating[sandbox.id] = self._runner.tasks.start(create())

    def destroy(self, sandbox: Sandbox, reason: str) -> None:
        self._remove(sandbox, reason)
        self.balance()

    def retire(self, sandbox: Sandbox) -> None:
        """It goes at once if it is free, and otherwise when its session has stored its state."""
        sandbox.leaving = True
        if sandbox.session_id:
            self._runner.sessions.sandbox_leaving(sandbox)
        else:
            self.destroy(sandbox, "it was asked to stop")

    def _remove(self, sandbox: Sandbox, reason: str) -> None:
        if self._sandboxes.pop(sandbox.id, None):
            self.tokens.revoke(sandbox)
            sandbox.close(reason)
            self._runner.sessions.sandbox_gone(sandbox)
            self._runner.tasks.start(self._delete(sandbox.id))

    async def _delete(self, sandbox_id: str) -> None:
        if creating := self._creating.get(sandbox_id):
            await asyncio.wait([creating], timeout=60)
        await self._backend.delete(sandbox_id)

    def pending(self, sandbox_id: str, reason: str) -> None:
        sandbox = self._sandboxes.get(sandbox_id)
        if sandbox and not any(one.key == sandbox.key and one.pending_reason == reason for one in self):
            for waiter in self._waiters:
                if waiter.key == sandbox.key:
                    waiter.tell(f"the sandbox is not ready yet: {reason}")
        if sandbox:
            sandbox.pending_reason = reason

    def lost(self, sandbox_id: str, reason: str) -> None:
        if sandbox := self._sandboxes.get(sandbox_id):
            self._lose(sandbox, reason)

    def _lose(self, sandbox: Sandbox, reason: str) -> None:
        if sandbox.gone:
            return
        log.warning("sandbox %s is lost: %s", sandbox.id, reason)
        metrics.SANDBOX_FAILURES.inc()
        if sandbox.polled_at is None:
            earlier, now = self._troubles.get(sandbox.key), time.monotonic()
            if earlier is None or now >= earlier.retry_at:
                pause = min(2 * earlier.pause, 60) if earlier else 1
                self._troubles[sandbox.key] = _Trouble(reason, pause, now + pause)
        self.destroy(sandbox, reason)

    @contextmanager
    def polling(self, sandbox: Sandbox) -> Iterator[None]:
        """A sandbox is ready for as long as its worker has a poll open."""
        if sandbox.polled_at is None:
            self._troubles.pop(sandbox.key, None)
        sandbox.polls, sandbox.polled_at = sandbox.polls + 1, time.monotonic()
        try:
            if not sandbox.session_id:
                self.balance()
            yield
        finally:
            sandbox.polls -= 1

    async def check(self) -> None:
        now, patience = time.monotonic(), self._runner.settings.sandbox_start_seconds
        for sandbox in self:
            if sandbox.polled_at is None and now - sandbox.created_at > patience:
                self._lose(sandbox, sandbox.pending_reason or f"it was not ready within {patience:g} s")
            elif sandbox.polled_at and not sandbox.polls and now - sandbox.polled_at > _SILENCE_SECONDS:
                self._lose(sandbox, "its worker stopped polling")
        self._troubles = {
            key: one for key, one in self._troubles.items() if key == self._key or now < one.retry_at + 300
        }
        self.balance()
