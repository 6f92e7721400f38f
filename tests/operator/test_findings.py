import pytest

from orca_operator import findings

RUNNING = {"running": {}}
EVICTION = {"type": "DisruptionTarget", "status": "True"}


def pod(worker=RUNNING, shell=RUNNING, grace=None, conditions=(), last=None, **status):
    states = {"worker": worker, "shell": shell}
    containers = [
        {"name": name, "image": "i", "state": state, "lastState": last or {}} for name, state in states.items()
    ]
    metadata = {} if grace is None else {"deletionTimestamp": "now", "deletionGracePeriodSeconds": grace}
    return {"metadata": metadata, "status": {"containerStatuses": containers, "conditions": conditions, **status}}


def waiting(reason):
    return {"waiting": {"reason": reason, "message": "details"}}


@pytest.mark.parametrize(
    ("seen", "phase", "reason"),
    [
        ({"metadata": {}}, "Pending", "Starting"),
        (pod(waiting("ContainerCreating")), "Pending", "Starting"),
        (pod(conditions=[{"type": "Ready", "status": "True"}]), "Running", "Running"),
        (pod({"terminated": {"exitCode": 137}}), "Pending", "Restarting"),
        (pod(shell=waiting("ErrImagePull")), "Failed", "ErrImagePull"),
        (pod(grace=3660, conditions=[EVICTION]), "Terminating", "Evicted"),
        (pod(grace=0), "Failed", "PodDeleted"),
        (pod({"terminated": {"exitCode": 137}}, grace=3660, conditions=[EVICTION]), "Failed", "Evicted"),
        (pod({"terminated": {"exitCode": 0}}, grace=3660), "Finished", "WorkerEnded"),
        (pod({"terminated": {"exitCode": 0}}, phase="Failed", reason="Evicted"), "Failed", "Evicted"),
        (None, "Failed", "PodDeleted"),
    ],
)
def test_a_pods_state_gives_its_sandboxs_phase_and_reason(seen, phase, reason):
    found_phase, finding = findings.sandbox(seen)
    assert (found_phase, finding.reason) == (phase, reason)


def test_a_crash_loop_is_told_with_the_end_of_the_containers_last_words():
    last = {"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "x" * 4000 + "the end"}}
    message = findings.sandbox(pod(waiting("CrashLoopBackOff"), last=last))[1].message
    assert message.startswith("container worker (i): exit code 137 (OOMKilled)")
    assert message.endswith("the end")
    assert len(message) < 1000
