"""A live run's events: numbered, committed, and only then shown."""

from collections import deque
from collections.abc import AsyncGenerator, Callable
from typing import Any

from orca_core import events
from orca_core.codec import unbreakable
from orca_core.dispatch import HEARTBEAT_SECONDS
from orca_core.errors import Unavailable
from orca_core.limits import KIB
from orca_core.store import runs as stored
from orca_core.store.commits import Change
from orca_core.store.database import Database
from orca_core.tasks import Signal

# A reader that falls further behind than this reads from the store, so a slow one costs no memory.
_TAIL_BYTES = 16 * KIB
# What Python adds to each batch, which for a few words of text is most of it.
_BATCH_OVERHEAD = 200


class EventLog:
    def __init__(self, store: Database, tenant: str, run_id: str, cut_off: Callable[[], object] = bool) -> None:
        """`cut_off` says whether this runner cannot reach the store, where someone else may then end the run."""
        self._cut_off = cut_off
        self._store = store
        self._tenant = tenant
        self._run_id = run_id
        self.size = 0
        self._numbered = 0
        self._pending: list[bytes] = []
        self._shown = 0
        self._tail: deque[tuple[int, list[bytes], int]] = deque()
        """Committed batches: the number of the event before each, its events, and its size."""
        self._tail_bytes = 0
        self._news = Signal()
        self.closed = False

    @property
    def pending(self) -> bool:
        return bool(self._pending)

    def add(self, kind: str, **fields: Any) -> None:
        self._pending.append(unbreakable(events.encode(kind, self._numbered + 1, **fields)))
        self._numbered += 1
        self.size += len(self._pending[-1])

    def stage(self, change: Change) -> Callable[[], None]:
        """Moves the pending events into a change, which must be submitted at once. The result shows them."""
        lines, last, self._pending = self._pending, self._numbered, []
        change.events = stored.event_row(self._tenant, self._run_id, last, lines)
        size = len(change.events["lines"]) + _BATCH_OVERHEAD

        def show() -> None:
            while self._tail and self._tail_bytes > _TAIL_BYTES:
                self._tail_bytes -= self._tail.popleft()[2]
            self._tail.append((self._shown, lines, size))
            self._tail_bytes += size
            self._shown = last
            self._news.notify()

        return show

    def close(self) -> None:
        self.closed = True
        self._news.notify()

    async def wait_closed(self, seconds: float) -> bool:
        return await self._news.until(lambda: self.closed, seconds)

    async def follow(self, cursor: int) -> AsyncGenerator[bytes]:
        """NDJSON from the event after `cursor`. If it ends with no terminal event, the store has the rest."""
        while cursor < self._shown or not self.closed:
            if cursor >= self._shown:
                if not await self._news.wait(HEARTBEAT_SECONDS):
                    if self._cut_off():
                        return
                    yield b"\n"
                continue
            try:
                lines = self._from_tail(cursor) or await self._store.read(stored.events_after, self._run_id, cursor)
            except Unavailable:
                return
            if not lines:
                return
            cursor += len(lines)
            yield b"\n".join(lines) + b"\n"

    def _from_tail(self, cursor: int) -> list[bytes]:
        found: list[bytes] = []
        for before, lines, _ in reversed(self._tail):
            found[:0] = lines[max(0, cursor - before) :]
            if before <= cursor:
                return found
        return []
