"""Leader election on a Lease, so that only one operator acts at a time."""

import asyncio
import logging
import time
from contextlib import suppress

from orca_core.codec import Json
from orca_core.errors import OrcaError
from orca_core.kube import LEASE, Kube
from orca_operator.settings import OperatorSettings

log = logging.getLogger(__name__)
_NAME = "orca-operator"
_DURATION_SECONDS = 30
# A leader that cannot renew stops well before anyone else may start.
_GIVE_UP_SECONDS = 22
_RENEW_SECONDS = 3
_ATTEMPT_SECONDS = 4
_STANDBY_SECONDS = 0.5


class Lease:
    def __init__(self, settings: OperatorSettings, kube: Kube) -> None:
        self._kube, self._me = kube, settings.pod_name
        self._metadata = {"name": _NAME, "namespace": settings.namespace}
        self._path = LEASE.path(settings.namespace, _NAME)
        # Expiry is timed on this process's own clock, from when it last saw the Lease change.
        self._seen: tuple[Json, float] = {}, 0
        self._renewed = 0.0

    async def acquire(self, stop: asyncio.Event) -> bool:
        """False if told to stop first."""
        while not stop.is_set():
            if await self._claim():
                return True
            await asyncio.sleep(_STANDBY_SECONDS)
        return False

    async def keep(self) -> None:
        while time.monotonic() < self._renewed + _GIVE_UP_SECONDS - _ATTEMPT_SECONDS:
            await asyncio.sleep(_RENEW_SECONDS if await self._claim() else _STANDBY_SECONDS)
        raise OrcaError(f"the Lease {_NAME} could not be renewed, so this operator stops and another may take over")

    async def release(self) -> None:
        with suppress(OrcaError):
            lease = await self._kube.get(self._path)
            if lease and lease["spec"].get("holderIdentity") == self._me:
                await self._kube.replace(self._path, lease | {"spec": {}})

    async def _claim(self) -> bool:
        started = time.monotonic()
        spec = {
            "holderIdentity": self._me,
            "leaseDurationSeconds": _DURATION_SECONDS,
            "renewTime": time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime()),
        }
        try:
            async with asyncio.timeout(_ATTEMPT_SECONDS):
                lease = await self._kube.get(self._path)
                if not lease:
                    await self._kube.create(LEASE, LEASE.new(self._metadata, spec=spec))
                elif self._is_free(lease["spec"]):
                    await self._kube.replace(self._path, lease | {"spec": spec})
                else:
                    return False
        except (OrcaError, TimeoutError) as error:
            log.warning("cannot claim the Lease %s: %s", _NAME, error or "timed out")
            return False
        self._renewed = started
        return True

    def _is_free(self, spec: Json) -> bool:
        if spec != self._seen[0]:
            self._seen = spec, time.monotonic()
        return spec.get("holderIdentity", "") in ("", self._me) or time.monotonic() > self._seen[1] + _DURATION_SECONDS
