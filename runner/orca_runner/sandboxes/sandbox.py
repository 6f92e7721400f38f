"""One sandbox, and the commands that pass to its outbound worker and back."""

import time
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from starlette.requests import ClientDisconnect

from orca_core import ids
from orca_core.codec import Json, line_batches, loads
from orca_core.envelope import POLL_SECONDS
from orca_core.errors import Invalid, NotFound, OrcaError
from orca_core.policy import SandboxTemplate
from orca_core.tasks import Block, Interruptible, Signal

_PICKUP_SECONDS = 20
_EXPLANATION_SECONDS = 5


class WorkerLost(OrcaError):
    pass


class NeverStarted(WorkerLost):
    """The worker was gone before it began the command."""


async def worker_events(chunks: AsyncIterable[bytes]) -> AsyncGenerator[list[Json]]:
    async for lines in line_batches(chunks):
        events = [loads(line) for line in lines]
        if not all(isinstance(event, dict) for event in events):
            raise Invalid("the worker sent a line that is not a JSON object")
        yield events


@dataclass
class _Exchange:
    command: Json
    upload: AsyncIterator[bytes] | None = None
    over: bool = False


class Sandbox:
    def __init__(
        self, sandbox_id: str, template: SandboxTemplate, key: str, lose: Callable[[Sandbox, str], None]
    ) -> None:
        self.id = sandbox_id
        self.template = template
        self.key = key
        self.registration_token = ids.new_token()
        self.token: str | None = None
        self.created_at = time.monotonic()
        self.polled_at: float | None = None
        self.polls = 0
        self.registrations = 0
        self.pending_reason: str | None = None
        self.session_id: str | None = None
        self.tenant: str | None = None
        self.leaving = False
        self.gone: str | None = None
        """Why, once it is."""
        self.restored = False
        self.dirty = False
        """The workspace may differ from its last checkpoint."""
        self.changed = Signal()
        self._lose = lose
        self._exchanges: dict[int, _Exchange] = {}
        self._commands = 0
        self._reading = Interruptible()

    def close(self, reason: str) -> None:
        self.gone = reason
        self._reading.interrupt()
        self.changed.notify()

    @asynccontextmanager
    async def ask(self, command: Json) -> AsyncIterator[AsyncIterator[list[Json]]]:
        """Gives the events of the worker's answer. Leaving the block ends the upload, which cancels the command."""
        self._commands += 1
        number = self._commands
        exchange = self._exchanges[number] = _Exchange(command | {"id": number})
        self.changed.notify()
        try:
            if not await self.changed.until(lambda: exchange.upload or self.gone, _PICKUP_SECONDS):
                self._lose(self, f"its worker did not take a command within {_PICKUP_SECONDS} s")
            if exchange.upload is None or self.gone:
                raise NeverStarted(f"the session's sandbox is gone: {self.gone}")
            async with aclosing(self._read(exchange.upload)) as events:
                yield events
        finally:
            exchange.over = True
            del self._exchanges[number]
            self.changed.notify()

    async def _read(self, upload: AsyncIterator[bytes]) -> AsyncGenerator[list[Json]]:
        registrations = self.registrations
        try:
            async with aclosing(worker_events(upload)) as batches:
                while not self.gone:
                    async with Block(ClientDisconnect, self._reading):
                        events = await anext(batches, None)
                    if events is None:
                        return
                    yield events
        except ClientDisconnect:
            # The connection goes first. The backend, or the worker's restart, soon tells why.
            await self.changed.until(lambda: self.gone or self.registrations > registrations, _EXPLANATION_SECONDS)
        if self.gone:
            raise WorkerLost(f"the session's sandbox is gone: {self.gone}")
        restarted = self.registrations > registrations
        raise WorkerLost(
            f"the worker {'crashed and was restarted' if restarted else 'dropped its connection'} in mid-run"
        )

    async def commands_after(self, last: int) -> list[Json]:
        """A command is offered until its upload begins, so a lost answer to a poll loses nothing."""

        def waiting() -> list[Json]:
            return [one.command for number, one in self._exchanges.items() if number > last and one.upload is None]

        await self.changed.until(lambda: waiting() or self.gone, POLL_SECONDS)
        return waiting()

    async def deliver(self, number: int, upload: AsyncIterator[bytes]) -> None:
        """Returns when whoever asked has read all that it wants."""
        exchange = self._exchanges.get(number)
        if exchange is None or exchange.upload:
            raise NotFound(f"command {number} is not waiting for an answer")
        exchange.upload = upload
        self.changed.notify()
        while not await self.changed.until(lambda: exchange.over, 60):
            pass
