"""The inbound worker that serves every `workerMode: static` session of this runner."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Literal

import aiohttp

from orca_core import peers
from orca_core.codec import Json, dumps, loads, timestamp
from orca_core.envelope import Envelope
from orca_core.errors import OrcaError
from orca_core.fleet import Sidecar, WorkerInstance
from orca_core.tasks import Block, Interruptible
from orca_runner.sandboxes.sandbox import WorkerLost, worker_events

_INSTANCES_KEPT = 8
_FAILURES_TO_UNREACHABLE = 3
_FAILURES_TO_HANG_UP = 6
_RESTART_SECONDS = 15


def _frozen() -> WorkerLost:
    """A run may be silent for as long as it likes, so only probes can tell that its worker is frozen."""
    return WorkerLost(f"the shared worker stopped answering: {_FAILURES_TO_HANG_UP} probes failed")


class SharedWorker:
    def __init__(self, url: str | None, http: aiohttp.ClientSession) -> None:
        self.url = url
        self._http = http
        self.runtimes: list[str] | None = None
        """What it says it can run. None until it has been heard from."""
        self._instances: dict[str, WorkerInstance] = {}
        self._failures = 0
        self._runs = Interruptible()

    @asynccontextmanager
    async def run(self, envelope: Envelope) -> AsyncIterator[AsyncIterator[list[Json]]]:
        """Leaving the block early closes the connection, which cancels the run."""
        try:
            async with Block(_frozen, self._runs), await self._post(dumps(envelope)) as response:
                await peers.check(response)
                # One that is too busy for probes still starts runs.
                self._failures = min(self._failures, _FAILURES_TO_UNREACHABLE)
                async with aclosing(worker_events(response.content.iter_any())) as events:
                    yield events
                # The end of the body follows the last event. Reading it lets the connection be used again.
                if not response.content.is_eof():
                    with suppress(TimeoutError, aiohttp.ClientError):
                        await asyncio.wait_for(response.content.wait_eof(), 1)
        except aiohttp.ClientError as error:
            cause = error.strerror if isinstance(error, OSError) else None
            raise WorkerLost(f"the shared worker stopped answering: {cause or 'it dropped the connection'}") from None

    async def _post(self, body: bytes) -> aiohttp.ClientResponse:
        """A worker that refuses the connection has done nothing yet, and is probably being restarted."""
        deadline = time.monotonic() + _RESTART_SECONDS
        while True:
            try:
                return await self._http.post(f"{self.url}/run", data=body)
            except aiohttp.ClientConnectorError:
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.1)

    async def probe(self) -> None:
        try:
            async with asyncio.timeout(3), self._http.get(f"{self.url}/info") as response:
                await peers.check(response)
                info = loads(await response.read())
        except aiohttp.ClientError, TimeoutError, OrcaError:
            self._failures += 1
            if self._failures >= _FAILURES_TO_HANG_UP:
                self._runs.interrupt()
            return
        self._failures, self.runtimes, now = 0, info["runtimes"], timestamp(time.time())
        earlier = self._instances.pop(info["instanceId"], None)
        seen = {"firstSeenAt": earlier.first_seen_at if earlier else now, "lastSeenAt": now}
        self._instances[info["instanceId"]] = WorkerInstance.model_validate(info | seen)
        if len(self._instances) > _INSTANCES_KEPT:
            del self._instances[next(iter(self._instances))]

    def sidecars(self, runtimes: list[str], sessions: Mapping[str, int]) -> list[Sidecar]:
        instances = list(self._instances.values()) or None
        return [
            Sidecar(
                runtime=name,
                state=self._state(sessions.get(name, 0)),
                active_sessions=sessions.get(name, 0),
                observed_instances=instances,
            )
            for name in runtimes
        ]

    def _state(self, sessions: int) -> Literal["live", "cold", "degraded", "unreachable"]:
        if self._failures:
            return "unreachable" if self._failures >= _FAILURES_TO_UNREACHABLE else "degraded"
        return "live" if sessions else "cold"
