"""Holding a tool call until a person has decided on it."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from orca_core import ids, toolsets
from orca_core.codec import Json
from orca_core.errors import Forbidden, OrcaError
from orca_core.store import approvals as stored
from orca_core.store.approvals import Approval
from orca_runner.journal import persistently
from orca_runner.run import Run
lazy from orca_runner.runner import Runner

_POLL_SECONDS = 0.2


class Approvals:
    """Decisions are read from the store, so any conductor can take one, and none is lost on the way."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._waiting: dict[str, asyncio.Future[Approval]] = {}
        self._polling: asyncio.Task[None] | None = None

    async def require(self, run: Run, tool_name: str, arguments: Json) -> None:
        profile = run.session.profile
        if not (profile.approvals and toolsets.select(profile.approvals, [tool_name], self._runner.registry.bundles)):
            return
        approval_id, patience = ids.new_id("apr"), profile.limits.approval_timeout_seconds
        decision = self._waiting[approval_id] = asyncio.get_running_loop().create_future()
        row = {"id": approval_id, "tenant": run.session.tenant, "run_id": run.id, "root_id": run.root_id}
        asked = {"tool_name": tool_name, "input": arguments, "expires_at": time.time() + patience}
        try:
            await persistently(partial(self._runner.store.write, stored.request, row | asked))
            request = {"id": approval_id, "toolName": tool_name, "input": arguments, "runId": run.id}
            await self._show(run, f"{tool_name} is waiting for approval", approval=request)
            if self._polling is None or self._polling.done():
                self._polling = self._runner.tasks.start(self._poll())
            if not (await asyncio.wait([decision], timeout=patience))[0]:
                # A decision that beat the expiry into the store still counts.
                await self._expire(approval_id)
                await asyncio.wait([decision], timeout=60)
        finally:
            del self._waiting[approval_id]
            if not decision.done():
                self._runner.tasks.start(self._withdraw(run, tool_name, approval_id))
        approval = decision.result() if decision.done() else None
        if approval is None or approval.status == "expired":
            verdict = f"was denied, since nobody decided within {patience} s"
        else:
            verdict = f"was {approval.status} by {approval.decided_by}" + (
                f": {approval.reason}" if approval.reason else ""
            )
        outcome = {"id": approval_id, "status": approval.status if approval else "expired"}
        # This commit is also the fence: the wait was long, and the session may have moved meanwhile.
        await self._show(run, f"{tool_name} {verdict}", decision=outcome)
        if outcome["status"] != "approved":
            raise Forbidden(f"the call {verdict}")

    async def _show(self, run: Run, message: str, **fields: Json) -> None:
        run.emit("progress", message=message, **fields)
        await run.flush()
        if run.lineage:
            await self._runner.delegation.show_on_root(run, {"message": message, **fields})

    async def _withdraw(self, run: Run, tool_name: str, approval_id: str) -> None:
        """The root may go on after its child has ended, and must not still show the request as waiting."""
        await self._expire(approval_id)
        if run.lineage and run.outcome:
            message, outcome = (
                f"{tool_name} was still waiting when its run ended",
                {"id": approval_id, "status": "expired"},
            )
            with suppress(OrcaError):
                await self._runner.delegation.show_on_root(run, {"message": message, "decision": outcome})

    async def _expire(self, approval_id: str) -> None:
        await persistently(partial(self._runner.store.write, stored.expire, approval_id))

    async def _poll(self) -> None:
        while self._waiting:
            for approval in await persistently(lambda: self._runner.store.read(stored.decided, list(self._waiting))):
                if (decision := self._waiting.get(approval.id)) and not decision.done():
                    decision.set_result(approval)
            await asyncio.sleep(_POLL_SECONDS)
