"""The objects that wait for a reconcile. Each is in it once, is reconciled by one task at a time, and is retried."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from orca_core.errors import Conflict, NotFound, OrcaError
from orca_operator import metrics
from orca_operator.cache import Key

log = logging.getLogger(__name__)
_FIRST_RETRY_SECONDS = 0.05
_LAST_RETRY_SECONDS = 10


class Backlog:
    def __init__(self, kind: str, reconcile: Callable[[Key], Awaitable[None]], workers: int) -> None:
        self._kind, self._reconcile, self._workers = kind, reconcile, workers
        # It holds each object at most once, so the cluster's size bounds it.
        self._queue: asyncio.Queue[Key] = asyncio.Queue()
        self._due: set[Key] = set()
        self._active: set[Key] = set()
        self._retries: dict[Key, tuple[float, asyncio.TimerHandle]] = {}
        metrics.QUEUED.labels(kind).set_function(self._queue.qsize)

    def add(self, key: Key) -> None:
        if key not in self._due:
            self._due.add(key)
            if key not in self._active:
                self._queue.put_nowait(key)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for _ in range(self._workers):
                group.create_task(self._work())

    async def _work(self) -> None:
        while True:
            key = await self._queue.get()
            self._due.remove(key)
            self._active.add(key)
            delay, timer = self._retries.pop(key, (_FIRST_RETRY_SECONDS, None))
            if timer:
                timer.cancel()
            with metrics.RECONCILE_SECONDS.labels(self._kind).time():
                outcome = await self._attempt(key)
            metrics.RECONCILES.labels(self._kind, outcome).inc()
            if outcome != "ok":
                timer = asyncio.get_running_loop().call_later(delay, self.add, key)
                self._retries[key] = min(2 * delay, _LAST_RETRY_SECONDS), timer
            self._active.remove(key)
            if key in self._due:
                self._queue.put_nowait(key)

    async def _attempt(self, key: Key) -> str:
        try:
            await self._reconcile(key)
        except Conflict, NotFound:
            return "stale"
        except OrcaError as error:
            log.warning("%s %s/%s will be tried again: %s", self._kind, *key, error)
        except Exception:
            log.exception("%s %s/%s failed", self._kind, *key)
        else:
            return "ok"
        return "error"
