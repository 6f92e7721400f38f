import json
import re
import signal

import pytest
import yaml

from tests.support.api import Run, unique
from tests.support.model import call, calls, fail, say, script, seen
from tests.support.waiting import eventually

HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m\rover\x08[bold red]x[/]"


def latest(api):
    run = eventually(lambda: api.read("/api/runs"))[0]
    return Run(run["id"], run["subTask"]["sessionId"])


def test_piped_stdout_is_the_answer_alone(orcactl, agent):
    prompt = script(say("first") | call("time_now"), say("café\r\n[b]two[/b]\tlines"))
    done = orcactl("run", agent, prompt, LC_ALL="C", PYTHONCOERCECLOCALE="0", PYTHONUTF8="0")
    assert done.stdout == "first\n\ncafé\r\n[b]two[/b]\tlines\n"
    assert re.fullmatch(r'> time_now \{\}\n< \{"now": .*\}\n', done.stderr)
    assert orcactl("run", "-q", agent, prompt).stderr == ""


def test_a_prompt_comes_from_stdin_whole_or_in_place_of_a_dash(orcactl, agent, api):
    assert seen(orcactl("run", agent, stdin="\ufefffrom a pipe").stdout)["prompts"] == ["from a pipe"]
    answer = orcactl("run", agent, "--session", latest(api).session, "Review", "this:", "-", stdin="a diff").stdout
    assert seen(answer)["prompts"] == ["from a pipe", "Review this:\n\na diff"]
    assert "empty" in orcactl("run", agent, stdin=" \n", code=2).stderr
    assert "not Unicode" in orcactl("run", agent, "caf\udce9", code=2).stderr
    assert "not UTF-8" in orcactl("run", agent, stdin=b"\xff", code=2).stderr


def test_json_output_is_the_events_exactly(orcactl, agent, api):
    printed = orcactl("run", agent, script(say(HOSTILE + "\u2028")), "-o", "json").stdout
    run = api.finish(latest(api))
    assert [json.loads(line) for line in printed.splitlines()] == run.events
    assert list(yaml.safe_load_all(orcactl("logs", run.id, "-o", "yaml").stdout)) == run.events


def test_what_a_model_writes_never_acts_on_the_terminal(orcactl, agent, api):
    prompt = script(say(HOSTILE) | call("time_now", **{HOSTILE: HOSTILE}), fail(400, HOSTILE), note=HOSTILE)
    shown = []
    for arguments in (("run", agent, prompt), ("get", "runs"), ("describe", "run")):
        with orcactl.on_terminal(*arguments, *[latest(api).id] if arguments[0] == "describe" else []) as terminal:
            terminal.finish()
        shown.append(re.sub(r"\x1b\[(0|1|2|31)m|\r\n", "", terminal.output))
    assert [re.findall(r"[\x00-\x1f\x7f-\x9f]", text) for text in shown] == [[], [], []]
    assert r"\x1b]0;title\x07\x1b[2J\x9b31m\rover\x08[bold red]x[/]" in shown[0]


def test_each_kind_of_failure_has_its_exit_code(orcactl, agent, api):
    assert "no such model" in orcactl("run", agent, script(fail(400, "no such model")), code=1).stderr
    orcactl("run", "--no-such-option", code=2)
    orcactl("run", "nobody", "hello", code=3)
    orcactl("run", agent, "hello", code=4, ORCA_API_KEY=api.new_key("viewer")["token"])
    busy = api.submit(agent, script(say("x", gate="never")))
    assert "session busy" in orcactl("run", agent, "hello", "-s", busy.session, code=5).stderr
    assert orcactl("cancel", busy.id).stdout == f"run/{busy.id} cancelled\n"
    orcactl("logs", "-f", busy.id, code=7)
    assert "already ended" in orcactl("cancel", "--force", busy.id).stdout


def test_ctrl_c_cancels_the_run(orcactl, agent, api):
    with orcactl.on_terminal("run", agent, script(say("thinking", gate="never"))) as terminal:
        terminal.expect("thinking")
        terminal.type("\x03")
        assert terminal.finish() == 130
    assert api.status(latest(api)) == "cancelled"


def test_a_closed_pipe_cancels_the_run(orcactl, agent, api):
    with orcactl.started("run", agent, script(say("word ", times=3000, pace=0.05))) as live:
        live.expect("word")
        live.process.stdout.close()
        live.process.wait(60)
    assert api.status(latest(api)) == "cancelled"


def test_following_logs_leaves_the_run_alone(orcactl, agent, api, model):
    gate = unique("gate")
    run = Run(
        orcactl("run", "-d", agent, script(say("early", gate=gate) | call("time_now"), say("late"))).stdout.strip(), ""
    )
    with orcactl.started("logs", "-f", run.id) as leaving, orcactl.started("logs", "-f", run.id) as staying:
        leaving.expect("early")
        leaving.process.send_signal(signal.SIGTERM)
        leaving.finish()
        assert orcactl("logs", run.id).stdout == "early\n"
        assert run.id in orcactl("top").stdout
        model.open(gate)
        assert staying.finish() == 0
    assert re.fullmatch(r"early\n> time_now \{\}\n< .*\nlate\n", staying.output)


def test_a_progress_line_shows_while_a_sandbox_starts_and_then_goes(orcactl, api):
    cold = api.profile(sandbox={"resources": {"cpu": 500}})
    with orcactl.on_terminal("run", cold, script(say("answer"))) as terminal:
        terminal.expect("starting a sandbox")
        terminal.expect(r"\x1b\[2Kanswer")
        assert terminal.finish() == 0


@pytest.mark.parametrize(("typed", "denied"), [("y\n", False), ("\n", True)], ids=["yes", "enter"])
def test_a_terminal_is_asked_for_approval(orcactl, api, typed, denied):
    agent = api.profile(workerMode="static", approvals=["time_now"])
    with orcactl.on_terminal("run", agent, script(call("time_now")), "-o", "json" if denied else "text") as terminal:
        terminal.type("y\n")
        terminal.expect("time_now needs approval for {}")
        terminal.expect(r"Approve\? \[y/N\]")
        terminal.type(typed)
        assert terminal.finish() == 0
    assert api.finish(latest(api)).of("tool_result")[0]["isError"] == denied


def test_calls_are_approved_and_denied_from_another_terminal(orcactl, api):
    agent = api.profile(workerMode="static", approvals=["time_now"])
    with orcactl.on_terminal("run", agent, script(calls(("time_now", {}), ("time_now", {})))) as terminal:
        first = eventually(lambda: len(waiting := api.read("/api/approvals")) == 2 and waiting)[0]
        assert first["id"] in orcactl("approve", first["runId"], code=2).stderr
        assert "denied" in orcactl("deny", first["id"], "--reason", "not today").stdout
        assert "approved" in orcactl("approve", first["runId"]).stdout
        assert terminal.finish() == 0
    assert sorted(one["isError"] for one in api.finish(latest(api)).of("tool_result")) == [False, True]
    assert "not today" in terminal.output
    orcactl("approve", first["id"], code=3)


def test_a_chat_keeps_its_session_through_ctrl_c(orcactl, api):
    agent = api.profile(workerMode="static", approvals=["time_now"], model="demo:scripted")
    with orcactl.on_terminal("chat", agent) as terminal:
        for prompt, decision, reply in (
            ("first", "y\n", "stand-in"),
            ("second", "\x03", "cancelled"),
            ("third", "y\n", "was: first"),
        ):
            terminal.expect("you> ")
            terminal.type(f"{prompt}\n")
            terminal.expect("Approve")
            terminal.type(decision)
            terminal.expect(reply)
        terminal.expect("you> ")
        terminal.type("\x04")
        assert terminal.finish() == 0
    assert [run["status"] for run in api.read("/api/runs")] == ["ok", "cancelled", "ok"]
    assert f"--session {latest(api).session}" in terminal.output


def test_a_piped_chat_takes_a_prompt_a_line(orcactl, agent):
    assert seen(orcactl("chat", agent, stdin="one\r\n\ntwo\n").stdout)["prompts"] == ["one", "two"]
