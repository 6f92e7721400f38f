"""PostgreSQL is out of everyone's reach, or of one runner's."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.link import Link
from tests.support.api import unique
from tests.support.model import call, say, script, seen
from tests.support.postgres import postgres_server
from tests.support.waiting import eventually

OUTAGE_SECONDS = 20


def test_through_an_outage_longer_than_a_lease_new_runs_get_503_and_live_ones_finish(new_fleet, model):
    with postgres_server() as postgres, new_fleet(database_url=postgres.database()) as fleet:
        api, gate = fleet.api, unique("gate")
        prompt = script(say("a", gate=gate) | call("bash", command="echo x >> f; cat f"), say("b", 20))
        agents = [api.profile(workerMode=mode) for mode in ("static", "sandbox")]
        runs, idle = [api.submit(agent, prompt) for agent in agents], api.run(agents[0], "one")
        for run in runs:
            api.until(run, "assistant")

        with api.following(runs[0]) as events, ThreadPoolExecutor(1) as background:
            api.read("/api/whoami")
            postgres.stop()
            back_at = time.monotonic() + OUTAGE_SECONDS
            late = {"profile": agents[0], "prompt": "refused", "sessionId": idle.session}
            to_old_session = background.submit(api.post, "/api/runs", json=late)
            model.open(gate)
            while time.monotonic() < back_at:
                refused = api.post("/api/runs", json={"profile": agents[0], "prompt": "refused"})
                assert (refused.status_code, refused.headers["Retry-After"]) == (503, "2")
                assert "the database is unavailable" in refused.json()["error"]
                time.sleep(1)
            assert to_old_session.result().status_code == 503
            postgres.start()
            watched = list(events)

        assert watched == api.finish(runs[0]).events
        for run in runs:
            assert (api.finish(run).answer, run.outputs[0]["output"]) == ("a\n\n" + "b" * 20, "x\n")
        assert seen(api.run(agents[0], "two", idle.session).answer)["prompts"] == ["one", "two"]
        assert len(api.read("/api/runs")) == 4


@pytest.fixture(scope="module")
def linked(new_fleet, postgres):
    """The first runner reaches the database through a link. Only it has the label that `agent` asks for at first."""
    with Link(postgres.port).running() as link:
        fleet = new_fleet(database_url=postgres.database(), runners=2, env={"ORCA_LEASE_SECONDS": "5"})
        fleet.runners[0].env["ORCA_DATABASE_URL"] = fleet.database_url.replace(f":{postgres.port}/", f":{link.port}/")
        with fleet:
            yield fleet, link


def session_behind_link(fleet, agent):
    def run_there():
        run = fleet.api.run(agent, "one")
        return run if fleet.runner_of(run) is fleet.runners[0] else None

    return eventually(run_there).session


def commit_of(marker):
    """A trap for the COMMIT of the transaction that holds `marker`."""
    sent = bytearray()

    def trap(data):
        sent.extend(data)
        return marker.encode() in sent and b"COMMIT" in data

    return trap


@pytest.mark.parametrize("unanswered", ["acceptance", "tool call"])
def test_a_commit_whose_answer_was_lost_counts_once(linked, unanswered):
    (fleet, link), marker = linked, unique("marker")
    agent = fleet.api.profile(workerMode="static")
    session = session_behind_link(fleet, agent)
    link.trap = commit_of(marker if unanswered == "acceptance" else '"tool_call"')

    with ThreadPoolExecutor(1) as background:
        prompt = script(call("bash", command="echo x >> f; cat f"), note=marker)
        running = background.submit(fleet.api.run, agent, prompt, session)
        eventually(lambda: link.down)
        link.mend()

    assert (running.result().outputs, bool(running.result().answer)) == ([{"exitCode": 0, "output": "x\n"}], True)
    assert len(fleet.api.read(f"/api/sessions/{session}/runs")) == 2


@pytest.mark.parametrize("stalled", [False, True], ids=["between commits", "holding row locks"])
def test_a_runner_that_only_the_database_cannot_hear_loses_its_sessions_to_another(linked, model, stalled):
    (fleet, link), gate = linked, unique("gate")
    api, agent = fleet.api, fleet.api.profile(workerMode="static")
    session = session_behind_link(fleet, agent)
    run = api.submit(agent, script(say("a", gate=gate) | call("time_now")), session)
    api.until(run, "assistant")

    with api.following(run) as events:
        if stalled:
            link.stall_on_trap, link.trap = True, lambda data: b'"tool_call"' in data
        else:
            link.cut()
        model.open(gate)
        watched = list(events)

    assert [event["type"] for event in watched if event["type"] != "progress"] == ["assistant", "error"]
    assert watched[-1]["status"] == "interrupted"
    moved, fresh = api.run(agent, "two", session), [api.run(agent, "new") for _ in range(2)]
    assert seen(moved.answer)["prompts"] == ["one", "two"]
    assert {fleet.runner_of(one) for one in (moved, *fresh)} == {fleet.runners[1]}
    link.stall_on_trap = False
    link.mend()
    assert session_behind_link(fleet, agent)
    assert api.finish(run).events == watched
