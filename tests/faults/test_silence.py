"""Silence that is only slowness, and silence that is death. The waits are long, so all of them overlap."""

from types import SimpleNamespace

import pytest

from tests.support.api import unique
from tests.support.model import call, say, script, seen


@pytest.fixture(scope="module")
def scene(new_fleet):
    with new_fleet() as fleet:
        api = fleet.api
        boxed, shared = api.profile(), api.profile(workerMode="static")
        runs = {
            "command": api.submit(boxed, script(call("bash", command="sleep 25; echo done"))),
            "quiet": api.submit(boxed, script(say("", times=0, gate=(gate := unique("gate"))) | call("time_now"))),
            "boxed": api.submit(boxed, script(say("...", gate="never"))),
            "shared": api.submit(shared, script(say("...", gate="never"))),
            "idle": api.run(boxed, "one"),
        }
        for name in ("boxed", "shared"):
            api.until(runs[name], "assistant")
        for name in ("boxed", "idle"):
            fleet.worker_of(runs[name]).suspend()
        with fleet.workers[0].frozen():
            runs["idle"] = api.submit(boxed, "two", runs["idle"].session)
            yield SimpleNamespace(api=api, agent=boxed, gate=gate, **runs)


def test_a_quiet_stream_gets_a_heartbeat_with_no_id(scene):
    with scene.api.stream("GET", f"/api/runs/{scene.quiet.id}/stream") as response:
        text = ""
        for piece in response.iter_text():
            if ": ping" in (text := text + piece):
                break

    assert text.endswith("\n\n")
    assert text.split("\n\n")[-2] == ": ping"


def test_a_command_or_a_model_that_is_silent_for_long_keeps_its_sandbox(scene, model):
    assert scene.api.finish(scene.command).outputs == [{"exitCode": 0, "output": "done\n"}]
    model.open(scene.gate)
    assert scene.api.finish(scene.quiet).answer


def test_a_sandbox_that_froze_idle_is_replaced_and_the_run_goes_on(scene):
    assert seen(scene.api.finish(scene.idle).answer)["prompts"] == ["one", "two"]


def test_a_run_whose_sandbox_froze_fails_and_its_session_goes_on(scene):
    assert "its worker stopped polling" in scene.api.finish(scene.boxed).error
    assert scene.api.run(scene.agent, "again", scene.boxed.session).answer


def test_a_run_whose_shared_worker_froze_fails(scene):
    assert "the shared worker stopped answering" in scene.api.finish(scene.shared).error
