"""A live run: its events, what it has spent, and how it ends."""

import time
from contextlib import suppress
from typing import Any, NamedTuple

from orca_core import tracing
from orca_core.codec import Json
from orca_core.dispatch import Dispatch
from orca_core.errors import Conflict, TooLarge
from orca_core.limits import RUN_LOG_BYTES, mebibytes
from orca_core.tasks import Block, Interruptible, Signal
from orca_core.wire import RunStatus, Usage
from orca_runner.eventlog import EventLog
from orca_runner.journal import Fenced
from orca_runner.session import Session
lazy from orca_runner.runner import Runner
lazy from orca_runner.tools import Tool


class Outcome(NamedTuple):
    status: RunStatus
    message: str


def _ended() -> Conflict:
    return Conflict("the run has ended")


class Run:
    def __init__(self, runner: Runner, session: Session, dispatch: Dispatch) -> None:
        self.runner = runner
        self.session = session
        self.id = dispatch.run_id
        self.task = dispatch.task
        self.lineage = dispatch.lineage
        self.tenant_limits = dispatch.limits
        self.traceparent = dispatch.traceparent
        self.started_at = time.time()
        self.log = EventLog(runner.store, session.tenant, self.id, lambda: runner.journal.problem)
        self.tools: dict[str, Tool] = {}
        self.outcome: Outcome | None = None
        self.closed = False
        """The terminal event has been numbered, and nothing may follow it."""
        self.unstored: str | None = None
        """Why the files that it wrote are not stored, if they are not."""
        self.usage = Usage()
        self.turns = 0
        self.model_calls = 0
        self.tool_calls = 0
        self.running_tools = 0
        self.announced_tool_calls = 0
        self.announced = Signal()
        self.children: list[str] = []
        self._unreported: Usage | None = None
        self._spending_stored = True
        self._activities = Interruptible()

    @property
    def depth(self) -> int:
        return self.lineage.depth if self.lineage else 0

    @property
    def root_id(self) -> str:
        return self.lineage.root_id if self.lineage else self.id

    def span(self, name: str, attributes: tracing.Attributes, kind: str = "INTERNAL") -> tracing.Span:
        return tracing.Span(name, self.traceparent, attributes, kind)

    def emit(self, kind: str, **fields: Any) -> None:
        """The event is shown after the next `flush`."""
        if self.log.size > RUN_LOG_BYTES:
            error = TooLarge(f"the run's events are over the limit of {mebibytes(RUN_LOG_BYTES)}")
            self.end("error", str(error))
            raise error
        if not self.closed:
            self.log.add(kind, **fields)

    def progress(self, message: str, **fields: Any) -> None:
        """Shows a progress event soon, without waiting for it."""
        if not self.closed and self.log.size <= RUN_LOG_BYTES:
            self.log.add("progress", message=message, **fields)
            self.flush_soon()

    def spend(self, usage: Usage) -> None:
        self.usage += usage
        self._unreported = self._unreported + usage if self._unreported else usage

    def report_usage(self) -> None:
        """Usage rides with the event that follows a model call, and needs no commit of its own."""
        if self._unreported:
            self.log.add("usage", usage=self._unreported.to_wire())
            self._unreported, self._spending_stored = None, False

    def columns(self, status: RunStatus = "running", finished_at: float | None = None) -> Json:
        return {"status": status, "finished_at": finished_at, "turns": self.turns, **self.usage.__dict__}

    async def flush(self) -> None:
        """Returns once the events so far are committed. Raises Fenced if they never will be."""
        if self.session.gone:
            raise Fenced
        if self.log.pending:
            change = self.session.change()
            if not self._spending_stored:
                change.run, self._spending_stored = self.columns() | {"key": self.id}, True
            await self.runner.journal.commit(change, self.log.stage(change))
            await self.require_session()

    async def require_session(self) -> None:
        """A runner that has been frozen since its last commit asks the store again before it acts on that."""
        if self.runner.journal.lapsed:
            await self.runner.journal.commit(self.session.change())

    def flush_soon(self) -> None:
        async def flush() -> None:
            with suppress(Fenced):
                await self.flush()

        self.runner.tasks.start(flush())

    def end(self, status: RunStatus, message: str) -> bool:
        """Decides the outcome, unless it is decided, and stops all that the run is doing."""
        if self.outcome:
            return False
        self.outcome = Outcome(status, message)
        self._activities.interrupt()
        return True

    def abandon(self) -> None:
        """The session has been taken away. Its new owner writes the terminal event."""
        self.end("interrupted", "the session was taken from this runner")
        self.closed = True
        self.log.close()

    def activity(self) -> Block:
        """Work on the run's behalf. When the run ends, the block is cancelled and raises Conflict."""
        if self.outcome:
            raise _ended()
        return Block(_ended, self._activities)

    async def activities_ended(self) -> None:
        await self._activities.emptied(5)
