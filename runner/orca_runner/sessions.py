"""The sessions that this runner holds: how they arrive, and how they leave."""

import asyncio
import time
from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import suppress

from orca_core import ids, placement, toolsets
from orca_core.dispatch import NewSession
from orca_core.errors import Misdirected, Unauthorized, Unavailable
from orca_core.profiles import Profile, seconds
from orca_core.store import sessions as stored
from orca_core.tasks import Signal
from orca_runner import checkpoints, workspace
from orca_runner.journal import Fenced, Taken
from orca_runner.sandboxes.sandbox import Sandbox
from orca_runner.session import Session
lazy from orca_runner.runner import Runner


class Sessions:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._held: OrderedDict[str, Session] = OrderedDict()
        """Least recently used first."""
        self.kinds: Counter[tuple[str, str]] = Counter()
        """How many have each runtime and worker mode."""
        self._shortest_own_timeout = float("inf")
        self._by_token: dict[str, Session] = {}
        self._claiming: set[str] = set()
        self._leaving = 0
        self._in_doubt = False
        """The store may count a session as ours that we do not hold."""
        self.changed = Signal()

    def __iter__(self) -> Iterator[Session]:
        return iter(list(self._held.values()))

    def __len__(self) -> int:
        return len(self._held)

    def get(self, session_id: str) -> Session | None:
        return self._held.get(session_id)

    def with_token(self, token: str) -> Session:
        if session := self._by_token.get(token):
            return session
        raise Unauthorized("the session token is wrong, or its session has ended")

    def renew_token(self, session: Session) -> None:
        """Whoever has the old token, such as the remains of a cancelled run, is locked out."""
        self._by_token.pop(session.token, None)
        if not session.gone:
            session.token = ids.new_token()
            self._by_token[session.token] = session

    def require_placement(self, profile: Profile, tenant: str) -> None:
        if self._runner.draining:
            raise Misdirected("the runner is draining")
        if refusal := placement.refusal(profile, tenant, self._runner.offer):
            raise Misdirected(refusal.message)

    def mint(self, tenant: str, profile: Profile, scope: str | None) -> Session:
        """A session that exists only once its row has been committed."""
        self.require_placement(profile, tenant)
        offer = self._runner.offer
        while (session_id := ids.session_id(self._runner.hash)) in self._held:
            pass
        toolkit = toolsets.select(profile.tools, offer.tools, offer.bundles)
        return self._hold(Session(session_id, tenant, profile, toolkit, scope))

    async def create(self, order: NewSession) -> Session:
        journal = self._runner.journal
        while True:
            journal.require_healthy()
            session = self.mint(order.tenant, order.profile, order.scope)
            change = session.change()
            change.new_session = session.new_row(session.columns(journal.lease.id))
            try:
                await journal.commit(change)
            except Taken, Fenced:
                self.drop(session)
            else:
                session.stored = True
                return session

    async def resume(self, tenant: str, session_id: str, *, hydrate: bool) -> Session:
        """Raises Misdirected if the session is not here, or may not stay."""
        await self.changed.until(lambda: session_id not in self._claiming, 35)
        session = self._held.get(session_id)
        if session is None and hydrate and not self._runner.draining and session_id not in self._claiming:
            session = await self._hydrate(tenant, session_id)
        if session is None or session.tenant != tenant or not session.stored:
            raise Misdirected("the session is not on this runner")
        if session.idle:
            try:
                self.require_placement(session.profile, tenant)
            except Misdirected:
                self.hibernate(session)
        if session.leaving:
            await asyncio.wait([session.leaving], timeout=5)
            raise Misdirected("the session is hibernating")
        return session

    async def _hydrate(self, tenant: str, session_id: str) -> Session | None:
        lease = self._runner.journal.lease
        self._claiming.add(session_id)
        try:
            row = await self._runner.store.write(stored.claim, tenant, session_id, lease.id)
            return self._hold(Session.hydrated(row)) if lease is self._runner.journal.lease else None
        except Unavailable:
            self._in_doubt = True
            raise
        finally:
            self._claiming.discard(session_id)
            self.changed.notify()

    def _hold(self, session: Session) -> Session:
        if len(self._held) - self._leaving >= self._runner.settings.max_sessions:
            oldest = next((one for one in self._held.values() if one.idle), None)
            if oldest:
                self.hibernate(oldest)
        self._held[session.id] = session
        self.kinds[session.profile.runtime, session.profile.worker_mode] += 1
        if session.own_idle_seconds is not None:
            self._shortest_own_timeout = min(self._shortest_own_timeout, session.own_idle_seconds)
        self.renew_token(session)
        return session

    def rest(self, session: Session) -> None:
        """Its run has ended."""
        session.run = None
        if session.gone:
            return
        self._held.move_to_end(session.id)
        if self._runner.draining or (session.sandbox and session.sandbox.leaving):
            self.hibernate(session)
        elif session.sandbox:
            self._runner.pool.balance()

    def hibernate(self, session: Session) -> None:
        if session.idle and not session.gone:
            self._leaving += 1
            session.leaving = self._runner.tasks.start(self._hibernate(session))

    async def _hibernate(self, session: Session) -> None:
        change = session.change()
        try:
            with suppress(Fenced):
                if session.sandbox:
                    if problem := await workspace.save(self._runner, session, change):
                        session.notice(f"the workspace is as it was at its last checkpoint, since later {problem}")
                    await checkpoints.compact_conversation(self._runner.journal, session, change)
                change.session = session.columns(owner=None)
                await self._runner.journal.commit(change)
        finally:
            self._leaving -= 1
            self.drop(session)

    def drop(self, session: Session) -> None:
        """Forgets the session without writing anything."""
        if session.gone:
            return
        session.gone = True
        self._in_doubt = self._in_doubt or not session.leaving
        del self._held[session.id]
        self.kinds[session.profile.runtime, session.profile.worker_mode] -= 1
        self.renew_token(session)
        if session.run:
            session.run.abandon()
        if session.sandbox:
            self._runner.pool.destroy(session.sandbox, "its session has left the runner")
        self.changed.notify()

    def fenced(self, session_id: str | None, epoch: int | None) -> None:
        for session in self if session_id is None else filter(None, [self.get(session_id)]):
            if epoch in (None, session.epoch):
                self.drop(session)

    def give_up_sandbox(self) -> bool:
        """Hibernates the least recently used idle session that has a sandbox, if there is one."""
        bound = (self._held.get(one.session_id or "") for one in self._runner.pool)
        oldest = min((one for one in bound if one and one.idle), key=lambda one: one.last_used_at, default=None)
        if oldest:
            self.hibernate(oldest)
        return oldest is not None

    def sandbox_leaving(self, sandbox: Sandbox) -> None:
        if session := self.get(sandbox.session_id or ""):
            self.hibernate(session)

    def sandbox_gone(self, sandbox: Sandbox) -> None:
        session = self.get(sandbox.session_id or "")
        if session and session.sandbox is sandbox:
            session.sandbox = None
            if session.profile.worker_mode == "sandbox":
                self.renew_token(session)
            if sandbox.dirty:
                loss = f"the sandbox is gone ({sandbox.gone}), so the workspace is back at its last checkpoint"
                if (run := session.run) and run.tool_calls and not run.closed:
                    # The model would go on believing in files that are no longer there.
                    run.unstored = loss
                    run.end("error", f"the session's sandbox is gone: {sandbox.gone}")
                else:
                    session.notice(loss)

    async def hibernate_idle(self) -> None:
        usual, now = seconds(self._runner.policy.sandboxes.idle_timeout), time.time()
        draining = self._runner.draining
        for session in self._held.values():
            age, own = now - session.last_used_at, session.own_idle_seconds
            if draining or age > (usual if own is None else own):
                self.hibernate(session)
            elif session.idle and age < min(usual, self._shortest_own_timeout):
                # Those that follow were used later still.
                return

    async def check_ownership(self) -> None:
        """Learns of sessions that were taken while idle, and frees any that only the store thinks are here."""
        store, lease = self._runner.store, self._runner.journal.lease
        before = dict(self._held)
        settled = [session for session in before.values() if session.stored and not session.leaving]
        # Equal counts prove nothing while in doubt: one session too many would hide one too few.
        in_doubt, self._in_doubt = self._in_doubt, False
        try:
            if not in_doubt and await store.read(stored.count_held, lease.id) == len(settled):
                return
            epochs = await store.read(stored.held, lease.id)
            for session in settled:
                if epochs.get(session.id) != session.epoch and not session.leaving:
                    self.drop(session)
            for session_id, epoch in epochs.items():
                if not (session_id in before or session_id in self._held or session_id in self._claiming):
                    await store.write(stored.let_go, lease.id, session_id, epoch)
        except Unavailable:
            self._in_doubt = self._in_doubt or in_doubt
            raise
