import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.doors.chat import Chat
from tests.support.databases import everything_in
from tests.support.fleet import Fleet

SPEC = {"model": "openai:mock", "workerMode": "static"}
_versions = itertools.count(100, 100)


@pytest.fixture
def declare(fleet, tenant):
    """Sends what the operator would. With no argument, the last version again."""
    operator, state = fleet.http(fleet.internal_url), {}

    def declare(**published):
        if published:
            specs = {name: SPEC | ({} if one is None else {"publish": one}) for name, one in published.items()}
            state["version"] = next(_versions)
            state["profiles"] = [{"tenant": tenant, "name": name, "spec": spec} for name, spec in specs.items()]
        declare.verdicts = operator.ok("PUT", "/internal/desired-state", json=state)["profiles"]
        return {verdict["name"]: verdict["reason"] for verdict in declare.verdicts}

    return declare


def slugs(api):
    return {one["profileName"]: one["slug"] for one in api.read("/api/published")["publishedAgents"]}


def test_a_profile_is_published_changed_and_unpublished(fleet, api, tenant):
    name = api.profile(name="Help_Desk.v2", **SPEC)
    path, there = f"/api/profiles/{name}/published", fleet.client(tenant=tenant, conductor=1)

    published = api.ok("POST", f"/api/profiles/{name}/publish", 201)

    expected = {"tenantId": tenant, "profileName": name, "slug": "help-desk-v2", "enabled": True, "authMode": "api_key"}
    assert published.items() >= (expected | {"syncMaxDurationSeconds": 60, "allowedOrigins": []}).items()
    assert there.read("/api/published") == {"total": 1, "publishedAgents": [published]}
    assert "already published" in api.ok("POST", f"/api/profiles/{name}/publish", 409)["error"]
    api.ok("PATCH", path, json={"slug": "desk", "conversationTtlDays": 3, "rateLimitRpm": 5, "authMode": "api_key"})
    changed = there.ok("PATCH", path, json={"conversationTtlDays": None})
    assert (changed["id"], changed["slug"], changed["rateLimitRpm"]) == (published["id"], "desk", 5)
    assert "conversationTtlDays" not in changed
    assert "rateLimitRPM: unknown field" in api.ok("PATCH", path, 400, json={"rateLimitRPM": 1})["error"]
    chat = Chat.of(fleet, api, name)
    api.ok("DELETE", path, 204)
    there.ok("GET", path, 404)
    api.ok("POST", f"/api/profiles/{name}/publish", 201, json={"slug": "desk"})
    chat.say("an old key opens nothing", status=401)
    assert [entry["action"] for entry in api.read("/api/audit")][::-1] == [
        "profile.create",
        *("publication.create", "publication.update", "publication.update"),
        *("chat_key.create", "publication.delete", "publication.create"),
    ]


def test_a_tenant_exists_from_its_first_profile(fleet, tenant, agent):
    assert tenant in [one["id"] for one in fleet.api.read("/api/tenants", limit=200)]


def test_of_profiles_that_ask_for_one_slug_at_once_one_gets_it(fleet, api, tenant):
    names, clients = [api.profile() for _ in range(6)], [api, fleet.client(tenant=tenant, conductor=1)] * 3

    with ThreadPoolExecutor(6) as pool:
        answers = list(
            pool.map(lambda one, name: one.post(f"/api/profiles/{name}/publish", json={"slug": "s"}), clients, names)
        )

    assert sorted(answer.status_code for answer in answers) == [201] + [409] * 5
    (winner,) = slugs(api)
    assert all(f"is taken by profile '{winner}'" in answer.text for answer in answers if answer.is_error)


def test_a_chat_key_is_shown_once_and_dies_when_revoked(fleet, api, agent):
    published = api.ok("POST", f"/api/profiles/{agent}/publish", 201)
    path = f"/api/profiles/{agent}/keys"
    key = api.ok("POST", path, 201, json={"label": "site", "expiresAt": "2200-01-01T00:00:00Z"})
    chat = Chat(fleet, published, key.pop("token"))

    assert api.read(path) == {"total": 1, "keys": [key]}
    assert (key["publishedId"], key["label"]) == (published["id"], "site")
    assert chat.token.encode() not in everything_in(fleet.database_url)
    fleet.client(chat.token).ok("GET", "/api/profiles", 401)
    chat.say("hello")
    api.ok("DELETE", f"{path}/{key['id']}", 204)
    for _conductor in range(2):
        chat.say("hello", status=401)
    assert api.read("/api/audit")[0].items() >= {"action": "chat_key.revoke", "target": f"{agent}/{key['id']}"}.items()
    assert "in the future" in api.ok("POST", path, 400, json={"expiresAt": "2001-01-01T00:00:00Z"})["error"]


def test_the_publish_field_of_a_profile_governs_its_publication(fleet, api):
    name = api.profile(**SPEC, publish={"slug": "one"})
    chat, path = Chat.of(fleet, api, name), f"/api/profiles/{name}"

    assert "its own `publish` field" in api.ok("PATCH", f"{path}/published", 409, json={"enabled": False})["error"]
    api.ok("DELETE", f"{path}/published", 409)
    api.ok("POST", "/api/profiles", 409, json={"name": "rival", "publish": {"slug": "one"}})
    api.ok("GET", "/api/profiles/rival", 404)
    api.ok("PUT", path, json=SPEC | {"publish": {"slug": "one", "enabled": False}})
    chat.say("hello", status=404)
    api.ok("PUT", path, json=SPEC | {"publish": {"slug": "one"}})
    chat.say("the key was kept")
    api.ok("PUT", path, json=SPEC)
    assert slugs(api) == {}


def test_an_edit_of_the_profile_spares_a_publication_made_over_rest_and_a_deletion_does_not(fleet, api, agent):
    chat = Chat.publishing(fleet, api, agent)

    api.ok("PUT", f"/api/profiles/{agent}", json=SPEC)
    chat.say("hello")
    api.ok("DELETE", f"/api/profiles/{agent}", 204)
    api.profile(name=agent, publish={})

    chat.say("hello", status=401)


def test_only_an_admin_decides_what_is_public(fleet, api, agent, key):
    member, public = fleet.client(key), api.profile(publish={})

    member.ok("POST", f"/api/profiles/{agent}/publish", 403)
    member.ok("PUT", f"/api/profiles/{agent}", 403, json={"publish": {}})
    member.ok("POST", "/api/profiles", 403, json={"name": "new", "publish": {}})
    member.ok("POST", f"/api/profiles/{public}/keys", 403)
    member.ok("PUT", f"/api/profiles/{public}", 403, json={})
    member.ok("DELETE", f"/api/profiles/{public}", 403)
    member.ok("PUT", f"/api/profiles/{public}", json=member.read(f"/api/profiles/{public}") | {"systemPrompt": "New."})


def test_a_resource_is_published_until_it_says_otherwise(fleet, api, declare):
    assert declare(desk={}, plain=None) == {"desk": "Ready", "plain": "Ready"}
    chat = Chat.of(fleet, api, "desk")
    api.ok("POST", "/api/profiles/plain/publish", 201)
    entries = api.read("/api/audit")

    declare(desk={}, plain=None)
    assert api.read("/api/audit") == entries
    assert chat.say("hello")["message"]
    declare(desk=None, plain=None)
    assert slugs(api) == {"plain": "plain"}
    declare(desk=None)
    assert slugs(api) == {}


def test_a_resources_taken_slug_shows_in_its_verdict_until_it_is_free(api, agent, declare):
    api.ok("POST", f"/api/profiles/{agent}/publish", 201, json={"slug": "help"})

    assert declare(desk={"slug": "help"}) == {"desk": "SlugTaken"}

    assert f"'help' is taken by profile '{agent}'" in declare.verdicts[0]["message"]
    assert slugs(api) == {agent: "help"}
    assert api.run("desk", "it runs all the same").answer
    api.ok("DELETE", f"/api/profiles/{agent}/published", 204)
    assert declare() == {"desk": "Ready"}
    assert slugs(api) == {"desk": "help"}


def test_two_resources_can_trade_slugs_and_keep_their_keys(fleet, api, declare):
    declare(a={"slug": "one"}, b={"slug": "two"})
    token = Chat.of(fleet, api, "a").token

    assert declare(a={"slug": "two"}, b={"slug": "one"}) == {"a": "Ready", "b": "Ready"}

    assert slugs(api) == {"a": "two", "b": "one"}
    Chat(fleet, api.read("/api/profiles/a/published"), token).say("hello")


def test_a_purged_tenant_publishes_nothing(fleet, api, tenant, agent):
    chat = Chat.publishing(fleet, api, agent)
    conversation = chat.say("hello")["conversation_id"]

    fleet.api.ok("DELETE", f"/api/tenants/{tenant}", 204)

    chat.say("hello", status=401)
    assert conversation.encode() not in everything_in(fleet.database_url)


def test_the_profiles_that_a_conductor_starts_with_are_published(model, tmp_path):
    file = tmp_path / "profiles.json"
    declared = [{"tenant": "default", "name": name, "spec": {"publish": {"slug": "help"}}} for name in ("a", "b")]
    file.write_text(json.dumps(declared[:1]))

    with Fleet(tmp_path, model, runners=0, env={"ORCA_PROFILES_FILE": str(file)}) as fleet:
        assert slugs(fleet.api) == {"a": "help"}
        file.write_text(json.dumps(declared))
        fleet.conductors[0].stop()
        assert fleet.conductors[0].start().wait() != 0
        assert "profile 'b' cannot be published: the slug 'help' is taken by profile 'a'" in fleet.logs()
