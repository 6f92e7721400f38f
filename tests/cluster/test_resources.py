import json

import pytest

from tests.cluster.release import condition, manifest, name_of, namespace
from tests.support.api import Api, unique
from tests.support.waiting import eventually

SERVER = {"name": "docs", "url": "https://example.com/mcp"}


@pytest.mark.parametrize(
    ("kind", "name", "spec", "message"),
    [
        ("AgentProfile", "a", {"model": "gpt-5"}, "must be provider:model"),
        ("AgentProfile", "a", {"runtime": "claude", "model": "anthropic:x"}, "bare model name"),
        ("AgentProfile", "a", {"runtime": "other"}, "Unsupported value"),
        ("AgentProfile", "a", {"sytemPrompt": "x"}, 'unknown field "sytemPrompt"'),
        ("AgentProfile", "a", {"mcpServers": [SERVER, SERVER]}, "same name"),
        ("AgentProfile", "a", {"mcpServers": [SERVER | {"name": "runner"}]}, "is reserved"),
        ("AgentProfile", "a", {"mcpServers": [{"name": "docs"}]}, "give either url"),
        ("AgentProfile", "a", {"sandbox": {"idleTimeout": "soon"}}, "idleTimeout"),
        ("AgentProfile", "a", {"sandbox": {"egress": {"cidrs": ["nowhere"]}}}, "cidr"),
        ("Runner", "a" * 41, {}, "at most 40 characters"),
        ("Runner", "a.b", {}, "no dots"),
        ("Runner", "a", {"sandboxes": {"warm": 51}}, "must not exceed"),
        ("Runner", "a", {"env": [{"name": "RUNNER_BASE_URL", "value": "x"}]}, "set by the operator"),
    ],
)
def test_a_wrong_resource_is_refused_at_apply(release, kind, name, spec, message):
    with pytest.raises(AssertionError, match=message):
        release.cluster.apply(manifest(kind, name, release.namespace, spec))


def test_a_sandbox_cannot_be_changed_or_given_to_another_session(release, api, agent):
    name = name_of(release.pod_of(api.run(agent, "hello")))
    with pytest.raises(AssertionError, match="one session, ever"):
        release.patch("sandbox", name, session={"id": "another"})
    with pytest.raises(AssertionError, match="only a Sandbox's session can change"):
        release.patch("sandbox", name, template={"image": "another"})


def test_kubectl_get_says_why_a_profile_cannot_run(release, api, new_runner):
    keyless = new_runner(envFrom=[])
    profiles = {
        "NoCapableRunner": {"runnerSelector": {"pool": "none"}},
        "UnknownTool": {"tools": ["teleport"]},
        "MissingKey": {"runnerSelector": {"pool": keyless}},
        "InvalidSpec": {"sandbox": {"env": {"not a name": "x"}}},
    }
    names = {reason: release.profile(reason=reason, **spec) for reason, spec in profiles.items()}
    table = release.cluster.kubectl("get", "agent", "-o", "wide").splitlines()
    assert table[0].split() == ["NAME", "RUNTIME", "MODEL", "READY", "REASON", "MESSAGE", "AGE"]
    rows = {reason: next(row for row in table if row.startswith(name)) for reason, name in names.items()}
    assert all(row.split()[3:5] == ["False", reason] for reason, row in rows.items())
    assert "OPENAI_API_KEY" in rows["MissingKey"]

    name = names["UnknownTool"]
    release.cluster.kubectl("patch", "agent", name, "--type=merge", "--patch", '{"spec": {"tools": ["bash"]}}')
    assert release.wait("agentprofile", name, namespace="default")["observedGeneration"] == 2
    eventually(
        lambda: (
            "Normal" in (events := release.cluster.kubectl("events", f"--for=agent/{name}")) and "teleport" in events
        )
    )
    assert api.put(f"/api/profiles/{name}", json={"name": name}).status_code == 409


def test_the_longest_and_oddest_names_work(release, api):
    runner, profile = "0" + "-a" * 19 + "9", ".".join(["1" * 63] * 4)[:253]
    spec = {"replicas": 1, "envFrom": release.provider_keys, "sandboxes": {"warm": 0}}
    release.cluster.apply(
        manifest("Runner", runner, release.namespace, spec, labels={"pool": "odd"}),
        manifest("AgentProfile", profile, "default", {"model": "openai:mock", "runnerSelector": {"pool": "odd"}}),
    )
    try:
        release.wait("agentprofile", profile, namespace="default")
        assert release.pod_of(api.run(profile, "hello"))
    finally:
        release.kubectl("delete", "runner", runner)


def test_a_namespace_is_a_tenant_while_it_has_the_label(release, api):
    tenant = unique("team")
    release.cluster.apply(namespace(tenant))
    profile = release.profile(tenant, "NamespaceNotServed")
    release.cluster.kubectl("label", "namespace", tenant, "orcafleet.dev/tenant=true")
    release.wait("agentprofile", profile, "NoCapableRunner", namespace=tenant)
    with Api(release.url, api.key, tenant) as team:
        assert team.read(f"/api/profiles/{profile}")
        release.cluster.kubectl("label", "namespace", tenant, "orcafleet.dev/tenant-")
        eventually(lambda: team.get(f"/api/profiles/{profile}").status_code == 404)

    release.cluster.kubectl("delete", "namespace", tenant)
    release.cluster.apply(namespace(tenant, **{"orcafleet.dev/tenant": "true"}))
    release.profile(tenant, "TenantHeld")


def test_drift_in_owned_objects_is_repaired(release, api, agent, new_runner):
    name = f"{new_runner(wait=False, replicas=0)}-runner"
    wanted = eventually(lambda: release.get("statefulset", name))["spec"]
    for edit in (
        ["set", "env", f"statefulset/{name}", "ADDED=1"],
        ["scale", f"statefulset/{name}", "--replicas=1"],
        ["label", f"statefulset/{name}", "app.kubernetes.io/managed-by-"],
        ["delete", f"statefulset/{name}"],
    ):
        release.kubectl(*edit)
        eventually(
            lambda: (
                [one["spec"] for one in release.list("sts", "app.kubernetes.io/managed-by") if name_of(one) == name]
                == [wanted]
            ),
            what=edit,
        )
    release.patch("poddisruptionbudget", name, maxUnavailable=5)
    eventually(lambda: release.get("poddisruptionbudget", name)["spec"]["maxUnavailable"] == 1)

    policy = release.pod_of(api.run(agent, "hello"))["metadata"]["labels"]["orcafleet.dev/network"]
    closed = release.get("networkpolicy", policy)["spec"]
    release.patch("networkpolicy", policy, egress=[{}])
    eventually(lambda: release.get("networkpolicy", policy)["spec"] == closed)
    release.kubectl("delete", "networkpolicy", policy)
    assert eventually(lambda: release.get("networkpolicy", policy))["spec"] == closed

    release.kubectl("rollout", "restart", f"statefulset/{name}")
    release.patch("runner", name.removesuffix("-runner"), priorityClassName="later")
    eventually(lambda: "later" in json.dumps(release.get("statefulset", name)["spec"]))
    assert "restartedAt" in json.dumps(release.get("statefulset", name)["spec"])


def test_changes_made_while_the_operator_was_down_are_caught_up(release, api, new_runner):
    removed, edited, added = release.profile(), release.profile(), unique("agent")
    runner = new_runner()
    with release.operator_down():
        release.cluster.kubectl("delete", "agentprofile", removed)
        release.kubectl("delete", "runner", runner)
        release.cluster.apply(
            *(manifest("AgentProfile", name, "default", {"model": "openai:later"}) for name in (edited, added))
        )
        assert api.read(f"/api/profiles/{removed}")
    for name in (edited, added):
        release.wait("agentprofile", name, namespace="default")
        eventually(lambda name=name: api.get(f"/api/profiles/{name}").json().get("model") == "openai:later")
    eventually(lambda: api.get(f"/api/profiles/{removed}").status_code == 404 and not release.topology(runner))


def test_of_two_operators_one_acts_and_the_other_takes_over(release):
    def holder():
        return release.get("lease", "orca-operator")["spec"].get("holderIdentity")

    def leads(pod):
        return "holding the Lease" in release.kubectl("logs", pod)

    deployment, first = f"deployment/{release.prefix}-operator", eventually(holder)
    release.kubectl("scale", deployment, "--replicas=2")
    try:
        release.kubectl("rollout", "status", deployment)
        release.profile()
        assert {name_of(pod) for pod in release.pods("operator") if leads(name_of(pod))} == {first}
        release.kubectl("delete", "pod", first)
        eventually(lambda: holder() not in (None, first))
        release.profile()
    finally:
        release.kubectl("scale", deployment, "--replicas=1")
    eventually(lambda: len(release.pods("operator")) == 1)
    assert condition(release.get("runner", "default"))["status"] == "True"
