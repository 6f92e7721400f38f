import base64
import subprocess
import sys
import tempfile
from itertools import pairwise

import psutil
import pytest

from orca_core.shell import ROOT, command
from tests.support.api import unique
from tests.support.fleet import Component
from tests.support.model import MockModel, say, script, seen
from tests.support.server import serving
from tests.support.waiting import eventually
from tests.worker.runner import REGISTRATION_TOKEN, PlayedRunner


@pytest.fixture
def runner():
    runner = PlayedRunner(MockModel())
    with serving(runner.app) as runner.url:
        yield runner


@pytest.fixture
def worker(runner, tmp_path):
    with tempfile.TemporaryDirectory(prefix="orca-") as sockets:
        env = {
            "ORCA_RUNNER_URL": runner.url,
            "ORCA_WORKER_TOKEN": REGISTRATION_TOKEN,
            "ORCA_SESSION_ID": "sess-1",
            "ORCA_STATE_DIR": str(tmp_path / "state"),
            "ORCA_SHELL_SOCKET": f"{sockets}/shell.sock",
        }
        with subprocess.Popen(
            [*command(sys.executable, ROOT, env["ORCA_SHELL_SOCKET"], tmp_path), "--no-exec"]
        ) as shell:
            worker = Component("worker", tmp_path / "worker.log", env).start()
            yield worker
            worker.kill()
            shell.kill()
    assert "Traceback" not in worker.log.read_text()


def answer(runner, number):
    eventually(lambda: number in runner.finished)
    return runner.answers[number]


def state(events):
    return b"".join(base64.b64decode(event["data"]) for event in events if event["type"] == "state")


def test_a_worker_binds_no_port_serves_only_its_session_and_exits_when_it_is_released(runner, worker):
    assert answer(runner, runner.run(script(say("hi")), "run-1"))[-1]["message"] == "hi"
    assert answer(runner, runner.run("hello", "run-2", session_id="sess-2"))[-1]["type"] == "error"
    assert psutil.CONN_LISTEN not in {one.status for one in psutil.Process(worker.process.pid).net_connections()}

    runner.refusal = 401

    assert worker.wait() == 0


def test_a_worker_whose_shell_never_starts_takes_no_command_and_exits_when_it_is_released(runner, tmp_path):
    env = {"ORCA_RUNNER_URL": runner.url, "ORCA_WORKER_TOKEN": REGISTRATION_TOKEN, "ORCA_SESSION_ID": "sess-1"}
    env |= {"ORCA_STATE_DIR": str(tmp_path), "ORCA_SHELL_SOCKET": str(tmp_path / "none")}
    worker = Component("worker", tmp_path / "worker.log", env).start()
    eventually(lambda: runner.registrations)

    runner.refusal = 401

    assert (worker.wait(), runner.polls) == (0, [])


def test_a_worker_with_no_session_and_no_sandbox_does_not_start(runner, tmp_path):
    env = {"ORCA_RUNNER_URL": runner.url, "ORCA_WORKER_TOKEN": REGISTRATION_TOKEN}
    worker = Component("worker", tmp_path / "worker.log", env).start()

    assert worker.wait() != 0
    assert "needs ORCA_SESSION_ID" in worker.log.read_text()


def test_failed_polls_are_tried_again_ever_more_slowly_until_one_works(runner, worker):
    runner.refusal = 429
    eventually(lambda: len(runner.polls) > 2)
    runner.refusal = 503
    eventually(lambda: len(runner.polls) > 8)
    runner.refusal = None

    pauses = [later[0] - earlier[0] for earlier, later in pairwise(runner.polls[:9])]
    assert all(pause >= min(0.01 * 2**number, 1) * 0.9 for number, pause in enumerate(pauses))
    assert answer(runner, runner.run(script(say("hi")), "run-1"))[-1]["message"] == "hi"


@pytest.mark.parametrize("pieces", [0, 1], ids=["before any text", "after some"])
def test_a_dropped_upload_cancels_its_run(runner, worker, pieces):
    number = runner.run(script(say("...", pieces, gate=(gate := unique("gate")))), "run-1")
    eventually(lambda: gate in runner.model.streaming and number in runner.answers)

    runner.to_drop.add(number)

    eventually(lambda: gate not in runner.model.streaming)
    assert seen(answer(runner, runner.run("next", "run-2"))[-1]["message"])["prompts"] == ["next"]


def test_a_restarted_worker_has_its_disk_copy_and_its_own_token_by_its_first_poll(runner, worker, tmp_path):
    first = answer(runner, runner.run("one", "run-1"))
    eventually((tmp_path / "state/conversation").exists)
    worker.kill()
    export = runner.send({"type": "export_state", "part": "conversation", "sessionId": "sess-1", "checkpoint": "run-1"})

    worker.start()

    assert state(answer(runner, export)) == state(first) != b""
    second = answer(runner, runner.run("two", "run-2", checkpoint="run-1"))
    assert (seen(second[-1]["message"])["prompts"], runner.downloads) == (["one", "two"], 0)
    assert (second[-1]["reset"], state(second).count(b"\n")) == (False, 2)
    (shown, registered), again = runner.registrations
    assert (shown, registered) == again
    assert (shown, {poll[1] for poll in runner.polls}) == (
        f"Bearer {REGISTRATION_TOKEN}",
        {f"Bearer {registered['token']}"},
    )


def test_a_conversation_that_the_runner_never_committed_is_not_used(runner, worker):
    answer(runner, runner.run("uncommitted", "run-2"))

    events = answer(runner, runner.run("three", "run-3", checkpoint="run-1"))

    assert (runner.downloads, events[0]) == (1, {"type": "state_lost", "message": "it is missing from the store"})
    assert seen(events[-1]["message"])["prompts"] == ["three"]
