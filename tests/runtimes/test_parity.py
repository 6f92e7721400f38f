"""What every runtime does alike."""

import json

import pytest

from tests.runtimes.agents import homes, processes_in, profile
from tests.runtimes.model import LONG_WINDED, MODELS, SMALL_WINDOW, WINDOW, offered_tools
from tests.support.api import unique
from tests.support.fleet import Fleet
from tests.support.model import KEY, call, calls, fail, say, script, seen
from tests.support.waiting import eventually
from tests.tools.mcp_server import mcp_server


@pytest.fixture(scope="module")
def external():
    with mcp_server() as server:
        yield server


def kinds(run):
    """The types of a run's events, with each stretch of text as one."""
    types = [event["type"] for event in run.events if event["type"] != "progress"]
    return [kind for kind, before in zip(types, [None, *types], strict=False) if (kind, before) != ("assistant",) * 2]


def test_a_run_streams_text_calls_a_tool_and_is_continued(api, model, runtime, mode):
    system = unique("Be brief")
    agent = profile(api, runtime, mode, systemPrompt=system)

    steps = say("Let me look.") | call("bash", command="echo $((6 * 7))"), say("tick ", 5, pace=0.06)
    first = api.run(agent, script(*steps, note="first"))
    handle = api.session(first).get("runtimeSessionId")
    second = api.run(agent, "second", first.session)

    # Claude starts a tool while its reply still streams, so that reply's usage may follow the call.
    assert [kind for kind in kinds(first) if kind != "usage"] == [
        "assistant",
        "tool_call",
        "tool_result",
        "assistant",
        "result",
    ]
    assert first.answer == "".join(e["message"] for e in first.of("assistant")) == "Let me look.\n\n" + "tick " * 5
    assert len(first.of("assistant")) > 2
    assert [(e["toolName"], e["input"]) for e in first.of("tool_call")] == [("bash", {"command": "echo $((6 * 7))"})]
    assert first.outputs == [{"exitCode": 0, "output": "42\n"}]
    assert sum(event["usage"]["inputTokens"] + event["usage"]["outputTokens"] for event in first.of("usage")) == 30
    assert seen(second.answer)["prompts"] == ["first", "second"]
    assert '"output":"42\\n"' in seen(second.answer)["results"][0]
    assert (bool(handle), api.session(first).get("runtimeSessionId")) == (runtime != "general", handle)
    requests = model.mentioning(system)
    assert [(KEY in str(one.headers), json.dumps(one.body).count(system)) for one in requests] == [(True, 1)] * 3


def test_one_reply_makes_several_calls_and_a_failing_one_does_not_end_the_run(api, runtime):
    # Each command waits for the other, except under Claude, which runs tools that may write one at a time.
    meet = "touch {} {}" if runtime == "claude" else "touch {}; until [ -e {} ]; do sleep 0.02; done"
    three = calls(
        ("bash", {"command": meet.format("a", "b")}),
        ("bash", {"command": meet.format("b", "a")}),
        ("read_file", {"path": "/workspace/missing"}),
    )

    run = api.run(profile(api, runtime, limits={"timeoutSeconds": 60}), script(three))

    assert sorted(event["isError"] for event in run.of("tool_result")) == [False, False, True]
    assert len(seen(run.answer)["results"]) == 3


def test_an_external_servers_tool_is_called_through_the_runner(api, external, runtime, mode):
    agent, word = profile(api, runtime, mode, mcpServers=[external.entry("my-server")]), unique("word")

    run = api.run(agent, script(call("mcp__my-server__echo", text=word)))

    assert [event["toolName"] for event in run.of("tool_call")] == ["mcp__my-server__echo"]
    assert f"echo: {word}" in seen(run.answer)["results"][0]


def test_a_large_tool_result_reaches_the_model_whole(api, external, runtime):
    agent = profile(api, runtime, mcpServers=[external.entry()])

    run = api.run(agent, script(call("mcp__ext__large", size=200_000)))

    assert seen(run.answer)["results"][0].count("x") >= 200_000


def test_a_profile_with_no_tools_offers_none_that_act(api, model, runtime):
    word = unique("word")

    api.run(profile(api, runtime, tools=[]), word)

    assert [name for name in offered_tools(model.mentioning(word)[0].body) if "mcp_resource" not in name] == []


def test_any_prompt_and_a_long_system_prompt_arrive_as_written(api, model, runtime):
    system = unique("rules") + " ${HOME} {{ personality }} " + "é" * 200_000
    prompt = '/clear nul \0 🐋 line\r\nbreak \u2028 "quotes" \\ $HOME'

    run = api.run(profile(api, runtime, systemPrompt=system), prompt)

    assert seen(run.answer)["prompts"] == [prompt]
    assert model.mentioning(json.dumps(system)[1:-1])


def test_cancel_ends_the_model_call_and_leaves_no_trace(fleet, api, model, runtime, mode):
    agent, gate = profile(api, runtime, mode), unique("gate")
    first = api.run(agent, "first")
    run = api.submit(agent, script(say("thinking", gate=gate), note="cancelled"), first.session)
    api.until(run, "assistant")
    assert bool(processes_in(fleet.folder)) == bool(homes(fleet.folder)) == (runtime != "general")

    api.ok("DELETE", f"/api/runs/{run.id}", 202)

    assert api.finish(run).error == "the run was cancelled"
    eventually(lambda: gate not in model.streaming and not processes_in(fleet.folder) and not homes(fleet.folder))
    assert seen(api.run(agent, "next", run.session).answer)["prompts"] == ["first", "next"]


def test_a_providers_refusal_is_named_and_leaves_no_trace(api, model, runtime, mode):
    agent, note = profile(api, runtime, mode), unique("refused")
    first = api.run(agent, "first")

    run = api.run(agent, script(fail(400, "your request offends me"), note=note), first.session)

    provider = "anthropic" if runtime == "claude" else "openai"
    assert run.error == f"the model provider {provider} answered 400: your request offends me"
    assert seen(api.run(agent, "next", run.session).answer)["prompts"] == ["first", "next"]


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (fail(401, f"Incorrect API key {KEY}"), "answered 401: it refused the key: check "),
        (fail(429, "Rate limit reached"), "answered 429: "),
        (fail(500, f"oops {KEY}"), "answered 500: "),
        (say("half an", cut=True), "sent a broken stream: "),
    ],
    ids=["401", "429", "500", "cut"],
)
def test_a_providers_failure_is_named_after_at_most_two_retries(api, model, runtime, step, cause):
    note = unique("failing")

    run = api.run(profile(api, runtime), script(step, note=note))

    assert cause in run.error
    assert KEY not in run.error
    assert "127.0.0.1" not in run.error
    assert len(model.mentioning(note)) <= 3
    assert "".join(event["message"] for event in run.of("assistant")) == step.get("say", "")


def test_a_tool_runs_only_once_it_is_approved(api, runtime, mode):
    agent = profile(api, runtime, mode, approvals=["bash"])
    run = api.submit(agent, script(call("bash", command="touch denied"), call("bash", command="touch allowed; ls")))

    verdicts = iter([{"approve": False, "reason": "not that"}, {"approve": True}])
    with api.following(run) as events:
        for approval in (event["approval"] for event in events if "approval" in event):
            assert api.post(f"/api/runs/{run.id}/approvals/{approval['id']}", json=next(verdicts)).is_success

    assert "not that" in seen(api.finish(run).answer)["results"][0]
    assert run.outputs[1]["output"] == "allowed\n"


@pytest.mark.parametrize("limits", [{"maxTurns": 2}, {"maxTokensPerRun": 30}], ids=["turns", "tokens"])
def test_a_run_that_never_stops_ends_at_its_budget(api, runtime, mode, limits):
    run = api.run(profile(api, runtime, mode, limits=limits), script(call("time_now") | {"repeat": True}))

    assert f"reached its limit {next(iter(limits))}" in run.error
    assert len(run.of("tool_call")) == 2


def test_a_reply_that_reaches_max_output_tokens_is_kept_with_a_notice(api, model, runtime):
    agent, word = profile(api, runtime, limits={"maxOutputTokens": 500}), unique("word")
    first = api.run(agent, word)

    run = api.run(agent, LONG_WINDED, first.session)

    body = model.mentioning(word)[0].body
    assert body.get("max_tokens", body.get("max_output_tokens")) == 500
    assert run.answer.startswith("and so on")
    assert "limits.maxOutputTokens" in run.progress


def test_a_conversation_that_outgrows_the_context_is_shortened_and_goes_on(api, runtime):
    agent = profile(api, runtime, systemPrompt=SMALL_WINDOW)
    session = api.run(agent, script(say("a" * (WINDOW * 2 // 3)), note="one")).session
    api.run(agent, script(say("b" * (WINDOW * 2 // 3)), note="two"), session)

    third = api.run(agent, script(say("fits again"), note="three"), session)
    fourth = api.run(agent, "four", session)

    assert third.answer == "fits again"
    assert "outgrew the model's context window" in third.progress
    assert ("summarised" in third.progress, "dropped" in third.progress) == (runtime != "general", runtime == "general")
    assert seen(fourth.answer)["prompts"][-2:] == ["three", "four"]


def test_a_prompt_too_long_for_the_context_fails_and_costs_the_session_nothing(api, runtime):
    agent = profile(api, runtime, systemPrompt=SMALL_WINDOW)
    first = api.run(agent, "first")

    run = api.run(agent, "x" * (WINDOW + 1), first.session)

    assert "not fit the model's context window" in run.error
    assert seen(api.run(agent, "next", run.session).answer)["prompts"] == ["first", "next"]


@pytest.fixture(scope="module")
def moved(model, tmp_path_factory):
    """A session of each kind, whose runner has hibernated it and gone."""
    options = {"runners": 2, "policy": {"sandboxes": {"warm": 0}}, "env": model.anthropic_env}
    with Fleet(tmp_path_factory.mktemp("fleet"), model, **options) as fleet:
        api, leaving, sessions = fleet.api, fleet.runners[0], {}
        for runtime in MODELS:
            for mode in ("static", "sandbox"):
                agent, session = profile(api, runtime, mode), ""
                while leaving.hash not in session:
                    session = api.ok("POST", "/api/sessions", 201, json={"profile": agent})["sessionId"]
                # Whichever length a CLI cuts an excerpt to, in one of the two it cuts a character in half.
                note = "x" * (mode == "static") + "🐋" * 300
                run = api.run(agent, script(call("bash", command="echo kept > file"), note=note), session)
                sessions[runtime, mode] = agent, note, api.session(run)
        leaving.stop()
        yield fleet, sessions


def test_a_hibernated_session_resumes_on_another_runner(moved, runtime, mode):
    fleet, sessions = moved
    agent, note, before = sessions[runtime, mode]

    run = fleet.api.run(agent, script(call("bash", command="cat file"), note="second"), before["id"])

    assert fleet.runner_of(run) is fleet.runners[1]
    assert run.outputs[0]["output"] == "kept\n"
    assert (seen(run.answer)["prompts"], len(seen(run.answer)["results"])) == ([note, "second"], 2)
    assert fleet.api.session(run).get("runtimeSessionId") == before.get("runtimeSessionId")
