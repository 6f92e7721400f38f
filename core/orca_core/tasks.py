"""Background work that has an owner."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Self

from orca_core.errors import Unavailable

log = logging.getLogger(__name__)


class Tasks:
    """Like a TaskGroup, except that one task's failure is logged and spares the others."""

    def __init__(self) -> None:
        self._live: set[asyncio.Task[Any]] = set()

    def start[T](self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._live.add(task)
        task.add_done_callback(self._ended)
        return task

    def every(self, seconds: float, step: Callable[[], Awaitable[object]]) -> asyncio.Task[None]:
        async def repeat() -> None:
            while True:
                try:
                    await step()
                except Unavailable as error:
                    log.debug("%s will be tried again: %s", step.__qualname__, error)
                except Exception:
                    log.exception("%s failed", step.__qualname__)
                await asyncio.sleep(seconds)

        return self.start(repeat())

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._live.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("a background task failed", exc_info=error)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        while self._live:
            for task in self._live:
                task.cancel()
            await asyncio.wait(self._live)


class Interruptible:
    """Blocks, in any tasks, that can be cancelled together."""

    def __init__(self) -> None:
        self.blocks: set[Block] = set()
        self.left = Signal()
        self.closed = False

    def interrupt(self) -> None:
        for block in self.blocks:
            block.interrupt()

    def close(self) -> None:
        """Also interrupts each block that begins later."""
        self.closed = True
        self.interrupt()

    async def emptied(self, seconds: float) -> None:
        await self.left.until(lambda: not self.blocks, seconds)


class Block:
    """When it is interrupted, it is cancelled at its next wait and raises `error`."""

    def __init__(self, error: Callable[[], Exception], among: Interruptible | None = None) -> None:
        self._error = error
        self._among = among
        self._scope = asyncio.timeout(None)

    def interrupt(self) -> None:
        if not self._scope.expired():
            self._scope.reschedule(0)

    async def __aenter__(self) -> None:
        await self._scope.__aenter__()
        if self._among:
            self._among.blocks.add(self)
            if self._among.closed:
                self.interrupt()

    async def __aexit__(self, *failure: Any) -> None:
        if self._among:
            self._among.blocks.discard(self)
            self._among.left.notify()
        try:
            await self._scope.__aexit__(*failure)
        except TimeoutError:
            raise self._error() from None


class Signal:
    """Wakes everyone who is waiting at the moment."""

    def __init__(self) -> None:
        self._waiters: set[asyncio.Future[bool]] = set()

    def notify(self) -> None:
        for waiter in self._waiters:
            _settle(waiter, True)

    async def wait(self, seconds: float) -> bool:
        """False if the time ran out first."""
        loop = asyncio.get_running_loop()
        waiter: asyncio.Future[bool] = loop.create_future()
        timer = loop.call_later(seconds, _settle, waiter, False)
        self._waiters.add(waiter)
        try:
            return await waiter
        finally:
            timer.cancel()
            self._waiters.discard(waiter)

    async def until(self, condition: Callable[[], object], seconds: float) -> bool:
        """False if the time ran out before the condition held."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        while not condition():
            if loop.time() >= deadline:
                return False
            await self.wait(deadline - loop.time())
        return True


def _settle(waiter: asyncio.Future[bool], woken: bool) -> None:
    if not waiter.done():
        waiter.set_result(woken)
