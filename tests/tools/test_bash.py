"""Commands in the local sandbox."""

import socket
import time
from contextlib import suppress

import psutil
import pytest

from tests.support.api import unique
from tests.support.fleet import COMPONENT_TOKEN
from tests.support.model import KEY, call, script
from tests.support.tools import program
from tests.support.waiting import eventually
from tests.tools.agents import agent, outputs


@pytest.fixture
def shell(api):
    program("bwrap", "install bubblewrap")
    return agent(api, "bash", workerMode="sandbox", sandbox={"env": {"GREETING": "hello"}})


def bash(command, **options):
    return call("bash", command=command, **options)


def sleepers(fleet, seconds):
    found = []
    for one in psutil.Process(fleet.runners[0].process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found += [one] if one.cmdline() == ["sleep", seconds] else []
    return found


def tree():
    """A child, an orphan, and a daemon in its own session that ignores SIGTERM. They sleep for a telltale time."""
    seconds = f"100.{time.time_ns()}"
    return seconds, f"(sleep {seconds} &); (trap '' TERM; setsid sleep {seconds} &); sleep {seconds}; true"


def test_a_command_gives_its_code_and_a_bounded_output(api, shell):
    failed, signalled, flood, binary, no_input = outputs(
        api,
        shell,
        bash("echo $GREETING; echo oops >&2; exit 3"),
        bash("kill -9 $$"),
        bash("echo first; yes | head -c 50000000; echo last"),
        bash(r"printf 'a\377\0b'"),
        bash("cat"),
    )

    assert failed == {"exitCode": 3, "output": "hello\noops\n"}
    assert signalled["exitCode"] == 137
    assert (flood["output"][:6], flood["output"][-5:]) == ("first\n", "last\n")
    assert "bytes left out]" in flood["output"]
    assert len(flood["output"]) < 33_000
    assert (binary["output"], no_input["output"]) == ("a\ufffd\0b", "")


def test_a_timeout_ends_the_whole_tree_and_the_run_goes_on(fleet, api, shell):
    seconds, command = tree()

    killed, after = outputs(api, shell, bash(f"echo begun; {command}", timeoutSeconds=1), bash("echo on"))

    assert killed["error"].startswith("the command was killed after 1 s")
    assert after["output"] == "on\n"
    assert not sleepers(fleet, seconds)


def test_a_cancel_ends_the_whole_tree_and_keeps_the_workspace(fleet, api, shell):
    seconds, command = tree()
    run = api.submit(shell, script(bash(f"echo kept > file; {command}")))
    eventually(lambda: len(sleepers(fleet, seconds)) == 3)

    api.ok("DELETE", f"/api/runs/{run.id}", 202)

    assert api.finish(run).events[-1]["status"] == "cancelled"
    eventually(lambda: not sleepers(fleet, seconds))
    assert outputs(api, shell, bash("cat file"), session=run.session)[0]["output"] == "kept\n"


def test_a_background_process_serves_later_runs_and_ends_with_the_session(fleet, api, shell):
    seconds, _ = tree()
    chatty = "(until [ -e /tmp/go ]; do sleep 0.02; done; yes | head -c 1000000 && touch /tmp/done) &"
    run = api.run(shell, script(bash(f"sleep {seconds} & {chatty}")))
    waiting = "touch /tmp/go; until [ -e /tmp/done ]; do sleep 0.02; done"

    assert outputs(api, shell, bash(waiting), session=run.session) == [{"exitCode": 0, "output": ""}]
    assert len(sleepers(fleet, seconds)) == 1
    api.ok("DELETE", f"/api/sessions/{run.session}", 204)
    eventually(lambda: not sleepers(fleet, seconds))


def test_a_script_sees_its_daemon_end_and_cannot_end_the_shell_by_accident(api, shell):
    waited, parent = outputs(
        api,
        shell,
        bash("daemon=$(sleep 0.1 >/dev/null & echo $!); while kill -0 $daemon 2>/dev/null; do sleep 0.02; done"),
        bash("kill $PPID; cat /proc/$PPID/comm"),
    )

    assert (waited["exitCode"], parent["output"]) == (0, "orca-shell\n")


def test_a_command_sees_no_credential_no_file_of_the_user_and_no_network(fleet, api, shell, tmp_path):
    (canary := tmp_path / "canary").write_text(unique("canary"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        dial = f"import socket; socket.create_connection({listener.getsockname()}, 5)"
        processes, files, network = outputs(
            api,
            shell,
            bash("env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline"),
            bash(f"ls -d {canary} {fleet.folder} {__file__} 2>/dev/null; touch /usr/x 2>/dev/null && echo wrote"),
            bash(f'python3 -c "{dial}"'),
        )

    assert "GREETING=hello" in processes["output"]
    assert [one for one in (KEY, COMPONENT_TOKEN, "ORCA_", "TOKEN") if one in processes["output"]] == []
    assert files["output"] == ""
    assert "ConnectionRefusedError" in network["output"]
