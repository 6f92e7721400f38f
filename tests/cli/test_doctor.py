import json
from contextlib import contextmanager

import pytest
from aiohttp import web

from tests.support.ports import free_port
from tests.support.server import serving
from tests.support.waiting import eventually


def workload(component, ready):
    metadata = {"namespace": "agents", "name": f"orca-{component}", "labels": {"orcafleet.dev/component": component}}
    return {"metadata": metadata, "spec": {"replicas": 2}, "status": {"readyReplicas": ready}}


def resource(name, kind="Ready", status="True", reason="Fine"):
    conditions = [{"type": kind, "status": status, "reason": reason, "message": "the operator's words"}]
    metadata = {"namespace": "agents", "name": name, "generation": 1}
    return {"metadata": metadata, "status": {"observedGeneration": 1, "conditions": conditions}}


HEALTHY = {
    "deployments": [workload("conductor", 2), workload("operator", 2)],
    "statefulsets": [workload("postgres", 2)],
    "runners": [resource("default")],
    "agentprofiles": [resource("coder")],
    "sandboxes": [],
}


def kubeconfig(orcactl, url):
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": url}}],
        "users": [{"name": "test", "user": {"token": "kube-token"}}],
    }
    orcactl.env["KUBECONFIG"] = str(orcactl.folder / "kubeconfig")
    (orcactl.folder / "kubeconfig").write_text(json.dumps(config))


@contextmanager
def cluster(orcactl, lists):
    """An API server that has these lists. A number in place of one is the status to answer with."""

    async def answer(request):
        assert request.headers["Authorization"] == "Bearer kube-token"
        items = lists[request.match_info["plural"]]
        return web.json_response({"items": items}, status=items if isinstance(items, int) else 200)

    app = web.Application()
    app.router.add_get("/apis/{group}/{version}/{plural}", answer)
    with serving(app) as url:
        kubeconfig(orcactl, url)
        yield


def remedies(report):
    unwell = [one for one in report["items"] if one["level"] != "ok"]
    assert all(one["remedy"] for one in unwell)
    return {one["subject"]: one["remedy"] for one in unwell}


def test_a_bare_machine_is_told_what_to_install_and_start(offline, tmp_path):
    found = remedies(offline.json("doctor", code=1, PATH=str(tmp_path)))
    assert "bubblewrap" in found["isolation"]
    assert "ANTHROPIC_API_KEY" in found["providers"]
    assert "orcactl up" in found["api"]


def test_a_wrong_key_and_a_dead_runner_are_found(new_fleet, offline):
    with new_fleet(shared_worker=False) as fleet:
        offline.env |= {"ORCA_API_URL": fleet.conductors[0].url, "ORCA_API_KEY": fleet.api.key}
        runner = f"runner {fleet.runners[0].hash}"
        assert f"ok   {runner}: live" in offline("doctor").stdout
        assert "ORCA_API_KEY" in remedies(offline.json("doctor", code=1, ORCA_API_KEY="wrong"))["api"]
        fleet.runners[0].kill()
        eventually(lambda: fleet.api.read("/api/topology")[0]["state"] == "unreachable")
        assert {runner, "runners"} <= remedies(offline.json("doctor", code=1)).keys()


def test_a_healthy_cluster_passes(offline):
    with cluster(offline, HEALTHY):
        assert remedies(offline.json("doctor", "--cluster")) == {}


def test_each_fault_of_a_cluster_is_named_with_its_remedy(offline):
    faults = {
        "deployments": [workload("conductor", 0)],
        "runners": [resource("default", "NetworkPolicyEnforced", "False", "NotEnforced")],
        "agentprofiles": [resource("coder", "Ready", "False", "MissingKey"), resource("new") | {"status": {}}],
    }
    with cluster(offline, HEALTHY | faults):
        found = remedies(offline.json("doctor", "--context", "test", code=1))
    assert "kubectl -n agents describe pods" in found.pop("deployment agents/orca-conductor")
    assert "helm install" in found.pop("operator")
    assert "network plugin" in found.pop("runner agents/default")
    assert "runner.env" in found.pop("agentprofile agents/coder")
    assert list(found) == ["agentprofile agents/new"]


@pytest.mark.parametrize(("status", "remedy"), [(404, "helm install"), (403, "someone who may list")])
def test_a_cluster_that_lacks_or_hides_the_resources_says_so(offline, status, remedy):
    with cluster(offline, HEALTHY | {"runners": status}):
        assert remedy in offline("doctor", "--cluster", code=1).stdout


def test_a_cluster_that_cannot_be_reached_says_so(offline):
    kubeconfig(offline, f"http://127.0.0.1:{free_port()}")
    assert "does not answer" in offline("doctor", "--cluster", code=1).stdout
    assert "--context" in offline("doctor", "--context", "absent", code=1).stdout
