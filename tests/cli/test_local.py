import os
import re
import signal
import socket
import tempfile
from contextlib import contextmanager, suppress

import httpx
import psutil

from tests.support.model import call, say, script, seen
from tests.support.ports import free_port
from tests.support.waiting import eventually

MANIFESTS = """apiVersion: orcafleet.dev/v1alpha1
kind: AgentProfile
metadata: {name: helper}
spec: {model: "openai:mock"}
---
apiVersion: orcafleet.dev/v1alpha1
kind: Runner
metadata: {name: default}
spec: {replicas: 3, sandboxes: {warm: 1, runtimeClassName: gvisor}}
"""


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def family(live):
    return psutil.Process(live.process.pid).children(recursive=True)


def healthy(port):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False).is_success


@contextmanager
def leaving_no_process(live):
    processes = family(live)
    assert len(processes) > 3
    yield
    eventually(lambda: not any(map(alive, processes)), what="the stack's processes to end")


def test_the_stack_serves_its_manifests_keeps_its_data_and_leaves_nothing_however_it_ends(offline, model, tmp_path):
    (tmp_path / "agents.yaml").write_text(MANIFESTS)
    port = free_port()
    up = ("up", "--port", port, "-f", "agents.yaml")
    with offline.started(*up, **model.env) as killed:
        eventually(lambda: healthy(port), 120)
        session = offline.json("run", "-d", "helper", "remember me")["sessionId"]
        killed.expect("only in a cluster: default.replicas, default.sandboxes.runtimeClassName")
        link = killed.expect(rf"http://127.0.0.1:{port}/#/sign-in/(\S+) ")
        redeem = {"url": f"http://127.0.0.1:{port}/api/sign-ins", "headers": {"Authorization": f"Bearer {link[1]}"}}
        assert [httpx.post(**redeem, trust_env=False).is_success for _ in range(2)] == [True, False]
        assert re.fullmatch(rf"http://127.0.0.1:{port}/#/sign-in/(?!{link[1]})\S+\n", offline("dashboard").stdout)
        assert "another stack is using" in offline("up", "--port", 0, code=5).stderr
        for private in ("context.json", "data/keys.json"):
            assert (tmp_path / "state/orca-fleet" / private).stat().st_mode & 0o777 == 0o600
        eventually(lambda: offline.json("get", "session", session).get("lastRunStatus") == "ok")
        orphans = family(killed)
    # The first was killed just now, and its components are still stopping.
    with offline.started(*up, **model.env) as stopped:
        stopped.expect("Try:")
        eventually(lambda: not any(map(alive, orphans)))
        next(one for one in family(stopped) if "conductor" in one.cmdline()).kill()
        stopped.expect("the conductor exited with code -9: restarting it")
        eventually(lambda: healthy(port), 120)
        assert seen(offline("run", "helper", "again", "-s", session).stdout)["prompts"] == ["remember me", "again"]
        assert [one["level"] for one in offline.json("doctor")["items"] if one["subject"] == "api"] == ["ok"]
        with leaving_no_process(stopped):
            stopped.process.send_signal(signal.SIGTERM)
            assert stopped.finish() == 0
    assert "orcactl up" in offline("get", "runs", code=6).stderr


def test_a_stack_that_cannot_start_says_why(offline, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "choose another with --port" in offline("up", "--port", taken.getsockname()[1], code=5).stderr
    (tmp_path / "file").write_text("kind: AgentProfile")
    assert "choose another --data-dir" in offline("up", "--data-dir", "file", code=2).stderr
    assert "file:1: apiVersion" in offline("up", "-f", "file", code=2).stderr
    assert "start one with `orcactl up`" in offline("get", "runs", code=2).stderr


def test_the_demo_needs_no_key_and_no_bubblewrap_and_touches_nothing_of_the_users(offline, tmp_path):
    with tempfile.TemporaryDirectory() as scratch:
        done = offline("demo", PATH=scratch, TMPDIR=scratch, ORCA_DATABASE_URL=f"sqlite:///{tmp_path}/real.db")
        assert os.listdir(scratch) == os.listdir(tmp_path) == []
    assert 'read_file returned {"content":"Hello from a sandbox"}' in done.stdout
    assert re.search(r"(?s)time_now returned.*orcactl up\n.*orcactl demo --model", done.stdout)


def test_the_demo_runs_a_real_model_and_ctrl_c_leaves_nothing(offline, model):
    assert "set ANTHROPIC_API_KEY" in offline("demo", "--model", "anthropic:mock", code=2).stderr
    assert "provider:model" in offline("demo", "--model", "gpt", code=2).stderr
    offline.env |= model.anthropic_env
    prompt = script(call("time_now"), say("from the provider", gate="never"))
    with offline.on_terminal("demo", "--model", "anthropic:mock", prompt) as terminal:
        terminal.expect("(?s)> time_now.*from the provider")
        with leaving_no_process(terminal):
            terminal.type("\x03")
            assert terminal.finish() == 130


def test_rebuild_reads_the_logs_that_it_is_given(offline, tmp_path):
    (tmp_path / "runs.jsonl").touch()
    assert "added 0 runs" in offline("rebuild", "runs.jsonl", "--database-url", f"sqlite:///{tmp_path}/new.db").stdout
