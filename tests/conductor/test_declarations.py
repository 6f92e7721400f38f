"""The conductor's side of what the operator sends."""

import itertools

import pytest

from tests.support.api import unique
from tests.support.waiting import eventually

SPEC = {"model": "openai:mock", "workerMode": "static"}


@pytest.fixture(scope="module")
def fleet(new_fleet, new_database):
    with new_fleet(database_url=new_database(), conductors=2) as fleet:
        yield fleet


@pytest.fixture(scope="module")
def declare(fleet):
    versions, operator = itertools.count(10, 10), fleet.http(fleet.internal_url)

    def declare(tenant="default", uid="uid-1", profiles=None, **more):
        declared = [{"tenant": tenant, "name": name, "spec": spec} for name, spec in (profiles or {}).items()]
        declare.last = {
            "version": next(versions),
            "tenants": [{"name": tenant, "uid": uid}],
            "profiles": declared,
        } | more
        return declare.again()

    def again():
        declare.answer = operator.ok("PUT", "/internal/desired-state", json=declare.last)
        return {verdict["name"]: verdict["reason"] for verdict in declare.answer["profiles"]}

    declare.again = again
    return declare


def test_a_declared_profile_is_read_only_and_its_history_outlives_it(fleet, declare):
    api = fleet.apis[1]
    assert declare(profiles={"mine": SPEC, "demo": SPEC}) == {"mine": "Ready", "demo": "Ready"}

    run = api.run("mine", "hello")

    assert api.read("/api/profiles/demo")["model"] == "openai:mock"
    assert "AgentProfile default/mine" in api.ok("PUT", "/api/profiles/mine", 409, json=SPEC)["error"]
    api.ok("DELETE", "/api/profiles/mine", 409)
    declare()
    api.ok("GET", "/api/profiles/mine", 404)
    assert [one["id"] for one in api.read("/api/profiles/mine/runs")] == [run.id]


def test_each_profile_that_cannot_run_gets_its_reason(fleet, declare):
    taken = fleet.api.profile()
    profiles = {
        "typo": SPEC | {"tools": ["bsah"]},
        "keyless": SPEC | {"apiKey": "secret://absent"},
        "picky": SPEC | {"runnerSelector": {"gpu": "yes"}},
        "broken": {"model": "nonsense"},
        taken: SPEC,
    }

    reasons = declare(profiles=profiles)

    assert list(reasons.values()) == ["UnknownTool", "MissingKey", "NoCapableRunner", "InvalidSpec", "Conflict"]
    fleet.api.ok("DELETE", f"/api/profiles/{taken}", 204)
    assert declare.again()[taken] == "Ready"
    assert fleet.api.read(f"/api/profiles/{taken}")["workerMode"] == "static"


def test_an_older_declaration_changes_nothing(fleet, declare):
    declare(profiles={"newer": SPEC})
    stored = declare.last["version"]

    declare(profiles={"older": SPEC}, version=stored - 5)

    assert declare.answer["version"] == stored
    fleet.api.read("/api/profiles/newer")
    fleet.api.ok("GET", "/api/profiles/older", 404)


def test_a_members_declared_state_shows_on_every_conductor(fleet, declare):
    for state in ("draining", "live"):
        declare(members=[{"url": fleet.runners[0].url, "runner": "default", "state": state}])

        eventually(lambda state=state: [one["state"] for one in fleet.apis[1].read("/api/topology")] == [state])


def test_a_profile_that_one_conductor_calls_ready_runs_at_once_on_another(new_fleet):
    fleet = new_fleet(conductors=2, runners=2)
    known, joining = fleet.runners
    joining.env["ORCA_RUNNER_LABELS"] = '{"gpu": "yes"}'
    for conductor in fleet.conductors:
        conductor.env["RUNNER_URLS"] = known.url
    desired = {
        "version": 1,
        "tenants": [{"name": "default", "uid": "uid-1"}],
        "profiles": [{"tenant": "default", "name": "picky", "spec": SPEC | {"runnerSelector": {"gpu": "yes"}}}],
        "members": [{"url": joining.url, "runner": "gpu", "state": "live"}],
    }
    with fleet:
        operator = fleet.http(fleet.internal_url)
        eventually(
            lambda: operator.ok("PUT", "/internal/desired-state", json=desired)["profiles"][0]["reason"] == "Ready"
        )

        run = fleet.apis[1].run("picky", "hello")

        assert "hello" in run.answer
        assert fleet.runner_of(run) is joining


@pytest.mark.parametrize("decision", ["adopt", "purge"])
def test_a_namespace_made_again_inherits_nothing_until_an_admin_says_so(fleet, declare, decision):
    tenant = unique("team")
    team = fleet.client(tenant=tenant)
    declare(tenant, "first-uid", {"agent": SPEC})
    run, old_key = team.run("agent", "private"), fleet.client(team.new_key()["token"])

    assert declare(tenant, "second-uid", {"agent": SPEC}) == {"agent": "TenantHeld"}

    assert "earlier namespace" in old_key.ok("GET", "/api/runs", 403)["error"]
    team.ok("POST", "/api/runs", 403, json={"profile": "agent", "prompt": "hi", "sessionId": run.session})
    fleet.api.ok(
        *{"adopt": ("POST", f"/api/tenants/{tenant}/adopt"), "purge": ("DELETE", f"/api/tenants/{tenant}")}[decision],
        204,
    )
    assert declare.again() == {"agent": "Ready"}
    assert team.get(f"/api/runs/{run.id}").status_code == {"adopt": 200, "purge": 404}[decision]
    assert old_key.get("/api/runs").status_code == {"adopt": 200, "purge": 401}[decision]
    assert team.run("agent", "hello").answer


def test_secrets_move_to_a_new_encryption_key(fleet, model, declare):
    marker, value, old = unique("marker"), unique("sk-declared"), fleet.runners[0].env["ORCA_ENCRYPTION_KEYS"]
    secret = {"tenant": "default", "name": "provider.key", "value": value}
    declare(profiles={"own": SPEC | {"apiKey": "secret://provider.key", "systemPrompt": marker}}, secrets=[secret])
    assert "Kubernetes Secret" in fleet.api.ok("DELETE", "/api/secrets/provider.key", 409)["error"]

    def restart(component, keys):
        component.env["ORCA_ENCRYPTION_KEYS"] = keys
        component.restart()
        fleet.wait_live()

    restart(fleet.runners[0], "the-new-key")
    assert "ORCA_ENCRYPTION_KEYS no longer has" in fleet.api.run("own", "too early").error
    restart(fleet.conductors[0], f"the-new-key,{old}")
    assert fleet.api.ok("POST", "/api/secret-rotations") == {"unreadable": []}

    assert fleet.api.run("own", "hello").answer
    assert model.mentioning(marker)[-1].headers["authorization"] == f"Bearer {value}"
