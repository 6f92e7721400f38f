import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster.release import COMPONENT, bash, condition, name_of
from tests.support.model import seen
from tests.support.waiting import eventually


def result(run):
    return seen(run.answer)["results"][-1]


def names(items):
    return {name_of(item) for item in items}


def test_fifty_sessions_against_ten_warm_pods_pair_one_to_one(release, api, new_runner):
    runner = new_runner(replicas=2, sandboxes={"warm": 5, "max": 27})
    profile = release.pool_profile(runner)
    eventually(lambda: release.warm(runner) == 10, 180)
    warm = names(release.sandboxes(runner))

    runs = [api.submit(profile, bash("cat /etc/hostname")) for _ in range(50)]
    for run in runs:
        api.finish(run)

    def pairs():
        bound = [one for one in release.sandboxes(runner) if "session" in one["spec"]]
        return len(bound) >= 50 and {one["spec"]["session"]["id"]: name_of(one) for one in bound}

    pod_of = eventually(pairs)
    assert all(pod_of[run.session] in result(run) for run in runs)
    assert len(set(pod_of.values())) == 50
    assert warm <= set(pod_of.values())

    release.patch("runner", runner, sandboxes={"warm": 0})
    for run in runs:
        api.ok("DELETE", f"/api/sessions/{run.session}", 204)
    eventually(lambda: not release.sandboxes(runner) and not release.pods("sandbox", runner), 180)


def test_sandboxes_that_never_start_give_their_cause_and_are_not_made_without_end(release, api, new_runner):
    patience = [{"name": "ORCA_SANDBOX_START_SECONDS", "value": "20"}]
    unplaceable = new_runner(env=patience, sandboxes={"warm": 2, "nodeSelector": {"no-such": "node"}})
    waiting = api.submit(release.pool_profile(unplaceable), "hello")
    runner = new_runner(sandboxes={"warm": 2, "image": "no_such/Image"})
    profile = release.pool_profile(runner)

    assert "InvalidImageName" in api.run(profile, "hello").error
    assert "no_such/Image" in release.wait("runner", runner, "SandboxesFailing", of="SandboxesReady")["message"]

    release.kubectl("create", "quota", "no-pods", "--hard=pods=0")
    try:
        eventually(lambda: release.get("quota", "no-pods")["status"])
        release.patch("runner", runner, sandboxes={"image": None})
        eventually(lambda: "exceeded quota" in api.run(profile, "hello").error)
        eventually(lambda: "quota" in condition(release.get("runner", runner), "SandboxesReady").get("message", ""))
    finally:
        release.kubectl("delete", "quota", "no-pods")

    assert "node affinity/selector" in api.finish(waiting).error
    assert "Unschedulable" in release.wait("runner", unplaceable, "SandboxesFailing", of="SandboxesReady")["message"]
    assert len(release.sandboxes(unplaceable)) <= 3
    [member] = release.topology(runner).values()
    events = release.get("events", "--field-selector=involvedObject.kind=Sandbox")["items"]
    failures = [event for event in events if member["hash"] in event["involvedObject"]["name"]]
    assert 3 <= len(failures) <= 20

    release.wait("runner", runner, of="SandboxesReady")
    assert api.run(profile, "hello").answer


def test_a_session_deleted_while_the_operator_is_down_leaves_nothing_to_the_next(release, api, agent):
    marked = api.run(agent, bash("touch /workspace/marker /tmp/marker"))
    pod = name_of(release.pod_of(marked))
    eventually(lambda: release.warm() == 2)
    look = bash("cat /etc/hostname; ls /workspace /tmp")

    with release.operator_down():
        assert "marker" in result(api.run(agent, look, marked.session))
        api.ok("DELETE", f"/api/sessions/{marked.session}", 204)
        from_warm_pods = [api.run(agent, look) for _ in range(2)]
        waiting = api.submit(agent, look)
        eventually(lambda: "the operator has not made its pod" in str(api.read(f"/api/runs/{waiting.id}")["events"]))

    for run in (*from_warm_pods, api.finish(waiting)):
        assert "sbx-" in result(run)
        assert "marker" not in result(run)
        assert pod not in result(run)
    eventually(lambda: not release.get("pod", pod))


def test_each_sandbox_field_reaches_new_sessions_and_spares_live_ones(release, api, new_runner):
    cluster = release.cluster
    runner = new_runner(sandboxes={"warm": 1})
    profile = release.pool_profile(runner)
    live = api.run(profile, bash("echo mine > /tmp/note"))
    before = release.pod_of(live)
    cluster.apply(
        {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "own"}, "handler": "runc"}
    )
    toleration = {"key": "agents", "operator": "Exists"}
    changes = {
        "image": (cluster.python_image, lambda pod: pod["containers"][1]["image"] == cluster.python_image),
        "resources": (
            {"cpu": 700, "memoryMB": 300, "diskMB": 90},
            lambda pod: (
                pod["containers"][1]["resources"]["limits"] == {"cpu": "700m", "memory": "300Mi"}
                and {"name": "workspace", "emptyDir": {"sizeLimit": "90Mi"}} in pod["volumes"]
            ),
        ),
        "runtimeClassName": ("own", lambda pod: pod.get("runtimeClassName") == "own"),
        "nodeSelector": ({"kubernetes.io/os": "linux"}, lambda pod: "nodeSelector" in pod),
        "tolerations": ([toleration], lambda pod: toleration in pod["tolerations"]),
        "imagePullSecrets": (["registry"], lambda pod: pod.get("imagePullSecrets") == [{"name": "registry"}]),
    }
    for field, (value, shows) in changes.items():
        old = names(release.sandboxes(runner)) - {name_of(before)}
        release.patch("runner", runner, sandboxes={field: value})
        eventually(lambda old=old: len(now := names(release.sandboxes(runner))) == 2 and not now & old, what=field)
        run = api.run(profile, bash("echo works"))
        assert "works" in result(run)
        assert shows(release.pod_of(run)["spec"]), field
        api.ok("DELETE", f"/api/sessions/{run.session}", 204)
        eventually(lambda: [("session" in one["spec"]) for one in release.sandboxes(runner)].count(False) == 1)

    assert "mine" in result(api.run(profile, bash("cat /tmp/note"), live.session))
    assert release.pod_of(live)["spec"] == before["spec"]


def test_a_profile_gets_its_own_image_and_limits_only_where_the_runner_allows(release, api, new_runner):
    image = release.cluster.python_image
    runner = new_runner(sandboxes={"warm": 0, "allowedImages": [image.rpartition(":")[0] + ":*"]})
    release.profile(reason="NotAllowed", sandbox={"image": "elsewhere/python"})
    profile = release.profile(runnerSelector={"pool": runner}, sandbox={"image": image, "resources": {"memoryMB": 200}})
    run = api.run(profile, bash("command -v orcactl || echo another image"))
    assert "another image" in result(run)
    assert release.pod_of(run)["spec"]["containers"][1]["resources"]["limits"]["memory"] == "200Mi"


def test_runs_that_arrive_at_the_idle_deadline_all_succeed(release, api, agent):
    profile = release.pool_profile("default", sandbox={"idleTimeout": "500ms"})

    def converse(seed):
        pauses, session = random.Random(seed), None
        for turn in range(6):
            run = api.run(profile, str(turn), session)
            assert seen(run.answer)["prompts"] == [str(one) for one in range(turn + 1)]
            session = run.session
            time.sleep(pauses.uniform(0.45, 1.5))  # The deadline is looked at once a second.

    with ThreadPoolExecutor() as pool:
        list(pool.map(converse, range(3)))
    eventually(lambda: release.warm() == 2 == len(release.pods("sandbox", "default")))


def test_a_full_pool_hibernates_its_oldest_idle_session_and_queues_behind_busy_ones(release, api, new_runner, held):
    runner = new_runner(sandboxes={"warm": 0, "max": 2})
    profile = release.pool_profile(runner)
    oldest, newer = api.run(profile, bash("echo old > note")), api.run(profile, "hello")
    _, go_on = held(profile)
    assert (api.session(oldest).get("runner"), bool(api.session(newer).get("runner"))) == (None, True)

    held(profile, session=newer.session)
    queued = api.submit(profile, bash("cat note"), oldest.session)
    eventually(lambda: "waiting for a free sandbox" in str(api.read(f"/api/runs/{queued.id}")["events"]))
    assert len(release.sandboxes(runner)) <= 2
    go_on()
    assert "old" in result(api.finish(queued))


def test_draining_a_node_waits_for_a_busy_sandbox_and_keeps_an_idle_ones_state(release, api, agent, held):
    idle = api.run(agent, bash("echo idle > note"))
    busy, go_on = held(agent, "echo busy > note")
    idle_pod, busy_pod = release.pod_of(idle), name_of(release.pod_of(busy))
    node = idle_pod["spec"]["nodeName"]
    options = "--delete-emptydir-data", f"--pod-selector={COMPONENT}=sandbox", "--timeout=180s"
    with ThreadPoolExecutor() as pool:
        try:
            draining = pool.submit(release.kubectl, "drain", node, *options)
            eventually(lambda: not release.get("pod", name_of(idle_pod)))
            release.wait("sandbox", busy_pod, "Evicted")
            assert (api.status(busy), draining.done()) == ("running", False)
        finally:
            go_on()
            release.kubectl("uncordon", node)
        draining.result()

    assert api.finish(busy).answer == "done"
    for run, note in ((idle, "idle"), (busy, "busy")):
        assert note in result(api.run(agent, bash("cat note"), run.session))


@pytest.mark.parametrize(
    ("removal", "cause"),
    [(["pod", "--force", "--grace-period=0"], "pod was deleted"), (["sandbox"], "Sandbox was deleted")],
    ids=["pod", "sandbox"],
)
def test_a_run_whose_sandbox_is_removed_by_force_fails_with_that_cause(release, api, agent, held, removal, cause):
    run, _ = held(agent)
    pod = name_of(release.pod_of(run))
    release.kubectl("delete", *removal, pod)

    assert cause in api.finish(run).error
    eventually(lambda: not release.get("sandbox", pod) and not release.get("pod", pod) and release.warm() == 2)
    assert api.run(agent, "again", run.session).answer


def test_a_sandbox_that_the_kubelet_evicts_for_its_disk_fails_its_run_with_that_cause(release, api, held):
    profile = release.pool_profile("default", sandbox={"resources": {"diskMB": 5}})
    run, _ = held(profile, "head -c 20M /dev/zero > /tmp/large")
    eventually(lambda: api.status(run) != "running", 180)
    assert 'Evicted: Usage of EmptyDir volume "shell-tmp" exceeds the limit "5Mi"' in api.finish(run).error
    assert api.run(profile, "again", run.session).answer
