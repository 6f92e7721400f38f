"""What any conductor does for the whole fleet, whether or not anyone is watching."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from orca_core.errors import OrcaError
from orca_core.store import leases, orphans, retention, runs
lazy from orca_conductor.conductor import Conductor

log = logging.getLogger(__name__)
# After the store has been away, or this process has, runners get this long to renew their leases.
_SETTLE_SECONDS = 5
_DAY = 86400


class Upkeep:
    def __init__(self, conductor: Conductor) -> None:
        self._conductor = conductor
        self._last_contact = 0.0
        self._steady_since = 0.0
        days = conductor.settings.run_retention_days, conductor.settings.session_retention_days
        self.retention_pause = max(1.0, min([60.0, *(one * _DAY / 2 for one in days if one)]))

    async def reap(self) -> None:
        store = self._conductor.store
        last, self._last_contact = self._last_contact, 0.0
        overdue = await store.peek(leases.overdue)
        # The wall clock, since the monotonic one stands still while a laptop sleeps, and leases run out meanwhile.
        self._last_contact = now = time.time()
        if abs(now - last) > _SETTLE_SECONDS:
            self._steady_since = now
        if overdue and now - self._steady_since >= _SETTLE_SECONDS:
            log.warning("these runners' leases have run out: %s", ", ".join(overdue))
            await store.write(leases.expire, overdue)
        await orphans.free(store)

    async def cancel_abandoned_children(self) -> None:
        for child in await self._conductor.store.read(runs.outliving_parents):
            with suppress(OrcaError):
                await self._conductor.runs.cancel(child.tenant, child.id, PARENT_ENDED)

    async def apply_retention(self) -> None:
        store, settings, now = self._conductor.store, self._conductor.settings, time.time()
        for days, tenants, delete in (
            (settings.run_retention_days, retention.tenants_with_runs, retention.delete_runs),
            (settings.session_retention_days, retention.tenants_with_sessions, retention.delete_sessions),
        ):
            if days:
                for tenant in await store.read(tenants):
                    await _until_done(partial(store.write, delete, tenant, now - days * _DAY))
        await _until_done(partial(store.write, retention.delete_void_runs, now - _DAY))


async def _until_done(delete_some: Callable[[], Awaitable[int]]) -> None:
    while await delete_some():
        # SQLite's waiting writers poll for the lock, and would never find it free.
        await asyncio.sleep(0.1)


PARENT_ENDED = "the run was cancelled by the run that delegated it"
