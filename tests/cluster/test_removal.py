"""Each case has a release of its own. Most of their time is waiting, so they run side by side."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster.release import bash
from tests.support.api import unique
from tests.support.model import call, say, script, seen
from tests.support.waiting import eventually

# A namespace takes the release and the resources in it along, so nothing can come after it.
ORDERS = ("resources release namespace", "release resources namespace", "resources namespace", "namespace")


def installed(new_release):
    name = unique("doomed")
    values = {
        "conductor": {"replicas": 1, "service": {"type": "ClusterIP", "nodePort": None}},
        "runner": {"replicas": 1, "sandboxes": {"warm": 0}},
        "tenants": {"namespaces": [], "label": f"example.com/{name}"},
        "uninstall": {"drainSeconds": 3},
    }
    release = new_release(name, name, values)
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
            release.cluster.kubectl("delete", "namespace", release.namespace, "--timeout=180s")


def delete_in_order(release, model, order):
    release.profile(release.namespace)
    busy(release, model)
    for what in order.split():
        delete(release, what)
    return release


def reinstall(release, model):
    profile, idle, running = busy(release, model)
    key = release.api.key
    delete(release, "release")
    eventually(lambda: not release.list("pods") and not release.list("sandboxes"))
    left = release.list("clusterroles,clusterrolebindings", f"app.kubernetes.io/instance={release.name}")

    release.install()
    later = seen(release.api.run(profile, bash("cat note"), idle.session).answer)
    outcome = left, release.api.key == key, later, release.api.finish(running)
    release.cluster.kubectl("delete", "namespace", release.namespace, "--wait=false")
    return outcome


@pytest.fixture(scope="module")
def outcomes(new_release, model):
    with ThreadPoolExecutor(len(ORDERS) + 1) as pool:
        started = {"reinstall": pool.submit(lambda: reinstall(installed(new_release), model))}
        for order in ORDERS:
            started[order] = pool.submit(lambda order=order: delete_in_order(installed(new_release), model, order))
        yield started


def test_uninstalling_keeps_the_data_and_a_reinstall_goes_on_with_it(outcomes):
    roles_left, same_key, later, cut_run = outcomes["reinstall"].result()

    assert (roles_left, same_key) == ([], True)
    assert (later["prompts"][0], "kept" in later["results"][-1]) == ("idle", True)
    assert cut_run.error


@pytest.mark.parametrize("order", ORDERS)
def test_with_live_sessions_everything_can_be_deleted_in_any_order(outcomes, order):
    release = outcomes[order].result()

    assert not release.get("namespace", release.namespace)
    assert len(release.cluster.kubectl("api-resources", "--api-group=orcafleet.dev", "-o", "name").split()) == 3
