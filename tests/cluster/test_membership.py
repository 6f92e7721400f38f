from contextlib import ExitStack

import pytest

from tests.cluster.release import bash, name_of
from tests.support.api import Api
from tests.support.model import seen
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def agree(release):
    """Waits until every conductor and the Runner's status show these states, by the pods' ordinals."""
    with ExitStack() as stack:
        pods = [name_of(pod) for pod in release.pods("conductor") if "deletionTimestamp" not in pod["metadata"]]
        urls = [stack.enter_context(release.forwarded(pod, 8080)) for pod in pods]
        conductors = [stack.enter_context(Api(url, release.api.key)) for url in urls]
        assert len(conductors) == 2

        def agree(runner, *states, seconds=60):
            wanted, views = {f"{runner}-runner-{ordinal}": state for ordinal, state in enumerate(states)}, []

            def agreed():
                members = release.get("runner", runner).get("status", {}).get("members", ())
                views[:] = [{member["pod"]: member["state"] for member in members}]
                for conductor in conductors:
                    views.append({pod: one["state"] for pod, one in release.topology(runner, conductor).items()})
                return views == [wanted] * 3

            eventually(agreed, seconds, what=views)

        yield agree


def test_members_follow_kubectl_scale_and_an_autoscaler(release, new_runner, agree):
    runner = new_runner()
    agree(runner, "live")
    target = {"apiVersion": "orcafleet.dev/v1alpha1", "kind": "Runner", "name": runner}
    release.cluster.apply(
        {
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": runner, "namespace": release.namespace},
            "spec": {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 3},
        }
    )
    agree(runner, "live", "live")
    selector = release.get("runner", runner, "--subresource=scale")["status"]["selector"]
    assert len(release.list("pods", selector)) == 2
    release.kubectl("delete", "horizontalpodautoscaler", runner)
    release.kubectl("scale", f"runner/{runner}", "--replicas=0")
    agree(runner)
    release.wait("runner", runner, "ScaledToZero")


def test_an_evicted_runner_finishes_its_run_and_the_session_goes_on_elsewhere(release, api, new_runner, agree, held):
    runner = new_runner(replicas=2)
    profile = release.pool_profile(runner)
    run, go_on = held(profile)
    pod = release.runner_pod_of(run)
    eventually(lambda: release.get("poddisruptionbudget", f"{runner}-runner")["status"]["disruptionsAllowed"])

    evicted = release.get("pod", pod)["metadata"]["uid"]
    release.evict(pod)
    agree(runner, *("draining" if pod.endswith(ordinal) else "live" for ordinal in "01"))
    with pytest.raises(AssertionError, match="disruption budget"):
        release.evict(pod[:-1] + str(1 - int(pod[-1])))
    go_on()

    assert api.finish(run).answer == "done"
    eventually(lambda: not api.session(run).get("runner"))
    later = seen(api.run(profile, bash("cat note"), run.session).answer)
    assert (later["prompts"][0], "kept" in later["results"][-1]) == ("held", True)
    assert release.get("pod", release.runner_pod_of(run))["metadata"]["uid"] != evicted
    agree(runner, "live", "live")


def test_a_drained_runner_hibernates_its_sessions_and_keeps_its_pod(release, api, new_runner, agree, held):
    runner = new_runner(sandboxes={"warm": 1})
    profile = release.pool_profile(runner)
    run, go_on = held(profile)
    [before] = release.pods("runner", runner)

    release.patch("runner", runner, drain=True)
    agree(runner, "draining")
    release.wait("runner", runner, "Draining")
    refused = api.post("/api/runs", json={"profile": profile, "prompt": "hello"})
    assert (refused.status_code, "Retry-After" in refused.headers) == (503, True)
    go_on()
    assert api.finish(run).answer == "done"
    eventually(lambda: not api.session(run).get("runner") and not release.pods("sandbox", runner))

    release.patch("runner", runner, drain=False)
    assert "kept" in seen(api.run(profile, bash("cat note"), run.session).answer)["results"][-1]
    [after] = release.pods("runner", runner)
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    assert after["status"]["containerStatuses"][0]["restartCount"] == 0


def test_a_frozen_runner_is_unreachable_and_comes_back_by_itself(release, api, new_runner, agree):
    runner = new_runner(sandboxes={"warm": 1})
    profile = release.pool_profile(runner)
    run = api.run(profile, "before")
    earlier = {name_of(pod) for pod in release.pods("sandbox", runner)}

    release.cluster.signal(release.pods("runner", runner)[0], "runner", "SIGSTOP")
    agree(runner, "unreachable")
    release.wait("runner", runner, "PodUnreachable")
    agree(runner, "live", seconds=180)

    assert seen(api.run(profile, "after", run.session).answer)["prompts"] == ["before", "after"]
    eventually(lambda: not earlier & {name_of(pod) for pod in release.pods("sandbox", runner)})


def test_a_runner_that_keeps_crashing_says_why_and_a_fix_rolls_out(release, new_runner, agree):
    runner = new_runner(wait=False, env=[{"name": "ORCA_MAX_RUNS", "value": "many"}])
    eventually(lambda: "max_runs" in release.wait("runner", runner, "PodUnreachable")["message"].lower())
    agree(runner, "unreachable")
    release.patch("runner", runner, env=[])
    agree(runner, "live")


def test_a_runner_that_is_deleted_while_it_starts_does_not_use_up_its_grace(release, new_runner):
    runner = new_runner(wait=False)
    eventually(lambda: [pod for pod in release.pods("runner", runner) if pod["status"]["phase"] == "Running"])
    release.kubectl("delete", "runner", runner)
    eventually(lambda: not release.pods("runner", runner), 120)


def test_runners_with_different_capabilities_keys_and_tenants_coexist(release, api, model, new_runner):
    own_key = [{"name": "OPENAI_API_KEY", "value": "sk-of-team-a"}]
    runner = new_runner(capabilities=["general"], allowedTenants=["team-*"], env=own_key, sharedWorker=True)
    selector = {"pool": runner}
    release.profile("default", "NoCapableRunner", runnerSelector=selector)
    release.profile("team-a", "NoCapableRunner", runnerSelector=selector, runtime="codex", model="gpt-6-sol")

    # Only this Runner has a shared worker.
    profile = release.profile("team-a", workerMode="static")
    with Api(release.url, api.key, "team-a") as team:
        run = team.run(profile, runner + bash("cat /etc/hostname"))
    assert f"sbx-{run.session.split('-')[1]}" in run.answer
    assert {request.headers["authorization"] for request in model.mentioning(runner)} == {"Bearer sk-of-team-a"}
    sidecar = release.kubectl("exec", f"{runner}-runner-0", "-c", "worker", "--", "sh", "-c", "env; ls -R /var/run/")
    assert "ORCA_WORKER_TOKEN" in sidecar
    assert not [word for word in ("sk-", "ORCA_COMPONENT_TOKEN", "postgres", "serviceaccount") if word in sidecar]

    release.kubectl("label", "runner", runner, "pool=elsewhere", "--overwrite")
    release.profile("team-a", runnerSelector={"pool": "elsewhere"})
