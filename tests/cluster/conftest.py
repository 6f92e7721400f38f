"""`pytest -m cluster`. With `--keep-cluster`, the cluster and the shared release stay for the next run."""

import os
from pathlib import Path

import pytest

from tests.cluster import clusters
from tests.cluster.release import Release, manifest, namespace
from tests.runtimes.model import RuntimesModel
from tests.support.api import unique
from tests.support.model import call, mock_model, say, script
from tests.support.waiting import eventually

_HERE = Path(__file__).parent
_releases = []


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _HERE in item.path.parents:
            item.add_marker(pytest.mark.cluster)
            item.add_marker(pytest.mark.timeout(600, func_only=True))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed and _releases:
        report.sections.append(("the cluster", _releases[-1].describe()))
    return report


@pytest.fixture(scope="session")
def cluster(pytestconfig):
    try:
        found = clusters.available()
    except clusters.NoCluster as reason:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(reason))
    with found.running(keep=pytestconfig.getoption("keep_cluster"), enforce_policies=True):
        yield found


@pytest.fixture(scope="session")
def model(cluster):
    with mock_model(cluster.host, RuntimesModel()) as model:
        yield model


@pytest.fixture(scope="session")
def new_release(cluster, model):
    def new(name, namespace, values=None):
        _releases.append(release := Release(cluster, name, namespace, model.env, values))
        return release

    yield new
    while _releases:
        _releases.pop().close()


@pytest.fixture(scope="session")
def release(cluster, new_release, pytestconfig):
    """Shared, under names that nobody would choose, in a namespace that enforces the `restricted` level."""
    cluster.apply(namespace("team-a", **{"orcafleet.dev/tenant": "true"}))
    release = new_release(
        "x.y-9",
        "7-agents",
        {
            "runner": {
                "sandboxes": {"warm": 1},
                "labels": {"pool": "default"},
                "allowedTenants": ["default", "team-a"],
            },
            "tenants": {"secretNamespaces": ["team-a"]},
        },
    )
    # A kept release must pick up the new address of the mock provider.
    release.values["runner"]["podAnnotations"] = {"provider": release.provider_env["OPENAI_BASE_URL"]}
    release.install()
    return release


@pytest.fixture
def api(release):
    """The admin's client. The test's sessions are deleted after it, so that their pods do not pile up."""
    yield release.api
    for session in release.api.read("/api/sessions", limit=200):
        if session.get("runner"):
            release.api.delete(f"/api/sessions/{session['id']}")


@pytest.fixture(scope="session")
def agent(release):
    """A profile that only the default Runner serves."""
    return release.profile(runnerSelector={"pool": "default"})


@pytest.fixture
def held(api, model):
    """`run, go_on = held(profile)` gives a run that has called `bash`, and waits in a model call until `go_on()`."""
    gates = []

    def start(profile, command="echo kept > note", session=None):
        gates.append(gate := unique("gate"))
        run = api.submit(profile, script(call("bash", command=command), say("done", gate=gate), note="held"), session)
        eventually(lambda: gate in model.streaming, 120)
        return run, lambda: model.open(gate)

    yield start
    for gate in gates:
        model.open(gate)


@pytest.fixture
def new_runner(release):
    """Applies a Runner with one pod. Gives its name, which is also its `pool` label."""
    names = []

    def new(wait=True, **spec):
        names.append(name := unique("r"))
        spec = {"replicas": 1, "envFrom": release.provider_keys, "resources": {}, "sandboxes": {"warm": 0}} | spec
        release.cluster.apply(manifest("Runner", name, release.namespace, spec, labels={"pool": name}))
        if wait:
            release.wait("runner", name)
        return name

    yield new
    for name in names:
        release.kubectl("delete", "runner", name, "--ignore-not-found", "--wait=false")
