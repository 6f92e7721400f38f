"""The runner's way into the store: one group commit for all its sessions, which also renews its lease."""

import asyncio
import logging
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from sqlalchemy.exc import IntegrityError

from orca_core.errors import Misdirected, Overloaded, Unavailable
from orca_core.store import commits, leases
from orca_core.store.commits import Change
from orca_core.store.database import Database
from orca_core.tasks import Signal
from orca_runner import metrics

log = logging.getLogger(__name__)
_BATCH_CHANGES = 500
_BATCH_CHUNKS = 256


class Fenced(Exception):
    """The session is no longer this runner's. Whoever took it has ended its run."""


class Taken(Exception):
    """A new session's id, a new run's id or its idempotency key is in use."""


class _Entry(NamedTuple):
    change: Change
    then: Callable[[], None] | None
    done: asyncio.Future[None]


async def persistently[T](attempt: Callable[[], Awaitable[T]]) -> T:
    """Waits out a store outage. The caller's own deadline, a run's or the process's, bounds the wait."""
    while True:
        try:
            return await attempt()
        except Unavailable:
            await asyncio.sleep(0.25)


class Journal:
    """Changes commit in the order of submission. The queue is bounded, since each producer waits for its own."""

    def __init__(self, store: Database, runner_hash: str, lease_seconds: float) -> None:
        self._store = store
        self.lease = leases.Lease("", runner_hash, lease_seconds)
        self.on_fenced: Callable[[str | None, int | None], None] = lambda _session_id, _epoch: None
        """Called with a session and epoch that were taken away, or with None for both when the lease has gone."""
        self.on_commit: Callable[[list[Change]], None] | None = None
        self._queue: list[_Entry] = []
        self._work = Signal()
        self._number = 0
        self._problem: str | None = None
        self._stalled_at = float("inf")
        self._valid_until = 0.0

    @property
    def problem(self) -> str | None:
        stalled = asyncio.get_running_loop().time() > self._stalled_at
        return self._problem or ("the database is unavailable: it does not answer" if stalled else None)

    @property
    def lapsed(self) -> bool:
        """The lease may have run out, as when this process has been frozen. The next commit tells."""
        return time.monotonic() > self._valid_until

    def require_healthy(self) -> None:
        """The store may be out of this runner's reach alone, so another runner is worth asking."""
        if problem := self.problem:
            raise Misdirected(problem)

    def commit(self, change: Change, then: Callable[[], None] | None = None) -> asyncio.Future[None]:
        """The change commits, and `then` is called, even if the caller stops waiting."""
        done = asyncio.get_running_loop().create_future()
        self._queue.append(_Entry(change, then, done))
        self._work.notify()
        return done

    async def acquire(self, *, supersede: bool) -> None:
        runner = self.lease.runner
        lease = self.lease._replace(id=f"lease-{runner}-{secrets.token_hex(6)}")
        while not await persistently(lambda: self._store.write(leases.acquire, lease, supersede=supersede)):
            await asyncio.sleep(1)
        self.lease, self._number, self._problem, self._valid_until = lease, 0, None, 0.0

    async def release(self) -> None:
        await self._store.write(leases.release, self.lease)

    async def keep(self) -> None:
        while True:
            if not self._queue:
                await self._work.wait(self.lease.seconds / 5)
            batch = self._take_batch()
            try:
                await self._commit(batch)
            except leases.Lost:
                log.error("this runner's lease is gone: it gives up its sessions and starts afresh")
                self._problem = "this runner has lost its lease"
                self.on_fenced(None, None)
                for entry in (*batch, *self._queue):
                    _fail(entry, Fenced())
                self._queue.clear()
                await persistently(self.release)
                await self.acquire(supersede=False)

    def _take_batch(self) -> list[_Entry]:
        count = chunks = 0
        for entry in self._queue[:_BATCH_CHANGES]:
            if chunks < _BATCH_CHUNKS:
                count, chunks = (
                    count + 1,
                    chunks + sum(1 + len(chunk["data"]) // 65536 for chunk in entry.change.chunks),
                )
        batch, self._queue = self._queue[:count], self._queue[count:]
        return batch

    async def _commit(self, batch: list[_Entry]) -> None:
        changes = [entry.change for entry in batch]
        try:
            await self._write(changes)
        except leases.Lost:
            raise
        except Exception as error:
            # One change is at fault. Halving finds it, and spares the rest, which wait where `_fence` sees them.
            if len(batch) > 1:
                self._queue[:0] = batch[len(batch) // 2 :]
                await self._commit(batch[: len(batch) // 2])
            elif batch and isinstance(error, IntegrityError) and (changes[0].new_run or changes[0].new_session):
                _fail(batch[0], Taken())
            else:
                log.exception("the store refused a change")
                for entry in batch:
                    self._fence(entry)
            return
        if self.on_commit:
            self.on_commit([change for change in changes if not change.refused])
        for entry in batch:
            if entry.change.refused == "fenced":
                self._fence(entry)
            elif entry.change.refused == "late":
                _fail(entry, Misdirected("the database is unavailable: it did not store the run in time"))
            elif entry.change.refused:
                _fail(
                    entry, Overloaded(f"the tenant's limit maxConcurrentRuns of {entry.change.max_running} is reached")
                )
            else:
                if entry.then:
                    entry.then()
                if not entry.done.done():
                    entry.done.set_result(None)

    async def _write(self, changes: list[Change]) -> None:
        clock = asyncio.get_running_loop().time
        started, valid_until = clock(), time.monotonic() + self.lease.seconds
        self._stalled_at = started + 5
        try:
            while True:
                try:
                    await self._store.write(commits.apply, self.lease, self._number + 1, changes)
                    break
                except Unavailable as error:
                    if not self._problem:
                        log.warning("runs are paused: %s", error)
                    self._problem = str(error)
                    await asyncio.sleep(0.25)
        finally:
            self._stalled_at, self._problem = float("inf"), None
        self._number, self._valid_until = self._number + 1, valid_until
        metrics.COMMIT_SECONDS.observe(clock() - started)

    def _fence(self, entry: _Entry) -> None:
        session_id, epoch = entry.change.session_id, entry.change.epoch
        self.on_fenced(session_id, epoch)
        # What the session queued after this change must not commit without it.
        later = [one for one in self._queue if (one.change.session_id, one.change.epoch) == (session_id, epoch)]
        self._queue = [one for one in self._queue if (one.change.session_id, one.change.epoch) != (session_id, epoch)]
        for one in (entry, *later):
            _fail(one, Fenced())


def _fail(entry: _Entry, error: Exception) -> None:
    if not entry.done.done():
        entry.done.set_exception(error)
