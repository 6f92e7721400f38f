import json

from tests.support.api import Api
from tests.support.fleet import Component


def test_a_worker_refuses_a_runtime_outside_its_mode_even_one_that_it_has_preloaded(tmp_path):
    env = {"MODE": "claude", "ORCA_WORKER_TOKEN": "token", "ORCA_STATE_DIR": str(tmp_path)}
    worker = Component("worker", tmp_path / "worker.log", env).start()
    try:
        worker.wait_ready()
        with Api(worker.url, "token") as http:
            answer = http.post(
                "/run", json={"runId": "run-1", "sessionId": "sess-1", "profile": {"runtime": "general"}}
            )
    finally:
        worker.kill()

    assert json.loads(answer.text)["message"] == "this worker cannot run the general runtime: its MODE is claude"
