import json

import pytest

from tests.support.api import Run, unique
from tests.support.model import call, calls, say, script, seen
from tests.support.waiting import eventually

TOOLS = ["@default", "@sandbox", "@orchestration"]


def delegate(profile, *steps, **options):
    return call("delegate_run", profileName=profile, prompt=script(*steps), **options)


def descendants(api, run):
    return api.read("/api/runs", rootId=run.id)


@pytest.fixture
def lead(api, mode):
    """A profile that may delegate to itself."""
    name = unique("lead")
    return api.profile(name=name, workerMode=mode, tools=TOOLS, delegates=[name])


def test_a_parent_gets_its_childs_answer(api, lead):
    run = api.run(lead, script(delegate(lead, say("forty-two"))))

    (child,) = descendants(api, run)
    assert run.outputs == [{"runId": child["id"], "status": "ok", "answer": "forty-two"}]
    assert child["subTask"]["parentId"] == run.id
    assert child["subTask"]["sessionId"] != run.session


def test_only_listed_profiles_can_be_delegated_to(api, lead):
    run = api.run(lead, script(delegate("demo")))

    assert "may delegate only to" in run.outputs[0]["error"]
    assert descendants(api, run) == []


def test_delegation_stops_at_depth_three(api):
    name = unique("lead")
    lead = api.profile(name=name, workerMode="static", tools=TOOLS, delegates=[name])

    run = api.run(lead, script(delegate(lead, delegate(lead, delegate(lead, delegate(lead))))))

    assert len(descendants(api, run)) == 3
    assert "at most 3 levels deep" in run.answer


def test_cancel_reaches_grandchildren(api, model, lead):
    gate = unique("never")
    run = api.submit(lead, script(delegate(lead, delegate(lead, say("...", gate=gate)))))
    eventually(lambda: gate in model.streaming)

    api.ok("DELETE", f"/api/runs/{run.id}", 202)

    eventually(lambda: [child["status"] for child in descendants(api, run)] == ["cancelled"] * 2)
    eventually(lambda: gate not in model.streaming)


def test_a_child_can_be_started_asked_after_and_cancelled_by_its_own_session_only(api, model):
    name, gate = unique("lead"), unique("gate")
    lead = api.profile(name=name, workerMode="static", tools=TOOLS, delegates=[name])
    first = api.submit(lead, script(delegate(lead, say("done"), wait=False), say("...", gate=gate)))
    child = api.until(first, "tool_result")["output"]["runId"]
    api.finish(Run(child, None))
    model.open(gate)
    api.finish(first)

    asked = api.run(lead, script(call("get_run", runId=child), call("cancel_run", runId=child)), first.session)
    stranger = api.run(lead, script(call("get_run", runId=child), call("cancel_run", runId=first.id)))

    assert asked.outputs == [{"runId": child, "status": "ok", "answer": "done"}] * 2
    assert ["no run" in output["error"] for output in stranger.outputs] == [True, True]


@pytest.mark.parametrize("decision", ["approve", "deny", "timeout"])
def test_a_grandchilds_request_for_approval_shows_on_the_roots_stream(api, decision):
    patience = 1 if decision == "timeout" else 600
    gated = api.profile(workerMode="static", approvals=["time_now"], limits={"approvalTimeoutSeconds": patience})
    middle = api.profile(workerMode="static", tools=TOOLS, delegates=[gated])
    root = api.profile(workerMode="static", tools=TOOLS, delegates=[middle])
    run = api.submit(root, script(delegate(middle, delegate(gated, call("time_now")))))

    request = api.until(run, "approval")["approval"]
    if decision != "timeout":
        api.ok("POST", f"/api/runs/{run.id}/approvals/{request['id']}", json={"approve": decision == "approve"})

    api.finish(run)
    grandchild = api.finish(Run(request["runId"], api.read(f"/api/runs/{request['runId']}")["subTask"]["sessionId"]))
    expected = {"approve": '"now"', "deny": "denied by admin", "timeout": "nobody decided within 1 s"}[decision]
    assert expected in json.dumps(grandchild.outputs)
    assert seen(api.run(gated, "again", grandchild.session).answer)["prompts"][-1] == "again"
    assert api.run(root, "again", run.session).answer


def test_the_request_of_a_child_that_is_cancelled_is_withdrawn_on_the_roots_stream(api):
    gated = api.profile(workerMode="static", approvals=["time_now"])
    root = api.profile(workerMode="static", tools=TOOLS, delegates=[gated])
    run = api.submit(root, script(delegate(gated, call("time_now")), say("...", gate="never")))
    request = api.until(run, "approval")["approval"]

    api.ok("POST", f"/api/runs/{request['runId']}/terminate")

    assert api.until(run, "decision")["decision"] == {"id": request["id"], "status": "expired"}
    assert request["id"] not in [one["id"] for one in api.read("/api/approvals")]
    api.ok("POST", f"/api/runs/{run.id}/terminate")


def test_looping_children_share_their_roots_tokens_and_the_parent_is_told(api, model):
    limit, children, tokens_per_call = 300, 4, 15
    marker = unique("looper")
    looper = api.profile(workerMode="static", systemPrompt=marker)
    root = api.profile(
        workerMode="static", systemPrompt=marker, tools=TOOLS, delegates=[looper], limits={"maxTokensPerRun": limit}
    )
    task = {"profileName": looper, "prompt": script(call("time_now") | {"repeat": True})}

    run = api.run(root, script(calls(*[("delegate_run", task)] * children)))

    assert limit <= len(model.mentioning(marker)) * tokens_per_call <= limit + children * tokens_per_call
    assert ["maxTokensPerRun of 300" in output["error"] for output in run.outputs] == [True] * children
    assert "maxTokensPerRun of 300, which a run shares with all that it delegates" in run.error
