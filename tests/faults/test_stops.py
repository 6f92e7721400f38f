"""Each component is stopped, killed or frozen in the middle of a run."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from tests.support.api import unique
from tests.support.model import call, say, script, seen
from tests.support.waiting import eventually

SIGNALS = pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["SIGTERM", "SIGKILL"])


@pytest.fixture(scope="module")
def whole_fleet(new_fleet, postgres):
    env = {"ORCA_LEASE_SECONDS": "4"}
    with new_fleet(database_url=postgres.database(), conductors=2, runners=2, env=env) as fleet:
        yield fleet


@pytest.fixture
def fleet(whole_fleet):
    for component in whole_fleet.components:
        if component.process.poll() is not None:
            component.wait()
            component.start().wait_ready()
    for api in whole_fleet.apis:
        eventually(lambda api=api: {one["state"] for one in api.read("/api/topology")} == {"live"})
    return whole_fleet


class Scene:
    """A session with one finished run, and a second that waits at a gate before it calls a tool."""

    def __init__(self, fleet, mode="sandbox", command="echo two >> notes"):
        self.api, self.agent, self.gate = fleet.api, fleet.api.profile(workerMode=mode), unique("gate")
        first = self.api.run(self.agent, script(call("bash", command="echo one >> notes"), note="one"))
        prompt = script(say("waiting", gate=self.gate) | call("bash", command=command), note="two")
        self.run = self.api.submit(self.agent, prompt, first.session)
        self.api.until(self.run, "assistant")
        self.runner = fleet.runner_of(self.run)

    def kept(self):
        """The prompts and the notes that the session's next run finds."""
        self.last = self.api.run(self.agent, script(call("bash", command="cat notes"), note="last"), self.run.session)
        prompts = [prompt.rpartition("\n")[2] for prompt in seen(self.last.answer)["prompts"]]
        return prompts[:-1], self.last.outputs[0]["output"].split()


@SIGNALS
def test_a_run_outlives_its_conductor_and_its_stream_resumes_on_another(fleet, model, number):
    scene, shown = Scene(fleet), []
    with suppress(httpx.TransportError), fleet.apis[1].following(scene.run) as events:
        shown.append(next(events))
        code = fleet.conductors[1].stop(number)
        shown.extend(events)

    model.open(scene.gate)

    with fleet.api.following(scene.run, len(shown)) as events:
        assert shown + list(events) == fleet.api.finish(scene.run).events
    assert (code == 0, fleet.api.status(scene.run)) == (number == signal.SIGTERM, "ok")


def test_on_sigterm_a_runner_finishes_its_runs_hands_its_sessions_over_and_exits(fleet, model):
    scene = Scene(fleet)

    scene.runner.send(signal.SIGTERM)

    eventually(lambda: fleet.http(scene.runner.url).read("/runner/info")["draining"])
    assert scene.runner not in {fleet.runner_of(fleet.api.run(scene.agent, "new")) for _ in range(2)}
    model.open(scene.gate)
    assert fleet.api.finish(scene.run).answer
    assert scene.runner.wait() == 0
    assert "runner" not in fleet.api.session(scene.run)
    assert scene.kept() == (["one", "two"], ["one", "two"])


def test_a_run_that_outlasts_its_runners_grace_is_interrupted_and_keeps_its_files(new_fleet):
    with new_fleet(env={"ORCA_STOP_GRACE_SECONDS": "0.2"}, shared_worker=False) as fleet:
        agent = fleet.api.profile()
        run = fleet.api.submit(agent, script(call("bash", command="echo kept > f"), say("...", gate="never")))
        fleet.api.until(run, "assistant")

        fleet.runners[0].restart()

        assert "its runner had to stop" in fleet.api.finish(run).error
        assert fleet.api.status(run) == "interrupted"
        after = fleet.api.run(agent, script(call("bash", command="cat f")), run.session)
        assert after.outputs[0]["output"] == "kept\n"


def test_the_runs_of_a_runner_that_never_returns_are_interrupted_watched_or_not(fleet):
    scenes = [Scene(fleet, "static") for _ in range(3)]
    watched, unwatched = next((a, b) for a in scenes for b in scenes if a is not b and a.runner is b.runner)

    with fleet.apis[1].following(watched.run) as events:
        watched.runner.kill()
        assert list(events)[-1]["status"] == "interrupted"

    eventually(lambda: fleet.api.status(unwatched.run) == "interrupted")
    assert fleet.api.session(unwatched.run).items() >= {"status": "errored", "lastRunStatus": "interrupted"}.items()
    assert unwatched.kept() == (["one"], ["one"])
    for scene in scenes:
        fleet.api.delete(f"/api/runs/{scene.run.id}")


@pytest.mark.parametrize("ended_by", ["its lease", "terminate"])
def test_a_runner_that_wakes_after_its_session_has_moved_neither_writes_nor_runs_tools(fleet, model, ended_by):
    scene = Scene(fleet)
    worker = fleet.worker_of(scene.run)
    notes = next(fleet.folder.glob(f"sandboxes/*/{fleet.health(scene.run)['sandboxId']}/workspace/notes"))

    with notes.open() as old_workspace, ThreadPoolExecutor(1) as background:
        with scene.runner.frozen():
            model.open(scene.gate)
            if ended_by == "terminate":
                answer = fleet.api.ok("POST", f"/api/runs/{scene.run.id}/terminate")
                assert answer["sessionReleased"]
            before = fleet.api.finish(scene.run).events
            eventually(lambda: "unreachable" in {one["state"] for one in fleet.api.read("/api/topology")})
            assert background.submit(scene.kept).result() == (["one"], ["one"])
            session = fleet.api.session(scene.run)

        eventually(lambda: not worker.is_running())
        assert old_workspace.read() == "one\n"
    assert fleet.api.finish(scene.run).events == before
    assert fleet.api.session(scene.run) == session
    assert scene.kept() == (["one", "last"], ["one"])


@SIGNALS
@pytest.mark.parametrize("mode", ["static", "sandbox"])
def test_a_stopped_worker_finishes_its_run_and_a_killed_one_fails_it(fleet, model, mode, number):
    scene = Scene(fleet, mode)
    shared = fleet.workers[fleet.runners.index(scene.runner)]

    (shared.process if mode == "static" else fleet.worker_of(scene.run)).send_signal(number)
    model.open(scene.gate)

    fleet.api.finish(scene.run)
    if mode == "static":
        shared.wait()
        shared.start()
    graceful = number == signal.SIGTERM
    assert fleet.api.status(scene.run) == ("ok" if graceful else "error")
    assert graceful or "worker" in scene.run.error
    assert scene.kept() == ((["one", "two"],) * 2 if graceful else (["one"],) * 2)
