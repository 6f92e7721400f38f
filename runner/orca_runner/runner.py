"""The runner's parts, wired together, and what it says of itself."""

import asyncio
import time
from collections import Counter
from contextlib import AsyncExitStack

from prometheus_client import Gauge

from orca_core import footprint, ids, peers, runtimes
from orca_core.codec import timestamp
from orca_core.fleet import MemoryUse, Offer, Process, RunnerInfo
from orca_core.policy import RunnerPolicy
from orca_core.settings import RunnerSettings
from orca_core.store.database import Database
from orca_core.store.secrets import Cipher
from orca_core.tasks import Tasks
from orca_core.tool_settings import WebSettings
from orca_runner.approvals import Approvals
from orca_runner.delegation import Delegation
from orca_runner.gateway.upstreams import Upstreams
from orca_runner.guard import Guard
from orca_runner.journal import Journal
from orca_runner.pages import Pages
from orca_runner.runs import Runs
from orca_runner.sandboxes.backend import Backend
from orca_runner.sandboxes.pool import Pool
from orca_runner.sessions import Sessions
from orca_runner.shared_worker import SharedWorker
from orca_runner.tools import Registry
lazy from orca_runner.sandboxes.kubernetes import KubernetesBackend
lazy from orca_runner.sandboxes.process import ProcessBackend

_TASKS = Gauge("orca_runner_tasks", "Tasks on the event loop, which an idle runner has a steady number of")


class Runner:
    def __init__(self, settings: RunnerSettings, store: Database, resources: AsyncExitStack) -> None:
        self.settings = settings
        self.store = store
        self.hash = ids.runner_hash(settings.base_url)
        self.cipher = Cipher(settings.encryption_keys)
        self.tasks = Tasks()
        self.started = False
        self.stopping = False
        self._started_at = timestamp(time.time())
        self._installed = runtimes.installed()

        shared_token = settings.shared_worker_token and settings.shared_worker_token.get_secret_value()
        to_worker, to_conductor = (
            peers.client(shared_token or None),
            peers.client(settings.component_token.get_secret_value()),
        )
        to_providers = peers.client(read_seconds=600)
        self.web_settings = WebSettings()
        self.guard = Guard(
            lambda: self.policy.allowed_hosts, proxy_resolves_names=self.web_settings.proxy_resolves_names
        )
        self.pages = Pages(self.guard)
        for client in (to_worker, to_conductor, to_providers, self.guard):
            resources.push_async_exit(client)

        self.registry = Registry()
        self.journal = Journal(store, self.hash, settings.lease_seconds)
        self.sessions = Sessions(self)
        self.journal.on_fenced = self.sessions.fenced
        self.runs = Runs(self)
        self.approvals = Approvals(self)
        self.delegation = Delegation(self, to_conductor)
        self.upstreams = Upstreams(self, to_providers)
        self.shared_worker = SharedWorker(settings.shared_worker_url, to_worker)
        self.backend = self._backend()
        self.pool = Pool(self, self.backend)
        self.set_policy(RunnerPolicy(), {})
        _TASKS.set_function(lambda: len(asyncio.all_tasks()))

    def _backend(self) -> Backend:
        if self.settings.sandbox_backend == "kubernetes":
            return KubernetesBackend(self.settings)

        return ProcessBackend(self.settings, self.upstreams.dialects())

    @property
    def draining(self) -> bool:
        return self.stopping or self.policy.drain

    def set_policy(self, policy: RunnerPolicy, labels: dict[str, str]) -> None:
        self.policy, self._labels = policy, labels
        self._make_offer()
        self.pool.policy_changed()

    async def probe_shared_worker(self) -> None:
        await self.shared_worker.probe()
        self._make_offer()

    def _make_offer(self) -> None:
        allowed = self.settings.capabilities or self._installed
        offered: list[str] = [name for name in self.policy.capabilities if name in allowed and name in self._installed]
        shared = (self.shared_worker.runtimes or offered) if self.shared_worker.url else []
        self.offer = Offer(
            policy=self.policy,
            labels=self._labels,
            runtimes=offered,
            shared_runtimes=[name for name in offered if name in shared],
            providers=self.upstreams.providers,
            tools=sorted(self.registry.tools),
            bundles=self.registry.bundles,
        )

    def info(self) -> RunnerInfo:
        static, sandboxed = (
            Counter({runtime: count for (runtime, its), count in self.sessions.kinds.items() if its == mode})
            for mode in ("static", "sandbox")
        )
        memory = MemoryUse(rss_bytes=footprint.rss_bytes())
        return RunnerInfo(
            hash=self.hash,
            capabilities=self.offer.runtimes,
            draining=self.draining,
            offer=self.offer,
            active_sessions=len(self.sessions),
            active_runs=len(self.runs),
            sessions_by_runtime=static + sandboxed,
            sandboxes=self.pool.counts(),
            process=Process(started_at=self._started_at, cpu_seconds=time.process_time(), memory=memory),
            sidecars=self.shared_worker.sidecars(self.offer.shared_runtimes, static),
        )
