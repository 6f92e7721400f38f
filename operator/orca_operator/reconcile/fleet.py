"""Tells the conductors all that the cluster declares, and keeps their answer for the status of each resource."""

import asyncio
import base64
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import aiohttp
from yarl import URL

from orca_core import peers
from orca_core.codec import Json, dumps
from orca_core.errors import OrcaError
from orca_core.fleet import (
    DeclaredProfile,
    DeclaredSecret,
    DeclaredTenant,
    DesiredState,
    Member,
    ObservedState,
    RunnerTopology,
)
from orca_core.resources import COMPONENT_LABEL, RUNNER_LABEL
from orca_core.settings import RUNNER_PORT
from orca_operator import findings, metrics
from orca_operator.cache import Key, key
from orca_operator.cluster import Cluster
from orca_operator.findings import Finding
from orca_operator.render.runner import base_url

log = logging.getLogger(__name__)
_POLL_SECONDS = 1
_PAUSE_SECONDS = 0.1
_CALL_SECONDS = 30
# A conductor that is being replaced misses a call or two, which no status should show.
_PATIENCE_SECONDS = 10

Revision = tuple[str, int]


def revision(item: Json) -> Revision:
    return item["metadata"]["uid"], item["metadata"]["generation"]


def is_runner(pod: Json) -> bool:
    return bool(pod["metadata"]["labels"].get(COMPONENT_LABEL) == "runner")


class Fleet:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._settings = cluster, cluster.settings
        self.verdicts: dict[Key, tuple[Revision, Finding]] = {}
        self.members: dict[str, RunnerTopology] = {}
        """By URL."""
        self.outage: Finding | None = None
        """Set while no conductor has answered for some time."""
        self.listeners: list[Callable[[], None]] = []
        self._changed = asyncio.Event()
        self._changed.set()
        self._desired = DesiredState(version=time.time_ns() // 1_000_000)
        self._revisions: dict[Key, Revision] = {}
        self._body = b""
        for cache in (cluster.namespaces, *cluster.secrets):
            cache.listeners.append(lambda _before, _item: self._changed.set())
        for cache in (cluster.profiles, cluster.runners):
            cache.listeners.append(self._spec_changed)
        cluster.pods.listeners.append(self._pod_changed)

    def serves(self, name: str) -> bool:
        namespace = self._cluster.namespaces.get(name)
        return namespace is not None and (
            name in (self._settings.namespace, *self._settings.tenant_namespaces)
            or self._settings.tenant_label in namespace["metadata"].get("labels", {})
        )

    async def run(self) -> None:
        answered = time.monotonic()
        async with peers.client(self._settings.component_token.get_secret_value()) as http:
            while True:
                started = time.monotonic()
                try:
                    await self._exchange(http)
                    answered, self.outage = time.monotonic(), None
                    metrics.LAST_SYNC.set_to_current_time()
                except (aiohttp.ClientError, TimeoutError, OrcaError) as error:
                    if not self.outage and time.monotonic() - answered > _PATIENCE_SECONDS:
                        message = f"no conductor takes the operator's calls: {error or 'timed out'}"
                        self.outage = Finding(None, "ConductorUnavailable", message)
                        log.warning(message)
                for listener in self.listeners:
                    listener()
                # In a burst of changes, the conductor gets as long again for its clients as it spent on this call.
                await asyncio.sleep(min(max(_PAUSE_SECONDS, time.monotonic() - started), _POLL_SECONDS / 2))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), _POLL_SECONDS)

    async def _exchange(self, http: aiohttp.ClientSession) -> None:
        if self._changed.is_set():
            self._changed.clear()
            self._declare()
        url = f"{self._settings.conductor_url}/internal/desired-state"
        headers = {"Content-Type": "application/json"}
        async with asyncio.timeout(_CALL_SECONDS), http.put(url, data=self._body, headers=headers) as response:
            await peers.check(response)
            observed = ObservedState.model_validate_json(await response.read())
        if observed.version > self._desired.version:
            # An earlier operator's clock was ahead of this one's.
            self._desired.version, self._body = observed.version, b""
            self._changed.set()
            return
        self.members = {member.url: member for member in observed.members if member.url}
        self.verdicts = {
            (one.tenant, one.name): (self._revisions[one.tenant, one.name], Finding(one.ready, one.reason, one.message))
            for one in observed.profiles
            if (one.tenant, one.name) in self._revisions
        }

    def _declare(self) -> None:
        names = ((one["metadata"]["name"], one["metadata"]["uid"]) for one in self._cluster.namespaces)
        tenants = {name: uid for name, uid in sorted(names) if self.serves(name)}
        profiles = {key(one): one for one in sorted(self._cluster.profiles, key=key) if key(one)[0] in tenants}
        self._revisions = {one: revision(profile) for one, profile in profiles.items()}
        desired = DesiredState(
            version=self._desired.version,
            tenants=[DeclaredTenant(name=name, uid=uid) for name, uid in tenants.items()],
            profiles=[DeclaredProfile(tenant=one[0], name=one[1], spec=item["spec"]) for one, item in profiles.items()],
            secrets=[secret for secret in self._secrets() if secret.tenant in tenants],
            members=[self._member(pod) for pod in sorted(filter(is_runner, self._cluster.pods), key=key)],
        )
        if desired != self._desired or not self._body:
            desired.version += 1
            self._desired, self._body = desired, dumps(desired)

    def _secrets(self) -> Iterator[DeclaredSecret]:
        for secret in sorted((secret for cache in self._cluster.secrets for secret in cache), key=key):
            tenant, name = key(secret)
            for field, encoded in secret.get("data", {}).items():
                try:
                    value = base64.b64decode(encoded).decode()
                except UnicodeDecodeError:
                    log.warning("key %s of Secret %s/%s is not UTF-8 text, and is left out", field, tenant, name)
                else:
                    # A key that was made with `--from-file` ends in a line break, which no header can carry.
                    yield DeclaredSecret(tenant=tenant, name=f"{name}.{field}", value=value.rstrip("\r\n"))

    def _member(self, pod: Json) -> Member:
        name, address = pod["metadata"]["labels"][RUNNER_LABEL], pod["status"].get("podIP")
        runner = self._cluster.runners.get(name)
        return Member(
            url=base_url(self._settings, pod["metadata"]["name"]),
            runner=name,
            state=findings.member(pod, drain=not runner or runner["spec"]["drain"])[0],
            address=address and str(URL.build(scheme="http", host=address, port=RUNNER_PORT)),
        )

    def _spec_changed(self, before: Json | None, item: Json | None) -> None:
        if not before or not item or revision(before) != revision(item):
            self._changed.set()

    def _pod_changed(self, before: Json | None, item: Json | None) -> None:
        if is_runner(item or before or {}):
            self._changed.set()
