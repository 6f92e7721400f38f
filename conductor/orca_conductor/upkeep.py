"""What any conductor does for the whole fleet, whether or not anyone is watching."""

import logging
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from orca_core.errors import OrcaError
from orca_core.store import leases, orphans, runs

if TYPE_CHECKING:
    from orca_conductor.conductor import Conductor

log = logging.getLogger(__name__)
# After the store has been away, or this process has, runners get this long to renew their leases.
_SETTLE_SECONDS = 5


class Upkeep:
    def __init__(self, conductor: "Conductor") -> None:
        self._conductor = conductor
        self._last_contact = 0.0
        self._steady_since = 0.0

    async def reap(self) -> None:
        store = self._conductor.store
        last, self._last_contact = self._last_contact, 0.0
        overdue = await store.read(leases.overdue)
        self._last_contact = now = time.monotonic()
        if now - last > _SETTLE_SECONDS:
            self._steady_since = now
        if overdue and now - self._steady_since >= _SETTLE_SECONDS:
            log.warning("these runners' leases have run out: %s", ", ".join(overdue))
            await store.write(leases.expire, overdue)
        await orphans.free(store)

    async def cancel_abandoned_children(self) -> None:
        for child in await self._conductor.store.read(runs.outliving_parents):
            with suppress(OrcaError):
                await self._conductor.runs.cancel(child.tenant, child.id, PARENT_ENDED)


PARENT_ENDED = "the run was cancelled by the run that delegated it"
