import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api import unique
from tests.support.databases import everything_in
from tests.support.fleet import ADMIN_KEY, COMPONENT_TOKEN
from tests.support.model import KEY, call, say, script
from tests.support.waiting import eventually


@pytest.fixture
def tenant():
    return unique("team")


@pytest.fixture
def team(fleet, tenant):
    return fleet.client(tenant=tenant)


def test_a_key_says_who_it_is_and_only_its_hash_is_stored(fleet, team, tenant):
    key = team.ok("POST", "/api/api-keys", 201, json={"name": "ci"})

    assert re.fullmatch(r"ao_[a-z]+_[a-z2-7]{22}", key["token"])
    identity = {"tenantId": tenant, "authKind": "api_key", "role": "member", "keyId": key["id"]}
    assert fleet.client(key["token"], conductor=1).read("/api/whoami") == identity
    assert team.read("/api/api-keys") == {"keys": [{name: value for name, value in key.items() if name != "token"}]}
    assert key["token"].encode() not in everything_in(fleet.database_url)
    assert fleet.api.read("/api/whoami") == {"tenantId": "default", "authKind": "api_key", "role": "owner"}


def test_revocation_reaches_every_conductor(fleet, team):
    key = team.new_key()
    here, there = (fleet.client(key["token"], conductor=index) for index in range(2))
    for client in (here, there):
        client.read("/api/whoami")

    team.ok("DELETE", f"/api/api-keys/{key['id']}", 204)

    assert "revoked" in here.ok("GET", "/api/whoami", 401)["error"]
    eventually(lambda: there.get("/api/whoami").status_code == 401)


def test_a_key_expires(fleet, team):
    soon = (datetime.now(UTC) + timedelta(seconds=3)).isoformat()
    client = fleet.client(team.new_key(expiresAt=soon)["token"])

    eventually(lambda: "has expired" in client.get("/api/whoami").text)
    assert "in the future" in team.ok("POST", "/api/api-keys", 400, json={"expiresAt": soon})["error"]


def test_each_role_may_do_what_the_one_below_may_not(fleet, team):
    viewer, member, admin = (fleet.client(team.new_key(role)["token"]) for role in ("viewer", "member", "admin"))
    with_secret = {"name": "leaky", "model": "openai:mock", "baseUrl": "https://example.com", "apiKey": "secret://key"}
    with_variable = {
        "name": "leaky",
        "mcpServers": [{"name": "x", "url": "https://example.com", "headers": {"A": "${V}"}}],
    }

    viewer.read("/api/runs")
    viewer.ok("POST", "/api/profiles", 403, json={"name": "mine"})
    assert member.run(member.profile(workerMode="static"), "hello").answer
    for path, body in [
        ("profiles", with_secret),
        ("profiles", with_variable),
        ("api-keys", {}),
        ("secrets", {"name": "a", "plaintext": "b"}),
    ]:
        assert "role admin" in member.ok("POST", f"/api/{path}", 403, json=body)["error"]
    admin.ok("POST", "/api/profiles", 201, json=with_secret)
    admin.ok("POST", "/api/api-keys", 403, json={"role": "owner"})
    admin.ok("DELETE", f"/api/api-keys/{team.new_key('owner')['id']}", 403)
    assert "admin key" in admin.ok("GET", "/api/tenants", 403)["error"]


def test_only_the_admin_key_picks_a_tenant(fleet, team, tenant):
    token = team.new_key("owner")["token"]

    fleet.client(token, tenant).read("/api/whoami")
    assert "only the admin key" in fleet.client(token, "default").ok("GET", "/api/whoami", 403)["error"]
    fleet.client(tenant="Not A Namespace").ok("GET", "/api/whoami", 400)


def test_another_tenant_cannot_continue_a_session_even_with_a_profile_of_the_same_name(fleet, team):
    run = team.run(team.profile(name="same", workerMode="static"), "private")
    other = fleet.client(tenant=unique("other"))
    other.profile(name="same", workerMode="static")

    other.ok("POST", "/api/runs", 404, json={"profile": "same", "prompt": "hi", "sessionId": run.session})
    assert other.read("/api/runs", rootId=run.id) == other.read("/api/runs") == other.read("/api/sessions") == []


def test_components_accept_only_the_component_token_and_never_on_the_public_port(fleet):
    runner = fleet.runners[0]
    worker_port = f"http://127.0.0.1:{runner.env['ORCA_WORKER_PORT']}"

    fleet.http(runner.url, ADMIN_KEY).ok("GET", "/runner/info", 401)
    fleet.http(worker_port).ok("GET", "/runner/info", 404)
    fleet.http(fleet.workers[0].url).ok("POST", "/run", 401, json={})
    fleet.http(fleet.internal_url, ADMIN_KEY).ok("PUT", "/internal/desired-state", 401, json={"version": 1})
    fleet.client(COMPONENT_TOKEN).ok("GET", "/api/whoami", 401)
    for method, path in [("PUT", "/internal/desired-state"), ("POST", "/internal/runs"), ("GET", "/metrics")]:
        assert fleet.client(COMPONENT_TOKEN).request(method, path).status_code in (404, 405)


def test_a_tenant_brings_its_own_key_and_a_change_takes_effect_in_mid_session(fleet, model, team, mode):
    first, second, marker = unique("sk-first"), unique("sk-second"), unique("marker")
    team.ok("POST", "/api/secrets", 201, json={"name": "openai", "plaintext": first})
    agent = team.profile(workerMode=mode, apiKey="secret://openai", systemPrompt=marker)

    run = team.run(agent, "one")
    team.ok("PUT", "/api/secrets/openai", json={"plaintext": second + "\n"})
    team.run(agent, "two", run.session)
    team.ok("DELETE", "/api/secrets/openai")

    assert [request.headers["authorization"] for request in model.mentioning(marker)] == [
        f"Bearer {first}",
        f"Bearer {second}",
    ]
    assert "no secret 'openai'" in team.run(agent, "three", run.session).error
    assert [entry["action"] for entry in team.read("/api/audit")] == [
        "secret.delete",
        "secret.update",
        "profile.create",
        "secret.create",
    ]


def test_the_platforms_key_never_goes_to_a_profiles_own_url(model, team):
    marker = unique("marker")

    assert team.run(team.profile(workerMode="static", baseUrl=f"{model.url}/own/v1", systemPrompt=marker), "hi").answer

    (request,) = model.mentioning(marker)
    assert request.path == "/own/v1/chat/completions"
    assert KEY not in str(request.headers)


def test_a_profiles_own_url_must_be_public_or_allowed(model, team):
    marker, unlisted = unique("marker"), model.url.replace("127.0.0.1", "localhost")

    run = team.run(team.profile(workerMode="static", baseUrl=unlisted, systemPrompt=marker), "hi")

    assert "allowedHosts" in run.error
    assert model.mentioning(marker) == []


def test_an_admin_ends_all_of_a_profiles_sessions(team):
    agent, other = team.profile(workerMode="static"), team.profile(workerMode="static")
    runs = [
        team.run(agent, "idle"),
        team.submit(agent, script(say("...", gate=unique("never")))),
        team.run(other, "spared"),
    ]

    assert team.ok("DELETE", f"/api/profiles/{agent}/sessions") == {"ended": 2}

    assert [team.session(run)["status"] for run in runs] == ["shutdown", "shutdown", "idle"]
    assert team.status(runs[1]) == "cancelled"


def test_a_purge_leaves_nothing_of_the_tenant_and_spares_the_others(fleet, team, tenant):
    marker, key = unique("marker"), team.new_key()
    agent = team.profile(systemPrompt=marker, tools=["*"])
    team.ok("POST", "/api/secrets", 201, json={"name": marker, "plaintext": "x"})
    team.ok("PUT", f"/api/storage/objects/{marker}", content=marker)
    done = team.run(agent, script(call("write_file", path="f", content=marker), call("memory_save", content=marker)))
    worker = fleet.worker_of(done)
    team.submit(agent, script(say(marker, gate=unique("never"))))
    spared = fleet.api.run(fleet.api.profile(workerMode="static"), "spared")

    fleet.api.ok("DELETE", f"/api/tenants/{tenant}", 204)

    assert marker.encode() not in everything_in(fleet.database_url)
    eventually(lambda: not worker.is_running())
    fleet.client(key["token"]).ok("GET", "/api/whoami", 401)
    assert team.read("/api/usage") == team.read("/api/sessions") == []
    assert [entry["action"] for entry in team.read("/api/audit")] == ["tenant.purge"]
    assert fleet.api.status(spared) == "ok"
