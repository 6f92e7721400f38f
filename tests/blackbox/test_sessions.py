import re
from concurrent.futures import ThreadPoolExecutor

from tests.support.api import unique
from tests.support.model import call, say, script, seen
from tests.support.waiting import eventually


def test_new_sessions_go_to_runners_in_turn_and_carry_their_hash(fleet):
    agent = fleet.api.profile()

    sessions = [fleet.api.ok("POST", "/api/sessions", 201, json={"profile": agent})["sessionId"] for _ in range(4)]

    hashes = [re.fullmatch(r"sess-([0-9a-f]{8})-[0-9a-f]{8}", session)[1] for session in sessions]
    assert sorted(hashes) == sorted(runner.hash for runner in fleet.runners * 2)
    run = fleet.apis[1].run(agent, "hello", sessions[0])
    assert (run.session, fleet.runner_of(run).hash) == (sessions[0], hashes[0])


def test_a_session_shows_its_history_of_use(api, agent):
    word = unique("needle")
    first = api.run(agent, "one")
    api.run(agent, f"two {word}", first.session)

    session = api.session(first)

    expected = {
        "profile": agent,
        "runtime": "general",
        "status": "idle",
        "runCount": 2,
        "stateRev": 2,
        "lastRunStatus": "ok",
    }
    assert session.items() >= expected.items()
    assert api.read("/api/sessions", q=word.upper()) == [session]
    assert api.read("/api/sessions", q="%") == []


def test_of_many_runs_sent_to_one_session_at_once_only_one_is_accepted(fleet, model, agent):
    session, gate = fleet.api.ok("POST", "/api/sessions", 201, json={"profile": agent})["sessionId"], unique("gate")
    task = {"profile": agent, "prompt": script(say("...", gate=gate)), "sessionId": session}

    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda index: fleet.apis[index % 2].post("/api/runs", json=task), range(20)))

    assert sorted(answer.status_code for answer in answers) == [202] + [409] * 19
    assert {answer.json()["error"] for answer in answers if answer.is_error} == {"session busy"}
    assert fleet.api.read(f"/api/sessions/{session}")["status"] == "running"
    model.open(gate)


def test_a_session_is_reused_only_with_its_own_profile(api, agent):
    run = api.run(agent, "hello")

    error = api.ok("POST", "/api/runs", 400, json={"profile": "demo", "prompt": "hi", "sessionId": run.session})[
        "error"
    ]

    assert f"belongs to profile '{agent}'" in error


def test_a_session_keeps_the_profile_that_it_began_with(api, model, mode):
    old, new = unique("old"), unique("new")
    agent = api.profile(workerMode=mode, systemPrompt=old, tools=["time_now"])
    first = api.run(agent, "one")
    api.ok("PUT", f"/api/profiles/{agent}", json={"model": "openai:mock", "systemPrompt": new, "tools": ["bash"]})

    second = api.run(agent, script(call("bash", command="id")), first.session)

    assert "not in this session's toolkit" in seen(second.answer)["results"][0]
    assert not model.mentioning(new)
    api.run(agent, "fresh")
    assert [tool["function"]["name"] for tool in model.mentioning(new)[0].body["tools"]] == ["bash"]


def test_a_tool_outside_the_toolkit_gets_403(fleet):
    run = fleet.api.run(fleet.api.profile(tools=["time_now"]), "hello")
    runner = fleet.http(fleet.runner_of(run).url)
    path = f"/runner/sessions/{run.session}/toolkit/invoke"

    assert "not in this session's toolkit" in runner.ok("POST", path, 403, json={"toolName": "bash"})["error"]
    assert "only during a run" in runner.ok("POST", path, 409, json={"toolName": "time_now"})["error"]
    assert fleet.health(run).items() >= {"status": "idle", "tools": ["time_now"]}.items()


def test_deleting_a_session_cancels_its_run_and_removes_its_sandbox(fleet, agent):
    api = fleet.api
    run = api.submit(agent, script(call("bash", command="true"), say("...", gate=unique("never"))))
    api.until(run, "assistant")
    worker = fleet.worker_of(run)

    api.ok("DELETE", f"/api/sessions/{run.session}", 204)

    assert api.finish(run).error == "the session was shut down"
    assert api.session(run)["status"] == "shutdown"
    eventually(lambda: not worker.is_running())
    refused = api.ok("POST", "/api/runs", 409, json={"profile": agent, "prompt": "hi", "sessionId": run.session})
    assert "has been shut down" in refused["error"]
    api.ok("DELETE", f"/api/sessions/{run.session}", 204)


def test_an_idle_session_hibernates_and_comes_back_whole(api, mode):
    agent = api.profile(workerMode=mode, sandbox={"idleTimeout": "50ms"})
    first = api.run(
        agent, script(call("bash", command="mkdir d; echo kept > d/f; ln -s d/f link; chmod 750 d/f"), note="one")
    )
    eventually(lambda: "runner" not in api.session(first))

    second = api.run(agent, script(call("bash", command="cat link; stat -c %a d/f"), note="two"), first.session)

    assert second.outputs[0]["output"] == "kept\n750\n"
    assert seen(second.answer)["prompts"] == ["one", "two"]


def test_a_session_with_a_short_timeout_hibernates_before_older_ones_with_longer_timeouts(api):
    patient, hasty = (api.profile(workerMode="static", sandbox={"idleTimeout": one}) for one in ("1h", "50ms"))
    older = [api.run(patient, "hello") for _ in range(4)]

    newer = api.run(hasty, "hello")

    eventually(lambda: "runner" not in api.session(newer))
    assert all("runner" in api.session(run) for run in older)


def test_topology_shows_each_runner(fleet):
    fleet.api.run(fleet.api.profile(workerMode="static"), "hello")

    def topology():
        members = fleet.api.read("/api/topology")
        return members if any(member["sidecars"][0]["state"] == "live" for member in members) else None

    members = eventually(topology)

    assert [(one["hash"], one["url"]) for one in members] == [(runner.hash, runner.url) for runner in fleet.runners]
    for member in members:
        assert member.items() >= {"healthy": True, "state": "live", "capabilitiesKnown": True}.items()
        assert "general" in member["capabilities"]
        assert member["process"]["memory"]["rssBytes"] > 0
    assert sum(member["sessionsByRuntime"].get("general", 0) for member in members) > 0
    assert "127.0.0.1" not in fleet.client(fleet.api.new_key("viewer")["token"]).get("/api/topology").text
