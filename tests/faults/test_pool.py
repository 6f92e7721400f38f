"""The sandbox pool, on the process backend."""

import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from tests.support.api import Api, unique
from tests.support.fleet import COMPONENT_TOKEN
from tests.support.model import call, say, script
from tests.support.waiting import eventually

AT_REST = {"starting": 0, "warm": 2, "bound": 0, "queued": 0}


@pytest.fixture(scope="module")
def whole_fleet(new_fleet):
    with new_fleet(policy={"sandboxes": {"warm": 2, "max": 3}}, shared_worker=False) as fleet:
        yield fleet


@pytest.fixture
def fleet(whole_fleet):
    """Every test begins with the warm sandboxes and no others, whatever the one before it did."""
    for tenant in ("default", "big", "small"):
        api = whole_fleet.client(tenant=tenant)
        for session in api.read("/api/sessions", limit=200):
            api.ok("DELETE", f"/api/sessions/{session['id']}", 204)
    wait_at_rest(whole_fleet)
    return whole_fleet


def counts(fleet):
    with Api(fleet.runners[0].url, COMPONENT_TOKEN) as runner:
        return {name: count for name, count in runner.read("/runner/info")["sandboxes"].items() if name in AT_REST}


def wait_at_rest(fleet):
    eventually(lambda: counts(fleet) == AT_REST and len(fleet.runners[0].sandbox_workers()) == 2)


def held(api, agent, gate):
    return api.submit(agent, script(say("...", gate=gate)))


def test_a_session_gets_a_warm_sandbox_that_no_other_session_ever_does(fleet):
    agent, warm = fleet.api.profile(), set(fleet.runners[0].sandbox_workers())

    runs, sandboxes = [], []
    for _ in range(6):
        runs.append(fleet.api.run(agent, script(call("bash", command="ls; touch marker"))))
        sandboxes.append(fleet.health(runs[-1])["sandboxId"])

    assert (sandboxes[0] in warm, runs[0].progress) == (True, "")
    assert len(set(sandboxes)) == 6
    assert {run.outputs[0]["output"] for run in runs} == {""}


def test_when_sandboxes_run_out_the_least_recently_used_session_hibernates(fleet):
    api, agent = fleet.api, fleet.api.profile()
    runs = [api.run(agent, "hello") for _ in range(3)]
    api.run(agent, "again", runs[0].session)

    api.run(agent, "a fourth")

    assert ["runner" in api.session(run) for run in runs] == [True, False, True]
    assert counts(fleet) == {"starting": 0, "warm": 0, "bound": 3, "queued": 0}


def test_the_queue_is_bounded_and_a_freed_sandbox_goes_to_the_tenant_with_the_fewest(fleet, model):
    big, small, gate = fleet.client(tenant="big"), fleet.client(tenant="small"), unique("gate")
    agent = big.profile()
    holders = [held(big, agent, one) for one in (gate, "never", "never")]
    for run in holders:
        big.until(run, "assistant")
    task = {"profile": agent, "prompt": script(say("...", gate="never"))}
    answers = [big.post("/api/runs", json=task) for _ in range(80)]

    # The pool takes its size and 100 more, and one tenant three quarters of that.
    assert [answer.status_code for answer in answers] == [202] * 75 + [429] * 5
    assert answers[-1].headers["Retry-After"] == "1"
    latecomer = small.submit(small.profile(), "hello")
    assert small.until(latecomer, "progress")["message"] == "waiting for a free sandbox"
    assert counts(fleet) == {"starting": 0, "warm": 0, "bound": 3, "queued": 76}
    model.open(gate)
    assert small.finish(latecomer).answer


def test_runs_sent_right_at_the_idle_deadline_all_succeed_and_the_pool_returns_to_its_warm_count(fleet):
    agent = fleet.api.profile(sandbox={"idleTimeout": "1ms"})

    def converse(seed):
        random, session = Random(seed), None
        for count in range(1, 26):
            run = fleet.api.run(agent, script(call("bash", command="echo >> f; wc -l < f"), say("ok")), session)
            assert (run.answer, run.outputs[0]["output"]) == ("ok", f"{count}\n")
            session = run.session
            time.sleep(random.random() * 0.2)
        return fleet.api.session(run)

    with ThreadPoolExecutor(3) as pool:
        assert [session["runCount"] for session in pool.map(converse, range(3))] == [25] * 3
    wait_at_rest(fleet)


def test_runs_that_are_cancelled_while_they_wait_leave_no_sandbox_behind(fleet):
    api, agent = fleet.api, fleet.api.profile()

    def start_and_end(number):
        run = held(api, agent, "never")
        time.sleep(number % 5 * 0.03)
        api.ok("DELETE", f"/api/sessions/{run.session}", 204)
        return api.finish(run).error

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(start_and_end, range(40))) == {"the session was shut down"}
    wait_at_rest(fleet)


def test_a_run_that_comes_just_after_a_sandbox_failed_to_start_gets_a_try_of_its_own(new_fleet):
    with new_fleet(policy={"sandboxes": {"warm": 0}}, shared_worker=False) as fleet:
        agent, root = fleet.api.profile(), fleet.folder / "sandboxes" / fleet.runners[0].hash
        root.rmdir()
        root.touch()
        assert "no sandbox could be started: its folders could not be made" in fleet.api.run(agent, "first").error

        root.unlink()

        assert "second" in fleet.api.run(agent, "second").answer
