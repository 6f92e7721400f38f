"""Every address that these tests dial is a listener of the test's own, or a pod of its own release."""

import json
import shlex
from contextlib import ExitStack

import httpx
from aiohttp import web

from tests.cluster.release import COMPONENT, bash, name_of, secret
from tests.runtimes.model import MODELS
from tests.support.api import Api, unique
from tests.support.model import KEY, seen
from tests.support.server import serving
from tests.support.waiting import eventually

_DIAL = """
import json, socket, sys
from concurrent.futures import ThreadPoolExecutor

def reached(name):
    try:
        socket.create_connection(targets[name], timeout=2).close()
    except OSError:
        return None
    return name

targets = {name: tuple(address) for name, address in json.loads(sys.argv[1]).items()}
print("reached:", *sorted(filter(None, ThreadPoolExecutor(16).map(reached, targets))), ":end")
"""


def dial(targets):
    return ["python3", "-c", _DIAL, json.dumps(targets)]


def reached(output):
    return set(output.rpartition("reached:")[2].partition(":end")[0].split())


def address(pod, port):
    return pod["status"]["podIP"], port


def test_a_sandbox_reaches_only_its_runners_worker_port_whether_warm_cold_or_resumed(release, api, model):
    runners = {name_of(pod): pod for pod in release.pods("runner", "default")}
    provider = httpx.URL(model.url)
    targets = {f"{name}:{port}": address(pod, port) for name, pod in runners.items() for port in (7070, 7071)}
    targets |= {
        "conductor": address(release.pods("conductor")[0], 8080),
        "operator": address(release.pods("operator")[0], 8082),
        "postgres": address(release.pods("postgres")[0], 5432),
    }
    from_runner = {name: targets[name] for name in ("conductor", "postgres")} | {
        "provider": (provider.host, provider.port)
    }
    assert reached(release.kubectl("exec", "default-runner-0", "--", *dial(from_runner))) == set(from_runner)
    prompt = bash(shlex.join(dial(targets | from_runner)))

    def check(run):
        assert reached(run.answer) == {f"{release.runner_pod_of(run)}:7071"}
        return run

    eventually(lambda: release.warm() == 2)
    profile = release.pool_profile("default")
    warm = check(api.run(profile, prompt))
    check(api.run(release.pool_profile("default", sandbox={"resources": {"cpu": 900}}), prompt))
    release.evict(name_of(release.pod_of(warm)))
    eventually(lambda: not api.session(warm).get("runner"))
    check(api.run(profile, prompt, warm.session))


def test_nothing_reaches_a_sandbox(release, api, agent):
    listen = "setsid python3 -m http.server 9000 >/dev/null 2>&1 </dev/null &"
    run = api.run(agent, bash(listen))
    pod = release.pod_of(run)
    command = dial({"sandbox": address(pod, 9000)})
    eventually(lambda: reached(release.kubectl("exec", name_of(pod), "-c", "shell", "--", *command)))
    assert not reached(release.kubectl("exec", release.runner_pod_of(run), "--", *command))


def test_a_profile_opens_the_egress_that_its_runner_allows_and_no_more(release, api, new_runner):
    cluster = release.cluster
    hosts = {"private": cluster.host} | ({"public": cluster.public_host} if cluster.public_host else {})
    cidrs = [f"{cluster.host}/32"]
    release.profile(reason="NotAllowed", sandbox={"egress": {"internet": True}})
    runner = new_runner(sandboxes={"warm": 0, "allowedEgress": {"internet": True, "cidrs": cidrs}})
    with ExitStack() as stack:
        urls = {name: httpx.URL(stack.enter_context(serving(web.Application(), host))) for name, host in hosts.items()}
        command = shlex.join(dial({name: (url.host, url.port) for name, url in urls.items()}))
        prompt = bash(f"getent hosts {release.prefix}-conductor >/dev/null && echo names-$((1+1)); {command}")
        openings = [({}, set()), ({"cidrs": cidrs}, {"private"}), ({"internet": True}, {"public"} & hosts.keys())]
        runs = [api.submit(release.pool_profile(runner, sandbox={"egress": egress}), prompt) for egress, _ in openings]
        for run, (egress, expected) in zip(runs, openings, strict=True):
            assert reached(api.finish(run).answer) == expected
            assert ("names-2" in run.answer) == bool(egress)


def test_a_runners_status_says_whether_policy_really_holds(release, new_runner):
    release.wait("runner", "default", "Enforced", of="NetworkPolicyEnforced")
    # To the probe, a policy that opens everything looks like a network plugin that enforces nothing.
    spec = {"podSelector": {"matchLabels": {COMPONENT: "probe"}}, "policyTypes": ["Egress"], "egress": [{}]}
    metadata = {"name": "open", "namespace": release.namespace}
    release.cluster.apply(
        {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec}
    )
    try:
        runner = new_runner(wait=False, replicas=0)
        release.wait("runner", runner, "NotEnforced", of="NetworkPolicyEnforced")
    finally:
        release.kubectl("delete", "networkpolicy", "open")
    eventually(lambda: not release.pods("probe", runner))


def test_each_account_has_only_the_rights_that_it_needs(release):
    def may(account, verb, resource, namespace=release.namespace):
        user = f"--as=system:serviceaccount:{release.namespace}:{release.prefix}-{account}"
        return release.kubectl("auth", "can-i", verb, resource, user, "-n", namespace, check=False).startswith("yes")

    assert may("runner", "create", "sandboxes")
    assert may("operator", "list", "secrets", "team-a")
    assert not may("operator", "list", "secrets")
    assert not may("operator", "list", "secrets", "default")
    assert not may("operator", "create", "pods", "default")
    assert not may("runner", "create", "pods")
    assert not may("runner", "get", "namespaces/default", "default")
    assert not may("runner", "get", "secrets")
    assert not may("conductor", "list", "pods")
    assert not may("sandbox", "list", "sandboxes")


def test_a_profile_uses_a_secret_only_if_it_is_labelled_and_its_namespace_is_listed(release, api, model):
    name, label = unique("own"), {"orcafleet.dev/secret": "true"}
    release.cluster.apply(secret(name, "default", label, key="sk-unlisted"), secret(name, "team-a", key="sk-first\n"))
    release.profile("default", "MissingKey", apiKey=f"secret://{name}.key")
    profile = release.profile("team-a", "MissingKey", apiKey=f"secret://{name}.key")

    with Api(release.url, api.key, "team-a") as team:

        def key_sent():
            prompt = unique("hello")
            assert team.run(profile, prompt, session).answer
            return model.mentioning(prompt)[0].headers["authorization"]

        release.cluster.apply(secret(name, "team-a", label, key="sk-first\n"))
        release.wait("agentprofile", profile, namespace="team-a")
        session = team.ok("POST", "/api/sessions", 201, json={"profile": profile})["sessionId"]
        assert key_sent() == "Bearer sk-first"
        release.cluster.apply(secret(name, "team-a", label, key="sk-second"))
        eventually(lambda: key_sent() == "Bearer sk-second")
        team.delete(f"/api/sessions/{session}")

    release.kubectl("label", "secret", name, "orcafleet.dev/secret-", "--namespace=team-a")
    release.wait("agentprofile", profile, "MissingKey", namespace="team-a")


def test_no_secret_shows_in_a_sandbox_an_event_a_log_a_status_or_the_database(release, api, model):
    name, tenant_key = unique("canary"), unique("sk-tenant-canary")
    release.cluster.apply(secret(name, "team-a", {"orcafleet.dev/secret": "true"}, key=tenant_key))
    canaries = {"provider": KEY, "tenant": tenant_key, "admin": api.key} | release.secret(f"{release.prefix}-keys")
    look = (
        "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /proc/mounts | tr '\\0' '\\n'; "
        "find /workspace /tmp /run /var/orca /etc/orca -type f -exec cat {} + 2>/dev/null; true"
    )
    places = {}
    with Api(release.url, api.key, "team-a") as team:
        for key, spec in ((KEY, {}), (tenant_key, {"apiKey": f"secret://{name}.key"})):
            run = team.run(release.profile("team-a", **spec), (note := unique("look")) + bash(look))
            assert model.mentioning(note)[0].headers["authorization"] == f"Bearer {key}"
            assert "PATH=" in run.answer
            assert "ORCA_WORKER_TOKEN" not in run.answer
            assert "serviceaccount" not in run.answer
            pod = name_of(release.pod_of(run))
            places[f"events of {run.id}"] = json.dumps(run.events)
            places[f"worker of {pod}"] = release.kubectl("exec", pod, "-c", "worker", "--", "sh", "-c", look)
            assert note in places[f"worker of {pod}"]
        places["logs"] = release.kubectl(
            "logs", f"--selector={COMPONENT}", "--all-containers", "--tail=-1", "--ignore-errors"
        )
        places["resources"] = release.kubectl(
            "get", "orca,pods,statefulsets,deployments,events,configmaps", "-A", "-o", "json"
        )
        places["helm"] = release.helm("get", "all", release.name)
        places["topology"] = api.get("/api/topology").text
        places["database"] = release.kubectl(
            "exec", name_of(release.pods("postgres")[0]), "--", "pg_dump", "-U", "orca"
        )
        assert note in places["database"] or note.encode().hex() in places["database"]
        for session in team.read("/api/sessions"):
            team.delete(f"/api/sessions/{session['id']}")

    found = [
        (canary, place)
        for canary, value in canaries.items()
        for place, text in places.items()
        if value in text or value.encode().hex() in text
    ]
    assert not found


def test_the_shell_runs_as_a_user_on_a_read_only_root(api, agent):
    run = api.run(agent, bash("id -u; touch /usr/x; grep -E 'CapEff|NoNewPrivs|Seccomp:' /proc/self/status"))
    lines = run.outputs[0]["output"].splitlines()
    assert lines[0] == "10001"
    assert "Read-only file system" in lines[1]
    assert [line.split()[1] for line in lines[2:]] == ["0" * 16, "1", "2"]


def test_each_runtime_runs_bash_in_its_pod(release, api, model, new_runner):
    runner = new_runner(env=[{"name": name, "value": value} for name, value in model.anthropic_env.items()])
    profiles = [release.pool_profile(runner, runtime=runtime, model=name) for runtime, name in MODELS.items()]
    for run in [api.submit(profile, bash("cat /etc/hostname")) for profile in profiles]:
        assert name_of(release.pod_of(api.finish(run))) in seen(run.answer)["results"][0]
