import httpx
import pytest

from tests.cluster.proxy import proxy
from tests.support.waiting import eventually

# The API server's certificate has this name, and in the release's namespace it is free for the proxy's Service.
THROUGH_PROXY = {"name": "KUBERNETES_SERVICE_HOST", "value": "kubernetes"}


@pytest.fixture
def api_proxy(release):
    cluster, operator = release.cluster, f"deployment/{release.prefix}-operator"
    server = httpx.URL(cluster.kubectl("config", "view", "--minify", "-o", "jsonpath={..cluster.server}"))
    metadata = {"name": "kubernetes", "namespace": release.namespace}
    with proxy(cluster.host, (server.host, server.port)) as made:
        cluster.apply(
            {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 443}]}},
            {
                "apiVersion": "discovery.k8s.io/v1",
                "kind": "EndpointSlice",
                "metadata": metadata | {"labels": {"kubernetes.io/service-name": "kubernetes"}},
                "addressType": "IPv4",
                "ports": [{"name": "", "port": made.port}],
                "endpoints": [{"addresses": [cluster.host]}],
            },
        )
        release.kubectl("set", "env", operator, "{name}={value}".format_map(THROUGH_PROXY))
        try:
            release.settle()
            eventually(lambda: len(release.pods("operator")) == 1)
            yield made
        finally:
            release.kubectl("set", "env", operator, f"{THROUGH_PROXY['name']}-")
            release.settle()
            eventually(lambda: len(release.pods("operator")) == 1)


def test_edits_are_reconciled_after_connections_to_the_api_server_are_reset_and_then_stall(
    release, api, api_proxy, new_runner
):
    runner = new_runner(env=[THROUGH_PROXY])
    for fault in (api_proxy.reset, api_proxy.stall):
        doomed = release.profile()
        fault()
        release.cluster.kubectl("delete", "agentprofile", doomed)
        release.kubectl("label", "runner", runner, f"pool={fault.__name__}", "--overwrite")
        # Ready only once the operator has seen the profile, and the runner its label.
        profile = release.profile(runnerSelector={"pool": fault.__name__})
        eventually(lambda doomed=doomed: api.get(f"/api/profiles/{doomed}").status_code == 404)
        assert api.run(profile, "hello").answer
    release.kubectl("delete", "runner", runner)
    eventually(lambda: not release.pods("runner", runner))
