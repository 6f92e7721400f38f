"""Sandbox: at most one pod, ever, confined before it starts."""

import asyncio

from pydantic import ValidationError

from orca_core.codec import Json
from orca_core.errors import Conflict, Forbidden, Invalid, describe_invalid
from orca_core.kube import NETWORK_POLICY, POD
from orca_core.resources import COMPONENT_LABEL, SandboxPhase, SandboxStatus
from orca_operator import findings, metrics
from orca_operator.backlog import Backlog
from orca_operator.cache import Key, key
from orca_operator.cluster import Cluster
from orca_operator.findings import Finding
from orca_operator.render import pods
from orca_operator.render import sandbox as render

# A pod whose Sandbox is gone has nothing left to finish, and must not use the long grace that a run has.
_ORPHAN_GRACE_SECONDS = 1
_CREATE_ATTEMPTS = 5


class Sandboxes:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._policy_turn = asyncio.Lock()
        self.backlog = Backlog("Sandbox", self._reconcile, workers=12)
        cluster.sandboxes.listeners.append(lambda before, item: self.backlog.add(key(item or before or {})))
        cluster.pods.listeners.append(self._pod_changed)
        cluster.network_policies.listeners.append(self._policy_changed)

    async def prune(self) -> None:
        """Removes the policies that no pod uses. If a pod was just about to, its reconcile puts the policy back."""
        async with self._policy_turn:
            used = {pod["metadata"]["labels"].get(pods.NETWORK_LABEL) for pod in self._cluster.pods}
            for policy in self._cluster.network_policies:
                if not self._cluster.settings.network_policies or policy["metadata"]["name"] not in used:
                    await self._cluster.kube.delete(NETWORK_POLICY.path_of(policy))

    def _pod_changed(self, before: Json | None, item: Json | None) -> None:
        pod = item or before
        if pod and pod["metadata"]["labels"].get(COMPONENT_LABEL) == "sandbox":
            self.backlog.add(key(pod))

    def _policy_changed(self, before: Json | None, _item: Json | None) -> None:
        for sandbox in self._cluster.sandboxes if before else ():
            self.backlog.add(key(sandbox))

    async def _reconcile(self, subject: Key) -> None:
        cluster = self._cluster
        sandbox, pod = cluster.sandboxes.get(subject[1]), cluster.pods.get(subject[1])
        if pod and not (sandbox and _owns(sandbox, pod)):
            if pod["metadata"].get("deletionGracePeriodSeconds", 2**31) > _ORPHAN_GRACE_SECONDS:
                await cluster.kube.delete(POD.path_of(pod), _ORPHAN_GRACE_SECONDS)
            pod = None
        if not sandbox:
            return
        phase = sandbox.get("status", {}).get("phase")
        if phase is None:
            await self._start(sandbox)
        elif phase not in ("Failed", "Finished"):
            if not pod:
                # The answer to its creation may have been lost.
                pod = await cluster.kube.get(POD.path(*subject))
                pod = pod if pod and _owns(sandbox, pod) else None
            await self._report(sandbox, *findings.sandbox(pod), node=pod["spec"].get("nodeName") if pod else None)
            if pod and "deletionTimestamp" not in pod["metadata"]:
                await self._confine(sandbox)

    async def _start(self, sandbox: Json) -> None:
        try:
            pod = render.pod(self._cluster.settings, sandbox)
        except (ValidationError, KeyError) as error:
            why = describe_invalid(error.errors()) if isinstance(error, ValidationError) else "no runner pod owns it"
            await self._report(sandbox, "Failed", Finding(False, "InvalidSpec", why))
            return
        try:
            await self._confine(sandbox)
            # This write fails if another came first, and no pod is made without it: so there is never a second pod.
            sandbox = await self._report(sandbox, "Pending", findings.STARTING)
            await self._create(pod)
        except (Forbidden, Invalid) as error:
            reason = "QuotaExceeded" if "quota" in str(error) else "PodRefused"
            latest = self._cluster.sandboxes.get(sandbox["metadata"]["name"]) or sandbox
            await self._report(latest, "Failed", Finding(False, reason, str(error)))

    async def _create(self, pod: Json) -> None:
        for attempt in range(1, _CREATE_ATTEMPTS + 1):
            try:
                self._cluster.pods.put(await self._cluster.kube.create(POD, pod))
                return
            except Conflict:
                # Pods that are made at once conflict over the count in a ResourceQuota.
                if attempt == _CREATE_ATTEMPTS:
                    raise

    async def _confine(self, sandbox: Json) -> None:
        if self._cluster.settings.network_policies:
            async with self._policy_turn:
                await self._cluster.ensure(self._cluster.network_policies, render.network_policy(sandbox))

    async def _report(self, sandbox: Json, phase: SandboxPhase, finding: Finding, node: str | None = None) -> Json:
        status = SandboxStatus(phase=phase, node=node)
        written = await self._cluster.report(self._cluster.sandboxes, sandbox, status, Ready=finding)
        if phase == "Failed":
            metrics.SANDBOX_FAILURES.labels(finding.reason).inc()
            await self._cluster.announce(sandbox, finding, warning=True)
        return written


def _owns(sandbox: Json, pod: Json) -> bool:
    return any(owner["uid"] == sandbox["metadata"]["uid"] for owner in pod["metadata"].get("ownerReferences", ()))
