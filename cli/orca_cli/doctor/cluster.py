"""What the Kubernetes API says of an installation. It only reads."""

import json
from collections.abc import Iterator
from typing import Any

import yaml
from kubernetes import client, config
from urllib3.exceptions import HTTPError

from orca_cli.doctor import Finding
from orca_core.codec import Json
from orca_core.errors import OrcaError
from orca_core.kube import DEPLOYMENT, PROFILE, RUNNER, SANDBOX, STATEFUL_SET, Kind
from orca_core.resources import COMPONENT_LABEL

_SECONDS = 15
_SHOWN = 10
_INSTALL = "install the chart: `helm install orca charts/orca`"
_CONDITION_REMEDIES = {
    "NetworkPolicyEnforced": "use a network plugin that enforces NetworkPolicy, and keep networkPolicy.enabled on",
    "SandboxesReady": "correct spec.sandboxes, or the quota or nodes that the message names",
}
_REASON_REMEDIES = {
    "MissingKey": "give the runners that key through the chart's runner.env or runner.envFrom",
    "ScaledToZero": "set spec.replicas above 0",
    "Draining": "set spec.drain to false once the maintenance is over",
    "RollingOut": "wait for the rollout",
    "Probing": "wait for the probe",
}
_PASSING = ("Draining", "RollingOut", "ScaledToZero", "Probing", "Disabled")


class _Cluster:
    def __init__(self, api: Any) -> None:
        self._api = api
        self.host: str = api.configuration.host

    def items(self, kind: Kind, **selectors: str) -> list[Json] | None:
        """Over all namespaces. None if the cluster does not know the kind."""
        group, version = kind.api_version.split("/")
        listing: Any = client.CustomObjectsApi(self._api).list_custom_object_for_all_namespaces
        try:
            answer = listing(
                group, version, kind.plural, _request_timeout=_SECONDS, _preload_content=False, **selectors
            )
            items: list[Json] = json.loads(answer.data)["items"]
        except client.ApiException as error:
            if error.status == 404:
                return None
            raise OrcaError(f"listing {kind.plural} got {error.status} {error.reason}") from None
        return items


def findings(context: str | None) -> Iterator[Finding]:
    try:
        api = config.new_client_from_config(context=context, persist_config=False)  # type: ignore[no-untyped-call]
    except (config.ConfigException, yaml.YAMLError, OSError) as error:
        yield Finding("fail", "cluster", str(error), "set KUBECONFIG, or name one of its contexts with --context")
        return
    with api:
        try:
            yield from _installation(_Cluster(api))
        except HTTPError as error:
            remedy = "see that `kubectl get namespaces` works, or choose another --context"
            yield Finding("fail", "cluster", f"{api.configuration.host} does not answer: {error}", remedy)
        except OrcaError as error:
            remedy = "sign in as someone who may list deployments, statefulsets and orcafleet.dev in all namespaces"
            yield Finding("fail", "cluster", str(error), remedy)


def _installation(cluster: _Cluster) -> Iterator[Finding]:
    runners, profiles, sandboxes = found = [cluster.items(kind) for kind in (RUNNER, PROFILE, SANDBOX)]
    yield Finding("ok", "cluster", cluster.host)
    if None in found:
        yield Finding("fail", "definitions", "the cluster does not know all of Runner, AgentProfile, Sandbox", _INSTALL)
        return
    components = set()
    for kind in (DEPLOYMENT, STATEFUL_SET):
        for workload in cluster.items(kind, label_selector=COMPONENT_LABEL) or ():
            components.add(component := workload["metadata"]["labels"][COMPONENT_LABEL])
            if component != "runner":
                yield _workload(kind, workload, component)
    for absent in sorted({"conductor", "operator"} - components):
        yield Finding("fail", absent, "it is not installed", _INSTALL)
    if not runners:
        yield Finding("fail", "runners", "there is no Runner", "apply one, or set the chart's runner.enabled")
    for runner in runners or ():
        yield from list(_conditions(RUNNER, runner)) or [Finding("ok", _subject(RUNNER, runner), "ready")]
    unready = [finding for profile in profiles or () for finding in _conditions(PROFILE, profile)]
    yield from _first(unready, "agentprofiles") or [Finding("ok", "agentprofiles", f"{len(profiles or ())} ready")]
    failed = [one for one in sandboxes or () if one.get("status", {}).get("phase") == "Failed"]
    yield from _first(
        [one._replace(level="warn") for item in failed for one in _conditions(SANDBOX, item)], "sandboxes"
    )


def _first(found: list[Finding], plural: str) -> list[Finding]:
    more = Finding(
        "warn", plural, f"{len(found) - _SHOWN} more are not ready", f"see `kubectl get {plural} -A -o wide`"
    )
    return found if len(found) <= _SHOWN else [*found[:_SHOWN], more]


def _subject(kind: Kind, item: Json) -> str:
    return f"{kind.name.lower()} {item['metadata']['namespace']}/{item['metadata']['name']}"


def _workload(kind: Kind, item: Json, component: str) -> Finding:
    wanted, ready = item["spec"].get("replicas", 1), item.get("status", {}).get("readyReplicas", 0)
    message, kubectl = f"{ready} of {wanted} pods are ready", f"kubectl -n {item['metadata']['namespace']}"
    if ready >= max(wanted, 1):
        return Finding("ok", _subject(kind, item), message)
    scale = f"`{kubectl} scale {kind.name.lower()} {item['metadata']['name']} --replicas 1`"
    remedy = f"see why with `{kubectl} describe pods -l {COMPONENT_LABEL}={component}`" if wanted else scale
    return Finding("warn" if ready else "fail", _subject(kind, item), message, remedy)


def _conditions(kind: Kind, item: Json) -> Iterator[Finding]:
    metadata, status, subject = item["metadata"], item.get("status", {}), _subject(kind, item)
    if not status.get("conditions") or status.get("observedGeneration") != metadata.get("generation"):
        remedy = "see that the operator is running, and that it serves this namespace"
        yield Finding("warn", subject, "the operator has not reported on its latest change", remedy)
    for one in status.get("conditions", ()):
        if one["status"] != "True":
            command = f"kubectl -n {metadata['namespace']} describe {kind.name.lower()} {metadata['name']}"
            known = _REASON_REMEDIES.get(one["reason"]) or _CONDITION_REMEDIES.get(one["type"])
            yield Finding(
                "fail" if one["status"] == "False" and one["reason"] not in _PASSING else "warn",
                subject,
                f"{one['type']} is {one['status']} ({one['reason']}): {one['message']}",
                known or f"correct what the message names; `{command}` shows its events",
            )
