import itertools
import json
from ipaddress import ip_address, ip_network

import pytest

from orca_core.policy import SandboxPolicy
from orca_core.profiles import SandboxOptions
from orca_core.resources import RESERVED_VARIABLES, RUNNER_LABEL, RUNNER_POD_LABEL, RunnerSpec, SandboxSpec
from orca_operator.render import probe, runner, sandbox
from orca_operator.settings import OperatorSettings

SETTINGS = OperatorSettings(
    namespace="agents",
    release="orca",
    pod_name="operator",
    pod_ip="192.0.2.1",
    conductor_url="http://conductor",
    component_token="component-token-value",
    image="orca:1",
    image_pull_secrets=["release"],
    runner_env=[{"name": "HTTPS_PROXY", "value": "http://proxy"}],
    ca_config_map="private-ca",
    shell_requests={"cpu": "50m", "memory": "64Mi"},
)
RUNNER = {"metadata": {"name": "big", "namespace": "agents", "uid": "1"}}


def a_sandbox(runner_pod="big-runner-0", **options):
    template = SandboxPolicy(image_pull_secrets=["own"]).template(SandboxOptions.model_validate(options))
    spec = SandboxSpec(runner_url="http://r", token="once", worker_image="orca:0", grace_seconds=99, template=template)
    labels = {RUNNER_LABEL: "big", RUNNER_POD_LABEL: runner_pod}
    owned = {
        "name": "sbx-1",
        "namespace": "agents",
        "uid": "2",
        "labels": labels,
        "ownerReferences": [{"uid": runner_pod}],
    }
    return {"metadata": owned, "spec": spec.to_wire()}


def runner_pod(**spec):
    return runner.stateful_set(SETTINGS, RUNNER, RunnerSpec.model_validate(spec))["spec"]["template"]["spec"]


def mounted(container):
    return {mount["name"] for mount in container["volumeMounts"]}


@pytest.mark.parametrize("options", [{}, {"image": "python:3"}])
def test_a_shell_shares_only_the_workspace_and_a_socket_with_its_worker(options):
    pod = sandbox.pod(SETTINGS, a_sandbox(**options))["spec"]
    worker, shell = pod["containers"]
    assert mounted(worker) & mounted(shell) == {"workspace", "socket"}
    assert "once" not in json.dumps(shell)
    assert all("sizeLimit" in volume["emptyDir"] for volume in pod["volumes"])
    assert pod["automountServiceAccountToken"] is False
    assert "proxy" not in json.dumps(pod)


def test_a_sandbox_runs_its_runners_version_and_not_the_operators():
    pod = sandbox.pod(SETTINGS, a_sandbox(image="python:3"))["spec"]
    assert [one["image"] for one in (*pod["initContainers"], *pod["containers"])] == ["orca:0", "orca:0", "python:3"]
    assert pod["imagePullSecrets"] == [{"name": "release"}, {"name": "own"}]


def test_a_shell_never_requests_more_than_its_limit():
    shell = sandbox.pod(SETTINGS, a_sandbox(resources={"memoryMB": 32}))["spec"]["containers"][1]
    assert shell["resources"] == {
        "limits": {"cpu": "1000m", "memory": "32Mi"},
        "requests": {"cpu": "50m", "memory": "32Mi"},
    }


@pytest.mark.parametrize(
    ("address", "opened"),
    [
        *((one, True) for one in ("203.0.113.1", "2001:db8::1")),
        *((one, False) for one in ("10.0.0.1", "172.31.0.1", "192.168.1.1", "100.100.100.200", "169.254.169.254")),
        *((one, False) for one in ("127.0.0.1", "168.63.129.16", "fd00:ec2::254", "fe80::1", "64:ff9b::a00:1")),
    ],
)
def test_the_internet_is_public_addresses_only(address, opened):
    rules = sandbox.network_policy(a_sandbox(egress={"internet": True}))["spec"]["egress"]
    blocks = [peer["ipBlock"] for rule in rules for peer in rule["to"] if "ipBlock" in peer]

    def within(cidr):
        return ip_address(address) in ip_network(cidr)

    assert any(within(block["cidr"]) and not any(map(within, block.get("except", ()))) for block in blocks) == opened


def test_sandboxes_share_a_policy_only_with_the_same_runner_pod_and_egress():
    others = (
        a_sandbox("big-runner-1"),
        a_sandbox(egress={"internet": True}),
        a_sandbox(egress={"cidrs": ["10.0.0.0/8"]}),
    )
    assert len({sandbox.network_name(one) for one in (a_sandbox(), *others)}) == 4
    assert sandbox.network_name(a_sandbox(image="other")) == sandbox.network_name(a_sandbox())


def test_policy_changes_leave_runner_pods_alone():
    assert runner_pod(drain=True, sandboxes={"warm": 9}, allowedTenants=["a"], capabilities=["general"]) == runner_pod()


def test_a_runner_pod_has_longer_to_stop_than_its_longest_run():
    assert runner_pod(maxRunSeconds=7200)["terminationGracePeriodSeconds"] > 7200


def test_a_runner_may_override_only_the_variables_that_it_does_not_depend_on():
    env = runner_pod(sharedWorker=True, env=[{"name": "HTTPS_PROXY", "value": "own"}])["containers"][0]["env"]
    assert {one["name"] for one in env} - set(RESERVED_VARIABLES) == {"HTTPS_PROXY", "ORCA_LOG_LEVEL", "SSL_CERT_FILE"}
    assert [one["value"] for one in env if one["name"] == "HTTPS_PROXY"] == ["own"]


def test_a_probe_runs_again_only_when_sandboxes_move():
    def name(**sandboxes):
        return probe.pod(SETTINGS, RUNNER, RunnerSpec.model_validate({"sandboxes": sandboxes}))["metadata"]["name"]

    assert name() == name(warm=7) != name(runtimeClassName="gvisor")


def test_sandboxes_that_share_a_policy_want_the_same_of_it():
    """Otherwise the reconcile of each would undo the other's for ever, and cut it off from its runner."""
    wanted = {}
    for runner_name, pod, owner in itertools.product(("big", "small"), ("runner-0", "runner-1"), ("a", "b")):
        one = a_sandbox()
        one["metadata"]["labels"] = {RUNNER_LABEL: runner_name, RUNNER_POD_LABEL: pod}
        one["metadata"]["ownerReferences"] = [{"uid": "1", "name": owner}]
        policy = sandbox.network_policy(one)
        assert wanted.setdefault(policy["metadata"]["name"], policy) == policy
