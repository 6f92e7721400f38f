"""The operator's process: wait for the Lease, list everything, then reconcile until told to stop."""

import asyncio
import logging
import time

import kopf
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from orca_core import logs, probes, serving, web
from orca_core.errors import OrcaError
from orca_core.kube import Kube
from orca_operator import handlers, metrics
from orca_operator.cluster import Cluster
from orca_operator.lease import Lease
from orca_operator.reconcile.fleet import Fleet
from orca_operator.reconcile.profiles import Profiles
from orca_operator.reconcile.runners import Runners
from orca_operator.reconcile.sandboxes import Sandboxes
from orca_operator.settings import CLOSED_PORT, OPERATOR_PORT, OperatorSettings

log = logging.getLogger(__name__)
_RELIST_SECONDS = 60
_RETRY_SECONDS = 2
_STALE_SECONDS = 5 * _RELIST_SECONDS
_MISSED_LISTS = 2


class Operator:
    def __init__(self, settings: OperatorSettings, kube: Kube) -> None:
        self._cluster = Cluster(settings, kube)
        self._fleet = Fleet(self._cluster)
        self._sandboxes = Sandboxes(self._cluster)
        self._reconcilers = (self._sandboxes, Runners(self._cluster, self._fleet), Profiles(self._cluster, self._fleet))
        self._listed_at: float | None = None

    async def lead(self, lease: Lease) -> None:
        """Returns on SIGTERM, which kopf handles from here on."""
        others = asyncio.all_tasks()
        own = [asyncio.create_task(lease.keep()), asyncio.create_task(self._reconcile())]
        await kopf.run_tasks([*own, *await handlers.watch(self._cluster.caches)], ignored=others)

    async def health(self, _request: Request) -> Response:
        if self._listed_at and time.monotonic() > self._listed_at + _STALE_SECONDS:
            return PlainTextResponse("the cluster's objects cannot be listed", 503)
        if deaf := [cache.kind.plural for cache in self._cluster.caches if cache.missed_lists >= _MISSED_LISTS]:
            return PlainTextResponse(f"the watch of {', '.join(deaf)} has stalled", 503)
        return PlainTextResponse("ok")

    async def _reconcile(self) -> None:
        self._listed_at = time.monotonic()
        # What the desired state omits is removed, so nothing is sent before every list is complete.
        await self._relist()
        async with asyncio.TaskGroup() as group:
            group.create_task(self._fleet.run())
            for reconciler in self._reconcilers:
                group.create_task(reconciler.backlog.run())
            while True:
                await asyncio.sleep(_RELIST_SECONDS)
                await self._relist()

    async def _relist(self) -> None:
        while True:
            try:
                for cache in self._cluster.caches:
                    await self._cluster.relist(cache)
                await self._sandboxes.prune()
            except OrcaError as error:
                log.warning("listing will be tried again: %s", error)
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                self._listed_at = time.monotonic()
                return


async def _serve(settings: OperatorSettings) -> None:
    stop = serving.stop_requested()
    async with Kube() as kube:
        operator, lease = Operator(settings, kube), Lease(settings, kube)
        app = web.application([Route("/healthz", operator.health), Route("/metrics", probes.metrics)])
        async with serving.listening(settings.host, {OPERATOR_PORT: app, CLOSED_PORT: web.application([])}):
            if await lease.acquire(stop):
                log.info("holding the Lease")
                metrics.LEADER.set(1)
                if not stop.is_set():
                    await operator.lead(lease)
                await lease.release()


def main() -> None:
    settings = OperatorSettings()
    logs.configure("operator", settings.log_level)
    serving.run(_serve(settings))
