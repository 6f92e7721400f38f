"""Workers and sandboxes that die, and runs that are cancelled, around tools with effects."""

import psutil
import pytest

from tests.support.api import unique
from tests.support.model import call, say, script, seen
from tests.support.waiting import eventually

COUNT = "echo x >> count"


@pytest.fixture(scope="module")
def fleet(new_fleet):
    with new_fleet() as fleet:
        yield fleet


def workspace(fleet, run):
    sandbox = eventually(lambda: fleet.health(run).get("sandboxId"))
    return next(fleet.folder.glob(f"sandboxes/*/{sandbox}/workspace"))


def destroy_sandbox(fleet, run):
    """A sandbox restarts its worker a few times before it gives up."""
    sandbox = fleet.health(run)["sandboxId"]

    def is_gone():
        if worker := fleet.runners[0].sandbox_workers().get(sandbox):
            worker.kill()
        return fleet.health(run).get("sandboxId") != sandbox

    eventually(is_gone)


def test_a_worker_that_crashes_every_time_fails_each_run_and_frees_the_session_and_its_slot(new_fleet):
    with new_fleet(policy={"sandboxes": {"max": 1}}, env={"ORCA_MAX_RUNS": "1"}, shared_worker=False) as fleet:
        api, session = fleet.api, None
        agent = api.profile()
        for _ in range(6):
            run = api.submit(agent, script(say("...", gate="never")), session)
            api.until(run, "assistant")

            fleet.worker_of(run).kill()

            assert "crashed" in api.finish(run).error or "its worker exited with code -9" in run.error
            assert (api.status(run), api.session(run)["status"]) == ("error", "errored")
            session = run.session
        assert api.run(agent, "another session").answer


@pytest.mark.parametrize(("moment", "count"), [("before", 0), ("during", 1), ("after", 1)])
def test_a_tool_runs_at_most_once_when_its_worker_is_killed_and_the_next_run_is_told(fleet, moment, count):
    api, agent = fleet.api, fleet.api.profile()
    steps = {
        "before": [say("...", gate="never") | call("bash", command=COUNT)],
        "during": [call("bash", command=f"{COUNT}; sleep 600")],
        "after": [call("bash", command=COUNT), say("...", gate="never")],
    }
    run = api.submit(agent, script(*steps[moment]))
    if moment == "during":
        eventually((workspace(fleet, run) / "count").exists)
        eventually((workspace(fleet, run) / "count").read_text)
    else:
        api.until(run, "assistant")

    fleet.worker_of(run).kill()

    assert api.finish(run).error
    assert len(run.of("tool_call")) == len(run.of("tool_result")) == count
    after = api.run(agent, script(call("bash", command="cat count 2>/dev/null | wc -l")), run.session)
    assert after.outputs[0]["output"] == f"{count}\n"
    assert (COUNT in seen(after.answer)["prompts"][0]) == bool(count)


@pytest.mark.parametrize("mode", ["static", "sandbox"])
def test_a_run_whose_files_went_with_its_sandbox_is_not_ok(fleet, model, mode):
    api, agent, gate = fleet.api, fleet.api.profile(workerMode=mode), unique("gate")
    first = api.run(agent, script(call("bash", command="echo one > notes")))
    run = api.submit(agent, script(call("bash", command="echo two >> notes"), say("...", gate=gate)), first.session)
    api.until(run, "assistant")

    # With the parent of all sandboxes gone, none is restarted.
    psutil.Process(fleet.runners[0].process.pid).children()[0].kill()

    assert "the session's sandbox is gone" in api.finish(run).error
    assert "the workspace is back at its last checkpoint" in run.progress
    assert api.run(agent, script(call("bash", command="cat notes")), run.session).outputs[0]["output"] == "one\n"


@pytest.mark.parametrize("mode", ["static", "sandbox"])
def test_a_sandbox_that_died_idle_is_replaced_and_nothing_is_lost(fleet, mode):
    api, agent = fleet.api, fleet.api.profile(workerMode=mode)
    first = api.run(agent, script(call("bash", command="echo one > notes"), note="one"))

    destroy_sandbox(fleet, first)

    second = api.run(agent, script(call("bash", command="cat notes"), note="two"), first.session)
    assert (second.outputs[0]["output"], seen(second.answer)["prompts"]) == ("one\n", ["one", "two"])


def test_a_static_run_keeps_a_sandbox_that_is_asked_to_stop_until_its_files_are_stored(fleet, model):
    api, agent, gate = fleet.api, fleet.api.profile(workerMode="static"), unique("gate")
    write = call("bash", command="echo x >> notes")
    run = api.submit(agent, script(write, say("...", gate=gate) | write))
    api.until(run, "assistant")
    worker = fleet.worker_of(run)

    worker.terminate()
    model.open(gate)

    assert api.finish(run).answer
    eventually(lambda: not worker.is_running())
    assert api.run(agent, script(call("bash", command="cat notes")), run.session).outputs[0]["output"] == "x\nx\n"


@pytest.mark.parametrize("mode", ["static", "sandbox"])
@pytest.mark.parametrize(("method", "path"), [("DELETE", ""), ("POST", "/terminate")], ids=["cancel", "terminate"])
def test_ending_a_run_kills_its_command_and_leaves_a_usable_session(fleet, mode, method, path):
    api, agent = fleet.api, fleet.api.profile(workerMode=mode)
    run = api.submit(agent, script(call("bash", command="setsid sleep 611 & sleep 611")))

    def sleepers():
        return [one for one in psutil.Process(fleet.runners[0].process.pid).children(True) if is_sleeper(one)]

    def is_sleeper(process):
        try:
            return process.cmdline() == ["sleep", "611"]
        except psutil.Error:
            return False

    eventually(lambda: len(sleepers()) == 2)

    assert api.request(method, f"/api/runs/{run.id}{path}").json()["cancelled"]

    eventually(lambda: not sleepers())
    assert api.finish(run).events[-1]["status"] == "cancelled"
    assert api.run(agent, script(call("bash", command="echo on")), run.session).outputs[0]["output"] == "on\n"
