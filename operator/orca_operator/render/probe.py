"""A pod that finds out whether NetworkPolicy is enforced where a Runner's sandboxes run."""

from orca_core.codec import Json
from orca_core.kube import POD, RUNNER
from orca_core.resources import RUNNER_LABEL, RunnerSpec
from orca_operator.render import pods
from orca_operator.settings import CLOSED_PORT, OPERATOR_PORT, OperatorSettings

NOT_ENFORCED = 3

# The chart's policy opens one of the operator's two ports to this pod. Reaching that one shows that the network
# works and has had time to apply its rules, so that silence on the other can only be the policy.
_SCRIPT = f"""
import socket, sys, time

def reaches(port):
    try:
        socket.create_connection((sys.argv[1], port), timeout=2).close()
    except OSError:
        time.sleep(0.5)
        return False
    return True

if not any(reaches({OPERATOR_PORT}) for _ in range(20)):
    sys.exit("the operator's open port did not answer")
for _ in range(5):
    if not reaches({CLOSED_PORT}) and reaches({OPERATOR_PORT}):
        sys.exit(0)
    time.sleep(1)
sys.exit({NOT_ENFORCED})
"""
_RESOURCES = {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"cpu": "500m", "memory": "64Mi"}}


def pod(settings: OperatorSettings, runner: Json, spec: RunnerSpec) -> Json:
    """Its name changes with whatever could change its answer."""
    command = ["python3", "-IS", "-c", _SCRIPT, settings.pod_ip]
    body = pods.sandboxed_spec(
        settings,
        spec.sandboxes,
        restartPolicy="Never",
        terminationGracePeriodSeconds=1,
        containers=[pods.container(settings, "probe", settings.image, command, resources=_RESOURCES)],
    )
    name = runner["metadata"]["name"]
    own_labels = pods.labels("probe", {RUNNER_LABEL: name})
    return POD.new(pods.owned_by(RUNNER, runner, f"{name}-probe-{pods.digest(body)}", own_labels), spec=body)
