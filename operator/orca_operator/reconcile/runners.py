"""Runner: a StatefulSet, a disruption budget, and a status that agrees with the conductors."""

import time
from typing import get_args

from pydantic import ValidationError

from orca_core.codec import Json
from orca_core.errors import Conflict, NotFound, OrcaError, Unavailable, describe_invalid
from orca_core.fleet import MemberState, RunnerTopology
from orca_core.ids import runner_hash
from orca_core.resources import COMPONENT_LABEL, RUNNER_LABEL, MemberStatus, RunnerSpec, RunnerStatus
from orca_operator import findings, metrics
from orca_operator.backlog import Backlog
from orca_operator.cache import Key, key
from orca_operator.cluster import Cluster, reason_of
from orca_operator.findings import Finding
from orca_operator.reconcile.fleet import Fleet, is_runner
from orca_operator.reconcile.probes import Probes
from orca_operator.render import runner as render

_STATES: tuple[MemberState, ...] = get_args(MemberState)
_RESTARTED = "kubectl.kubernetes.io/restartedAt"
_ORDINARY = ("Draining", "RollingOut", "ScaledToZero", "PodsMissing", "Probing")
# Counts change with every session, and each write of a status wakes all who watch it.
_COUNT_SECONDS = 5


class Runners:
    def __init__(self, cluster: Cluster, fleet: Fleet) -> None:
        self._cluster, self._fleet, self._probes = cluster, fleet, Probes(cluster)
        self._counted_at: dict[str, float] = {}
        self.backlog = Backlog("Runner", self._reconcile, workers=4)
        cluster.runners.listeners.append(lambda before, item: self.backlog.add(key(item or before or {})))
        for cache in (cluster.pods, cluster.stateful_sets, cluster.budgets):
            cache.listeners.append(self._part_changed)
        fleet.listeners.append(self._heard)

    def _part_changed(self, before: Json | None, item: Json | None) -> None:
        metadata = (before or item or {})["metadata"]
        if metadata["labels"].get(COMPONENT_LABEL) != "sandbox" and RUNNER_LABEL in metadata["labels"]:
            self.backlog.add((metadata["namespace"], metadata["labels"][RUNNER_LABEL]))

    def _heard(self) -> None:
        for runner in self._cluster.runners:
            self.backlog.add(key(runner))

    async def _reconcile(self, subject: Key) -> None:
        name = subject[1]
        runner = self._cluster.runners.get(name)
        if not runner or "deletionTimestamp" in runner["metadata"]:
            self._forget(name)
            return
        pods = sorted(
            (pod for pod in self._cluster.pods if pod["metadata"]["labels"].get(RUNNER_LABEL) == name), key=key
        )
        status, seen = self._status(runner, list(filter(is_runner, pods)))
        found: dict[str, Finding] = {}
        try:
            spec = RunnerSpec.model_validate(runner["spec"])
            ready = findings.runner(spec, status.members, await self._apply(runner, spec))
            found["Ready"] = self._fleet.outage or ready
            found["SandboxesReady"] = _sandboxes(seen)
            found["NetworkPolicyEnforced"] = await self._probes.finding(runner, spec, pods)
        except ValidationError as error:
            found["Ready"] = Finding(False, "InvalidSpec", describe_invalid(error.errors()))
        except Conflict, NotFound, Unavailable:
            raise
        except OrcaError as error:
            found["Ready"] = Finding(False, "Refused", str(error))
        await self._cluster.report(self._cluster.runners, runner, status, **found)
        for state in _STATES:
            metrics.MEMBERS.labels(name, state).set(sum(member.state == state for member in status.members))
        for condition, finding in found.items():
            metrics.CONDITIONS.labels(name, condition).set(-1 if finding.holds is None else finding.holds)
            if reason_of(runner, condition) != finding.reason:
                await self._cluster.announce(runner, finding, not finding.holds and finding.reason not in _ORDINARY)

    async def _apply(self, runner: Json, spec: RunnerSpec) -> Json:
        cluster = self._cluster
        wanted = render.stateful_set(cluster.settings, runner, spec)
        # `kubectl rollout restart` is the one edit that is kept.
        if found := cluster.stateful_sets.get(wanted["metadata"]["name"]):
            restarted = found["spec"]["template"]["metadata"].get("annotations", {}).get(_RESTARTED)
            wanted["spec"]["template"]["metadata"]["annotations"] |= {_RESTARTED: restarted} if restarted else {}
        stateful_set = await cluster.ensure(cluster.stateful_sets, wanted)
        await cluster.ensure(cluster.budgets, render.budget(runner))
        return stateful_set

    def _status(self, runner: Json, pods: list[Json]) -> tuple[RunnerStatus, list[RunnerTopology]]:
        name, old = runner["metadata"]["name"], RunnerStatus.model_validate(runner.get("status", {}))
        members, seen = [], []
        for pod in pods:
            url = render.base_url(self._cluster.settings, pod["metadata"]["name"])
            state, message = findings.member(pod, runner["spec"]["drain"])
            topology = self._fleet.members.get(url)
            if state != "unreachable" and (not topology or topology.state == "unreachable"):
                state, message = "unreachable", (topology and topology.error) or findings.NOT_UP_YET
            elif state != "unreachable" and topology:
                state = max(state, topology.state, key=_STATES.index)
                seen.append(topology)
            members.append(
                MemberStatus(pod=pod["metadata"]["name"], hash=runner_hash(url), state=state, message=message)
            )
        sessions, warm = old.sessions, old.warm_sandboxes
        if members != old.members or time.monotonic() > self._counted_at.get(name, 0) + _COUNT_SECONDS:
            sessions = sum(one.active_sessions for one in seen)
            warm = sum(one.sandboxes.warm for one in seen if one.sandboxes)
            if (sessions, warm) != (old.sessions, old.warm_sandboxes):
                self._counted_at[name] = time.monotonic()
        status = RunnerStatus(
            replicas=len(members),
            live_replicas=sum(member.state == "live" for member in members),
            selector=",".join(f"{label}={value}" for label, value in render.selector(name).items()),
            members=members,
            sessions=sessions,
            warm_sandboxes=warm,
        )
        return status, seen

    def _forget(self, name: str) -> None:
        self._probes.forget(name)
        self._counted_at.pop(name, None)
        for gauge in (metrics.MEMBERS, metrics.CONDITIONS):
            gauge.remove_by_labels({"runner": name})


def _sandboxes(seen: list[RunnerTopology]) -> Finding:
    problem = next((one.sandboxes.problem for one in seen if one.sandboxes and one.sandboxes.problem), None)
    if problem:
        return Finding(False, "SandboxesFailing", problem)
    return Finding(True, "NoFailures", "no pod reports a sandbox that fails to start")
