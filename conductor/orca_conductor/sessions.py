"""Creating a session ahead of its first run, and ending one."""

import asyncio
from contextlib import suppress

import aiohttp

from orca_conductor import placing
from orca_conductor.members import Runner
from orca_core.dispatch import SESSION_ID_HEADER, NewSession
from orca_core.errors import Misdirected, OrcaError
from orca_core.store import profiles
from orca_core.store import sessions as stored
lazy from orca_conductor.conductor import Conductor

_ENDED_AT_ONCE = 8


class SessionService:
    def __init__(self, conductor: Conductor) -> None:
        self._conductor = conductor
        self._store = conductor.store

    async def create(self, tenant: str, profile_name: str, scope: str | None = None) -> str:
        await self._conductor.auth.open_tenant(tenant)
        profile = await self._store.peek(profiles.get, tenant, profile_name)

        async def offer(runner: Runner) -> str:
            try:
                order = NewSession(tenant=tenant, profile=profile, scope=scope)
                async with await runner.request("POST", "/runner/sessions", order) as response:
                    return response.headers[SESSION_ID_HEADER]
            except aiohttp.ClientError, TimeoutError:
                # At worst an empty session is left, which hibernates.
                raise Misdirected("a runner stopped answering") from None

        members, wait = self._conductor.members, self._conductor.settings.placement_wait_seconds
        return await placing.patiently(lambda: placing.on_any(members, profile, tenant, offer), wait)

    async def end(self, tenant: str, session_id: str) -> None:
        """Cancels its run, removes its sandbox and deletes its state. Its runs stay."""
        row = await self._store.peek(stored.find, tenant, session_id)
        if row.run_id:
            await self._conductor.runs.terminate(tenant, row.run_id, "the session was shut down")
        if owner := await self._store.write(stored.shut_down, tenant, session_id):
            await self.tell_to_forget(owner, session_id, None)

    async def end_all(self, tenant: str, profile: str | None = None) -> int:
        ended = 0
        while session_ids := await self._store.read(stored.open_ids, tenant, profile):
            for start in range(0, len(session_ids), _ENDED_AT_ONCE):
                await asyncio.gather(*(self.end(tenant, one) for one in session_ids[start : start + _ENDED_AT_ONCE]))
            ended += len(session_ids)
        return ended

    async def tell_to_forget(self, owner: str, session_id: str, epoch: int | None) -> None:
        """For speed only: a runner also checks what it still holds."""
        if runner := self._conductor.members.holder_of(owner):
            with suppress(OrcaError, aiohttp.ClientError, TimeoutError):
                await runner.ask("DELETE", f"/runner/sessions/{session_id}", {"epoch": epoch}, seconds=1)
