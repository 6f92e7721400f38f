from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import unique
from tests.support.model import call, script
from tests.support.waiting import eventually

COUNT = call("bash", command="echo ran >> count; wc -l < count")


@pytest.fixture
def team(fleet):
    return fleet.client(tenant=unique("team"))


def test_of_many_decisions_sent_at_once_one_is_taken_and_the_tool_runs_once(fleet, team, mode):
    agent, key = team.profile(workerMode=mode, approvals=["@sandbox"]), team.new_key()
    deciders = [fleet.client(key["token"], conductor=index) for index in range(2)]
    run = team.submit(agent, script(call("time_now"), COUNT))
    request = team.until(run, "approval")["approval"]
    assert (request["toolName"], request["input"]) == ("bash", COUNT["calls"][0]["input"])
    assert [(one["id"], one["runId"]) for one in team.read("/api/approvals")] == [(request["id"], run.id)]

    def decide(index):
        return deciders[index % 2].post(f"/api/runs/{run.id}/approvals/{request['id']}", json={"approve": True})

    with ThreadPoolExecutor(20) as pool:
        statuses = sorted(answer.status_code for answer in pool.map(decide, range(20)))

    assert statuses == [200] + [409] * 19
    assert team.finish(run).outputs[1] == {"exitCode": 0, "output": "1\n"}
    assert team.read("/api/approvals") == []
    assert [one["decidedBy"] for one in team.read("/api/approvals", status="approved")] == [key["id"]]
    latest = team.read("/api/audit")[0]
    assert (latest["actor"], latest["action"], latest["target"]) == (
        key["id"],
        "approval.approve",
        f"{request['id']} bash",
    )


def test_a_denied_tool_does_not_run_and_the_model_is_told_why(team, mode):
    agent = team.profile(workerMode=mode, approvals=["bash"])
    run = team.submit(agent, script(COUNT, call("read_file", path="count")))
    request = team.until(run, "approval")["approval"]

    team.ok("POST", f"/api/runs/{run.id}/approvals/{request['id']}", json={"approve": False, "reason": "not today"})

    team.finish(run)
    assert [result["isError"] for result in run.of("tool_result")] == [True, True]
    assert "denied by admin: not today" in run.answer


def test_silence_is_a_denial_and_a_late_decision_is_refused(team):
    run = team.run(team.profile(approvals=["bash"], limits={"approvalTimeoutSeconds": 1}), script(COUNT))

    assert "nobody decided within 1 s" in run.outputs[0]["error"]
    (expired,) = team.read("/api/approvals", status="expired")
    assert (
        "has expired"
        in team.ok("POST", f"/api/runs/{run.id}/approvals/{expired['id']}", 409, json={"approve": True})["error"]
    )


def test_the_wait_counts_towards_the_runs_time_limit(team):
    run = team.run(team.profile(workerMode="static", approvals=["bash"], limits={"timeoutSeconds": 3}), script(COUNT))

    assert "timeoutSeconds of 3" in run.error
    eventually(lambda: team.read("/api/approvals") == [])


def test_only_a_member_of_the_tenant_may_decide(fleet, team):
    run = team.submit(team.profile(workerMode="static", approvals=["time_*"]), script(call("time_now")))
    path = f"/api/runs/{run.id}/approvals/{team.until(run, 'approval')['approval']['id']}"

    fleet.client(team.new_key("viewer")["token"]).ok("POST", path, 403, json={"approve": True})
    fleet.api.ok("POST", path, 404, json={"approve": True})
    team.ok("POST", path, 400, json={"approve": "no"})

    assert len(team.read("/api/approvals")) == 1
    team.ok("DELETE", f"/api/runs/{run.id}", 202)
    eventually(lambda: team.read("/api/approvals") == [])
