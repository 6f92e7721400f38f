"""Each test installs the same second release over whatever the last one left."""

import pytest

from tests.cluster.release import bash
from tests.support.api import unique
from tests.support.model import call, say, script, seen
from tests.support.waiting import eventually

VALUES = {
    "conductor": {"replicas": 1, "service": {"type": "ClusterIP", "nodePort": None}},
    "runner": {"replicas": 1, "sandboxes": {"warm": 0}},
    "tenants": {"namespaces": [], "label": "example.com/second"},
    "uninstall": {"drainSeconds": 3},
}


@pytest.fixture
def second(new_release):
    release = new_release("second", "second", VALUES)
    release.install()
    return release


def busy(release, model):
    """One idle session, and one whose run will not end by itself."""
    profile, gate = release.api.profile(), unique("gate")
    running = release.api.submit(profile, script(call("bash", command="true"), say("never", gate=gate)))
    idle = release.api.run(profile, "idle" + bash("echo kept > note"))
    eventually(lambda: gate in model.streaming)
    return profile, idle, running


def delete(release, what):
    match what:
        case "resources":
            release.kubectl("delete", "agentprofiles,runners", "--all", "--timeout=120s")
        case "release":
            release.helm("uninstall", release.name)
        case "namespace":
            release.cluster.kubectl("delete", "namespace", release.namespace, "--timeout=240s")


def test_uninstalling_keeps_the_data_and_a_reinstall_goes_on_with_it(second, model):
    profile, idle, running = busy(second, model)
    key = second.api.key
    delete(second, "release")
    eventually(lambda: not second.list("pods") and not second.list("sandboxes"))
    assert not second.list("clusterroles,clusterrolebindings", "app.kubernetes.io/instance=second")

    second.install()
    assert second.api.key == key
    later = seen(second.api.run(profile, bash("cat note"), idle.session).answer)
    assert (later["prompts"][0], "kept" in later["results"][-1]) == ("idle", True)
    assert second.api.finish(running).error


# A namespace takes the release and the resources in it along, so nothing can come after it.
@pytest.mark.parametrize(
    "order", ["resources release namespace", "release resources namespace", "resources namespace", "namespace"]
)
def test_with_live_sessions_everything_can_be_deleted_in_any_order(second, model, order):
    second.profile(second.namespace)
    busy(second, model)
    for what in order.split():
        delete(second, what)
    assert not second.get("namespace", second.namespace)
    assert len(second.cluster.kubectl("api-resources", "--api-group=orcafleet.dev", "-o", "name").split()) == 3
