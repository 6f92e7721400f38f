"""What the state of pods means for a Sandbox or a Runner. Pure functions, like the renderers."""

from collections import Counter
from typing import NamedTuple

from orca_core.codec import Json
from orca_core.fleet import MemberState
from orca_core.resources import MemberStatus, RunnerSpec, SandboxPhase
from orca_operator.render.probe import NOT_ENFORCED

_USUAL_WAITS = ("ContainerCreating", "PodInitializing")
_MESSAGE_CHARACTERS = 600


class Finding(NamedTuple):
    """The heart of a condition. `holds` is None when that is not known."""

    holds: bool | None
    reason: str
    message: str


NOT_UP_YET = "the pod is starting"
STARTING = Finding(False, "Starting", NOT_UP_YET)


def sandbox(pod: Json | None) -> tuple[SandboxPhase, Finding]:
    if pod is None:
        return "Failed", Finding(False, "PodDeleted", "the sandbox's pod was deleted")
    status = pod.get("status", {})
    conditions = {condition["type"]: condition for condition in status.get("conditions", ())}
    worker = _container(pod, "worker")
    if status.get("phase") == "Failed" and status.get("reason"):
        return "Failed", Finding(False, status["reason"], status.get("message", "the kubelet ended the pod"))
    ended = worker.get("state", {}).get("terminated")
    if ended and ended["exitCode"] == 0:
        return "Finished", Finding(False, "WorkerEnded", "the sandbox's worker has ended")
    if "deletionTimestamp" in pod["metadata"]:
        evicted = "DisruptionTarget" in conditions
        reason, how = ("Evicted", "evicted") if evicted else ("PodDeleted", "deleted")
        # With no grace, as in a forced deletion, the worker has no time to finish anything.
        if "running" not in worker.get("state", {}) or not pod["metadata"].get("deletionGracePeriodSeconds"):
            return "Failed", Finding(False, reason, f"the sandbox's pod was {how}")
        return "Terminating", Finding(False, reason, f"the pod was {how}, and stays until its run has ended")
    if status.get("phase") == "Failed":
        return "Failed", Finding(False, "PodFailed", "the sandbox's pod has failed")
    if fault := _fault(pod):
        return "Failed", fault
    if conditions.get("Ready", {}).get("status") == "True":
        return "Running", Finding(True, "Running", "the worker and the shell are running")
    return "Pending", _delay(pod)


def member(pod: Json, drain: bool) -> tuple[MemberState, str | None]:
    """The operator's view of a runner pod. Conductors add their own probe's, and the worse one stands."""
    container = _container(pod, "runner")
    if "running" not in container.get("state", {}) or not container.get("started") or not pod["status"].get("podIP"):
        finding = _fault(pod) or _delay(pod)
        return "unreachable", NOT_UP_YET if finding == STARTING else f"{finding.reason}: {finding.message}"
    return "draining" if drain or "deletionTimestamp" in pod["metadata"] else "live", None


def runner(spec: RunnerSpec, members: list[MemberStatus], stateful_set: Json) -> Finding:
    states, progress = Counter(one.state for one in members), stateful_set.get("status", {})
    tally = f"{states['live']} of {spec.replicas} pods are live"
    if not spec.replicas:
        return Finding(False, "ScaledToZero", "replicas is 0")
    if spec.drain:
        return Finding(False, "Draining", "spec.drain is set, so the pods take no new sessions")
    if down := next((one for one in members if one.state == "unreachable" and one.message != NOT_UP_YET), None):
        return Finding(False, "PodUnreachable", f"{tally}; {down.pod}: {down.message}")
    if len(members) < spec.replicas:
        name = stateful_set["metadata"]["name"]
        return Finding(False, "PodsMissing", f"{tally}; if this lasts, see `kubectl describe statefulset {name}`")
    current = progress.get("observedGeneration") == stateful_set["metadata"]["generation"]
    if not current or states["live"] < spec.replicas or progress.get("updatedReplicas", 0) < spec.replicas:
        return Finding(False, "RollingOut", f"{tally}; pods are starting or stopping")
    return Finding(True, "Live", tally)


def enforcement(probe: Json) -> Finding:
    ended = _container(probe, "probe").get("state", {}).get("terminated")
    if not ended:
        return Finding(None, "Probing", f"the probe has not ended: {(_fault(probe) or _delay(probe)).message}")
    if ended["exitCode"] == 0:
        return Finding(True, "Enforced", "a pod placed like a sandbox reached only the port that its policy opens")
    if ended["exitCode"] == NOT_ENFORCED:
        return Finding(
            False,
            "NotEnforced",
            "a pod reached a port that its NetworkPolicy closes, so sandboxes can reach the whole network: "
            "install a network plugin that enforces policies",
        )
    return Finding(None, "ProbeFailed", _exit(ended))


def _containers(pod: Json) -> list[Json]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def _container(pod: Json, name: str) -> Json:
    return next((one for one in _containers(pod) if one["name"] == name), {})


def _fault(pod: Json) -> Finding | None:
    """A container that cannot start, or that keeps ending."""
    for one in _containers(pod):
        waiting, last = one.get("state", {}).get("waiting"), one.get("lastState", {}).get("terminated")
        if waiting and waiting.get("reason") not in (None, *_USUAL_WAITS):
            detail = _exit(last) if last else waiting.get("message", "")[:_MESSAGE_CHARACTERS]
            return Finding(False, waiting["reason"], f"container {one['name']} ({one['image']}): {detail}")
    return None


def _delay(pod: Json) -> Finding:
    for condition in pod.get("status", {}).get("conditions", ()):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            return Finding(False, condition.get("reason", "Unschedulable"), condition.get("message", ""))
    for one in _containers(pod):
        if (ended := one.get("state", {}).get("terminated")) and ended["exitCode"]:
            return Finding(False, "Restarting", f"container {one['name']}: {_exit(ended)}")
    return STARTING


def _exit(ended: Json) -> str:
    last_words = ended.get("message", "").strip()[-_MESSAGE_CHARACTERS:]
    return f"exit code {ended['exitCode']} ({ended.get('reason', 'Error')}) {last_words}".strip()
