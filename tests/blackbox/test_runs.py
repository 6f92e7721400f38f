import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import Run, sse_events, unique
from tests.support.model import KEY, call, calls, fail, say, script, seen
from tests.support.waiting import eventually

PROVIDERS = ["openai:mock", "anthropic:mock", "google:mock", "groq:mock"]


def test_a_run_streams_its_answer_and_is_stored_with_its_usage(api, agent):
    run = api.run(agent, script(say("tick ", 5, pace=0.03)), title="Counting")

    assert run.answer == "".join(event["message"] for event in run.of("assistant")) == "tick " * 5
    assert len(run.of("assistant")) > 1
    usage = {"inputTokens": 10, "outputTokens": 5, "cacheReadTokens": 0, "cacheCreateTokens": 0}
    assert [event["usage"] for event in run.of("usage")] == [usage]
    stored = api.read(f"/api/runs/{run.id}")
    assert (stored["status"], stored["usage"], stored["events"]) == ("ok", usage, run.events)
    assert stored["subTask"].items() >= {"id": run.id, "sessionId": run.session, "title": "Counting"}.items()
    assert stored["startedAt"] <= stored["finishedAt"]
    assert [json.loads(line) for line in api.get(f"/api/runs/{run.id}/events").text.splitlines()] == run.events


def test_one_request_submits_and_streams(api, agent):
    headers = {"Accept": "text/event-stream"}
    response = api.post("/api/runs", json={"profile": agent, "prompt": script(say("hi"))}, headers=headers)

    events = list(sse_events(response))
    assert events == api.finish(Run(response.headers["X-Run-Id"], response.headers["X-Session-Id"])).events
    assert response.text == "".join(f"id: {e['seq']}\ndata: {json.dumps(e, separators=(',', ':'))}\n\n" for e in events)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_provider_calls_tools_in_parallel_and_remembers(api, model, mode, provider):
    system = unique("Be brief")
    agent = api.profile(workerMode=mode, model=provider, systemPrompt=system)
    # Each command waits for the other, so neither ends unless both run at once.
    meet = "touch {}; until [ -e {} ]; do sleep 0.02; done; echo {}"
    both = calls(
        ("bash", {"command": meet.format("a", "b", "one")}), ("bash", {"command": meet.format("b", "a", "two")})
    )

    first = api.run(agent, script(say("Let me look.") | both, note="first"))
    second = api.run(agent, "second", first.session)

    kinds = [event["type"] for event in first.events if event["type"] != "progress"]
    assert kinds[:6] == ["assistant", "usage", "tool_call", "tool_call", "tool_result", "tool_result"]
    assert seen(second.answer)["prompts"] == ["first", "second"]
    assert [json.loads(result)["output"] for result in seen(second.answer)["results"]] == ["one\n", "two\n"]
    assert api.read(f"/api/runs/{first.id}")["usage"]["inputTokens"] == 20
    assert [KEY in str(request.headers) for request in model.mentioning(system)] == [True] * 3


def test_fields_that_a_provider_adds_to_a_tool_call_are_replayed(api, model):
    signature = unique("signature")
    step = call("time_now")
    step["calls"][0]["extra"] = {"extra_content": {"google": {"thought_signature": signature}}}

    api.run(api.profile(model="google:mock", workerMode="static"), script(step))

    replayed = model.mentioning(signature)[-1].body["messages"][1]["tool_calls"][0]
    assert replayed["extra_content"] == {"google": {"thought_signature": signature}}


def test_the_scripted_model_calls_real_tools_and_says_what_it_is(api, mode):
    agent = api.profile(workerMode=mode, model="demo:scripted")

    run = api.run(agent, "$ echo $((6 * 7))")

    assert run.outputs == [{"exitCode": 0, "output": "42\n"}]
    assert "scripted" in run.answer
    assert "Your first was: $ echo" in api.run(agent, "again", run.session).answer


def test_any_text_survives_the_trip(api, agent):
    text = 'nul \0 emoji 🐋 line\r\nbreak \u2028 "quotes" \\ </script> data: x\n\n'

    run = api.run(agent, text)

    assert seen(run.answer)["prompts"] == [text]
    assert api.read(f"/api/runs/{run.id}")["subTask"]["prompt"] == text


def test_a_large_prompt_and_a_large_answer_pass(api, agent):
    run = api.run(agent, script(say("y" * 100_000, 20), note="x" * 1_000_000))

    assert run.answer == "y" * 2_000_000
    assert max(len(json.dumps(event)) for event in run.of("assistant")) < 2**20


def test_a_stream_resumes_from_any_cursor_on_any_conductor(fleet, agent):
    run = fleet.api.run(agent, script(say("a") | call("time_now"), say("b")))

    for cursor in range(len(run.events) + 1):
        with fleet.apis[cursor % 2].following(run, cursor) as events:
            assert list(events) == run.events[cursor:]
    beyond = fleet.api.get(f"/api/runs/{run.id}/stream", params={"after": len(run.events) + 1})
    assert (beyond.status_code, "past the run's latest event" in beyond.json()["error"]) == (400, True)


def test_cancel_stops_the_model_call_and_leaves_a_usable_session(api, model, agent):
    gate = unique("gate")
    run = api.submit(agent, script(say("thinking", gate=gate)))
    api.until(run, "assistant")

    assert api.ok("DELETE", f"/api/runs/{run.id}", 202) == {"runId": run.id, "cancelled": True}

    assert api.finish(run).error == "the run was cancelled"
    assert (api.status(run), api.session(run)["status"]) == ("cancelled", "idle")
    eventually(lambda: gate not in model.streaming)
    assert sum(event["usage"]["inputTokens"] for event in run.of("usage")) > 0
    assert seen(api.run(agent, "next", run.session).answer)["prompts"] == ["next"]
    assert api.ok("DELETE", f"/api/runs/{run.id}", 202)["cancelled"] is False


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (fail(401, f"Incorrect API key {KEY}"), "openai answered 401: it refused the key: check OPENAI_API_KEY"),
        (fail(429, "Rate limit reached"), "openai answered 429: Rate limit reached"),
        (fail(500, f"oops {KEY}"), "openai answered 500: oops [redacted]"),
        (say("half an", cut=True), "openai sent a broken stream"),
    ],
    ids=["401", "429", "500", "cut"],
)
def test_a_providers_failure_is_named_and_the_session_recovers(api, agent, step, cause):
    run = api.run(agent, script(step))

    assert cause in run.error
    assert (api.status(run), api.session(run)["status"]) == ("error", "errored")
    assert api.run(agent, "again", run.session).answer
    assert api.session(run)["status"] == "idle"


def test_an_idempotency_key_starts_one_run_however_often_it_is_sent(fleet):
    agent, headers = fleet.api.profile(workerMode="static"), {"Idempotency-Key": unique("key")}

    def submit(index, prompt="once"):
        return fleet.apis[index % 2].post("/api/runs", json={"profile": agent, "prompt": prompt}, headers=headers)

    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(submit, range(10)))

    assert {answer.status_code for answer in answers} == {202}
    assert len({answer.text for answer in answers}) == 1
    assert (
        len(fleet.api.read(f"/api/profiles/{agent}/runs")) == len(fleet.api.read("/api/sessions", profile=agent)) == 1
    )
    assert "Idempotency-Key was used for another request" in submit(0, "different").json()["error"]


def test_runs_are_listed_newest_first_in_pages(fleet, model):
    api, gate = fleet.client(tenant=unique("team")), unique("gate")
    agent = api.profile(workerMode="static")
    ended = [api.run(agent, "one"), api.run(agent, script(fail(400))), api.run(agent, "three")]
    live = api.submit(agent, script(say("...", gate=gate)))

    page = api.get("/api/runs", params={"limit": 2, "offset": 1})

    assert ([run["id"] for run in page.json()], page.headers["X-Total-Count"]) == ([ended[2].id, ended[1].id], "4")
    for status, wanted in {"running": [live], "error": [ended[1]], "ok": [ended[2], ended[0]]}.items():
        listed = api.get("/api/runs", params={"status": status})
        assert [run["id"] for run in listed.json()] == [run.id for run in wanted]
        assert listed.headers["X-Total-Count"] == str(len(wanted))
    assert [run["id"] for run in api.read(f"/api/sessions/{live.session}/runs")] == [live.id]
    model.open(gate)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{nope", 400, "malformed JSON"),
        (b"", 400, "required"),
        (b"[" * 1000, 400, "recursion limit"),
        (b'{"profile": "demo"}', 400, "prompt: Field required"),
        (b'{"profile": "demo", "prompt": "hi", "sesionId": "x"}', 400, "sesionId: unknown field"),
        (b'{"profile": "nobody", "prompt": "hi"}', 404, "no profile 'nobody'"),
        (b'{"profile": "demo", "prompt": "hi", "sessionId": "sess-1-2"}', 404, "no session"),
        (b" " * (8 * 2**20 + 1), 413, "over the limit of 8 MiB"),
    ],
    ids=lambda value: re.sub(r"\W", "", str(value))[:20],
)
def test_a_bad_submission_is_refused_with_its_cause(api, body, status, cause):
    response = api.post("/api/runs", content=body, headers={"Content-Type": "text/plain"})

    assert response.status_code == status
    assert cause in response.json()["error"]
