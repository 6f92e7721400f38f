"""Runners that differ: in what they run, whom they serve and which keys they have."""

import pytest

from tests.support.model import call, script


@pytest.fixture(scope="module")
def fleet(new_fleet, model):
    picky = {"allowedTenants": ["default", "team-*"], "capabilities": ["general"]}
    fleet = new_fleet(
        policy=[picky | {"sandboxes": {"max": 1}}, picky, {"capabilities": ["general"], "drain": True}],
        shared_worker=False,
    )
    for runner, labels in zip(
        fleet.runners, ['{"size": "small"}', '{"size": "large"}', '{"size": "drained"}'], strict=True
    ):
        runner.env |= {"ORCA_RUNNER_LABELS": labels, "GROQ_API_KEY": "", "GROQ_BASE_URL": ""}
    for runner in fleet.runners[1:]:
        runner.env |= model.anthropic_env
    fleet.conductors[0].env["ORCA_PLACEMENT_WAIT_SECONDS"] = "0.5"
    with fleet:
        yield fleet


def refusal(api, status, **spec):
    return api.ok("POST", "/api/runs", status, json={"profile": api.profile(**spec), "prompt": "hi"})["error"]


def test_a_missing_key_is_named(fleet):
    assert "set GROQ_API_KEY on the runner" in refusal(fleet.api, 400, model="groq:llama")


def test_a_runtime_that_no_runner_offers_is_named(fleet):
    assert "no runner has the codex runtime" in refusal(fleet.api, 400, runtime="codex", model="mock")


def test_a_static_profile_needs_a_shared_worker(fleet):
    assert "sharedWorker" in refusal(fleet.api, 400, workerMode="static")


def test_a_session_goes_only_to_a_runner_that_has_its_key(fleet):
    agent = fleet.api.profile(model="anthropic:mock")

    sessions = [fleet.api.ok("POST", "/api/sessions", 201, json={"profile": agent})["sessionId"] for _ in range(3)]

    assert {session.split("-")[1] for session in sessions} == {fleet.runners[1].hash}


def test_a_profile_whose_only_runner_is_draining_gets_503(fleet):
    stranger = fleet.client(tenant="stranger")

    response = stranger.post("/api/runs", json={"profile": stranger.profile(), "prompt": "hi"})

    assert (response.status_code, response.headers["Retry-After"]) == (503, "2")
    assert "no runner is live" in response.json()["error"]


def test_a_parent_that_holds_the_only_sandbox_does_not_starve_its_descendants(fleet):
    api = fleet.client(tenant="team-a")
    lead = api.profile(name="lead", runnerSelector={"size": "small"}, tools=["@orchestration"], delegates=["lead"])
    grandchild = call("delegate_run", profileName=lead, prompt="bottom")

    run = api.run(lead, script(call("delegate_run", profileName=lead, prompt=script(grandchild))))

    assert "bottom" in run.answer
    assert {child["id"].split("-")[1] for child in api.read("/api/runs", rootId=run.id)} == {fleet.runners[0].hash}
