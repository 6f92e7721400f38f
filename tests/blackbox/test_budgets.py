from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.support.api import unique
from tests.support.model import call, say, script
from tests.support.waiting import eventually

LOOP = script(call("time_now") | {"repeat": True})


def limited(fleet, **limits):
    tenant = unique("team")
    fleet.api.ok("PUT", f"/api/tenants/{tenant}/limits", json=limits)
    return [fleet.client(tenant=tenant, conductor=index) for index in range(2)]


@pytest.mark.parametrize(("limit", "value"), [("maxTurns", 3), ("maxTokensPerRun", 40)])
def test_a_run_that_hits_a_limit_ends_with_an_error_that_names_it(api, mode, limit, value):
    agent = api.profile(workerMode=mode, limits={limit: value})

    run = api.run(agent, LOOP)

    assert run.error == f"the run reached its limit {limit} of {value}"
    assert len(run.of("tool_call")) == 3
    assert api.run(agent, "fresh budget", run.session).answer


def test_a_looping_run_stops_under_the_default_limits(api):
    assert "maxTurns of 100" in api.run(api.profile(workerMode="static"), LOOP).error


def test_a_run_that_outlasts_its_time_limit_loses_its_model_call(api, model):
    gate = unique("never")

    run = api.run(api.profile(workerMode="static", limits={"timeoutSeconds": 1}), script(say("...", gate=gate)))

    assert "timeoutSeconds of 1" in run.error
    eventually(lambda: gate not in model.streaming)


@pytest.mark.parametrize("provider", ["openai:mock", "anthropic:mock"])
def test_a_stream_that_is_cut_before_its_usage_is_still_counted(api, provider):
    run = api.run(api.profile(workerMode="static", model=provider), script(say("word ", 200, pace=0.001, cut=True)))

    usage = api.read(f"/api/runs/{run.id}")["usage"]
    assert "broken stream" in run.error
    assert usage["inputTokens"] >= 10
    assert 100 <= usage["outputTokens"] <= 400


def test_a_tenants_concurrent_runs_are_counted_across_runners(fleet, model):
    apis, gate = limited(fleet, maxConcurrentRuns=3), unique("gate")
    task = {"profile": apis[0].profile(workerMode="static"), "prompt": script(say("...", gate=gate))}

    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda index: apis[index % 2].post("/api/runs", json=task), range(12)))

    assert sorted(answer.status_code for answer in answers) == [202] * 3 + [429] * 9
    refused = next(answer for answer in answers if answer.is_error)
    assert ("maxConcurrentRuns of 3" in refused.json()["error"], "Retry-After" in refused.headers) == (True, True)
    assert len(apis[0].read("/api/sessions")) == 3
    model.open(gate)
    eventually(lambda: apis[0].post("/api/runs", json=task).status_code == 202)


def test_a_tenants_daily_tokens_stop_a_live_run_and_refuse_the_next(fleet):
    api, _ = limited(fleet, maxTokensPerDay=70)
    agent = api.profile(workerMode="static")
    api.run(agent, "fifteen tokens")

    run = api.run(agent, LOOP)

    assert ("maxTokensPerDay of 70" in run.error, len(run.of("tool_call"))) == (True, 4)
    refused = api.post("/api/runs", json={"profile": agent, "prompt": "more"})
    assert (refused.status_code, "maxTokensPerDay" in refused.json()["error"]) == (429, True)
    assert 0 < int(refused.headers["Retry-After"]) <= 86400


def test_at_a_tenants_sandbox_limit_an_idle_session_gives_way_and_a_busy_one_does_not(fleet, model):
    api, _ = limited(fleet, maxSandboxes=1)
    agent, gate = api.profile(), unique("gate")
    idle = api.run(agent, script(call("bash", command="echo kept > note")))
    worker = fleet.worker_of(idle)

    busy = api.submit(agent, script(say("...", gate=gate)))
    api.until(busy, "assistant")

    eventually(lambda: not worker.is_running())
    assert "maxSandboxes of 1" in api.run(agent, "no room").error
    model.open(gate)
    api.finish(busy)
    assert api.run(agent, script(call("bash", command="cat note")), idle.session).outputs[0]["output"] == "kept\n"


def test_usage_is_summed_by_profile_and_day_with_a_cost_where_the_price_is_known(fleet):
    api = fleet.client(tenant=unique("team"))
    priced, unknown = (
        api.profile(name="a", workerMode="static", model="openai:gpt-4o"),
        api.profile(name="b", workerMode="static"),
    )
    days = {datetime.now(UTC).date().isoformat()}
    for agent in (priced, priced, unknown):
        api.run(agent, "hello")
    days.add(datetime.now(UTC).date().isoformat())

    rows = api.read("/api/usage", days=2)

    def total(profile, read):
        return sum(read(row) for row in rows if row["profile"] == profile)

    assert {row["start"][:10] for row in rows} <= days
    assert (total("a", lambda row: row["runs"]), total("a", lambda row: row["usage"]["outputTokens"])) == (2, 10)
    assert total("a", lambda row: row["costUsd"]) == pytest.approx(20 * 2.5e-6 + 10 * 10e-6)
    assert total("b", lambda row: "costUsd" in row) == 0
