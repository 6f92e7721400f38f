"""Runs each Runner's NetworkPolicy probe: when the operator starts, when placement changes, and now and then."""

import time
from typing import NamedTuple

from orca_core.codec import Json
from orca_core.errors import Forbidden, Invalid
from orca_core.kube import POD
from orca_core.resources import COMPONENT_LABEL, RunnerSpec
from orca_operator import findings
from orca_operator.cluster import Cluster
from orca_operator.findings import Finding
from orca_operator.render import probe

_ANSWER_SECONDS = 3600
_NO_ANSWER_SECONDS = 60
_DISABLED = Finding(False, "Disabled", "the chart's networkPolicy.enabled is false, so sandboxes are not confined")


class _Result(NamedTuple):
    pod_name: str
    finding: Finding
    expires: float


class Probes:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._results: dict[str, _Result] = {}

    def forget(self, runner_name: str) -> None:
        self._results.pop(runner_name, None)

    async def finding(self, runner: Json, spec: RunnerSpec, runner_pods: list[Json]) -> Finding:
        cluster, name = self._cluster, runner["metadata"]["name"]
        if not cluster.settings.network_policies:
            return _DISABLED
        wanted = probe.pod(cluster.settings, runner, spec)
        pod_name = wanted["metadata"]["name"]
        result = self._results.get(name)
        result = result if result and result.pod_name == pod_name else None
        pod = cluster.pods.get(pod_name)
        finding = findings.enforcement(pod or {})
        if not result or result.expires < time.monotonic():
            if not pod:
                try:
                    cluster.pods.put(await cluster.kube.create(POD, wanted))
                except (Forbidden, Invalid) as error:
                    finding = Finding(None, "ProbeFailed", str(error))
            if finding.reason == "Probing":
                await self._remove(runner_pods, sparing=pod_name)
                return result.finding if result else finding
            lasts = _NO_ANSWER_SECONDS if finding.holds is None else _ANSWER_SECONDS
            result = self._results[name] = _Result(pod_name, finding, time.monotonic() + lasts)
        await self._remove(runner_pods)
        return result.finding

    async def _remove(self, runner_pods: list[Json], sparing: str = "") -> None:
        for pod in runner_pods:
            metadata = pod["metadata"]
            stays = metadata["name"] == sparing or "deletionTimestamp" in metadata
            if metadata["labels"][COMPONENT_LABEL] == "probe" and not stays:
                await self._cluster.kube.delete(POD.path_of(pod))
