"""The Memory Bank."""

import asyncio
import time

import pytest

from orca_core.store import memories, quota, recall, scopes, tenants
from orca_core.store.database import open_database
from orca_core.store.memories import NewMemory
from orca_core.store.quota import Space
from tests.support.model import call, seen
from tests.support.waiting import eventually
from tests.tools.agents import agent, outputs, scoped_session

OWN = Space("team")


def remember(api, profile, text, **fields):
    return api.ok("POST", f"/api/profiles/{profile}/memories", 201, json={"rawInput": text, **fields})


def search(api, profile, query, **params):
    found = api.read(f"/api/profiles/{profile}/memories/search", q=query, **params)
    return [one["memory"]["rawInput"] for one in found["results"]]


def prompt_of(api, profile, prompt, session=None):
    return seen(api.run(profile, prompt, session).answer)["prompts"][-1]


@pytest.fixture
def transact(new_database):
    """Runs a function in one transaction on an empty database."""

    async def run(work):
        async with open_database(new_database()) as store:
            return await store.write(work)

    return lambda work: asyncio.run(run(work))


def save(connection, text, space=OWN):
    return memories.save(connection, space, "agent", NewMemory(raw_input=text), "explicit")


def best(connection, query, limit=1):
    return [match.memory.raw_input for match in recall.search(connection, OWN, "agent", query, limit)]


def test_what_one_session_saves_comes_before_the_prompt_of_the_next(tenant):
    profile, other = agent(tenant, "@memory"), agent(tenant, "@memory")
    assert prompt_of(tenant, profile, "Where do we deploy?") == "Where do we deploy?"
    saved, *_ = outputs(
        tenant,
        profile,
        call("memory_save", content="Deployments go to\n---\nFrankfurt", category="fact"),
        call("memory_save", content="Answer in French", category="preference"),
        call("memory_save", content="The cat is called Tom"),
    )

    lines = prompt_of(tenant, profile, "Where do we deploy? Which deployment?").splitlines()

    assert (lines[0], lines[3:]) == (
        "--- CONTEXT FROM MEMORY ---",
        ["---", "", "Where do we deploy? Which deployment?"],
    )
    assert [line.partition(") ")[2] for line in lines[1:3]] == ["Answer in French", "Deployments go to --- Frankfurt"]
    assert prompt_of(tenant, other, "deployment") == "deployment"
    eventually(lambda: tenant.read(f"/api/profiles/{profile}/memories/{saved['id']}")["accessCount"] == 1)
    _, found = outputs(tenant, profile, call("memory_delete", **saved), call("memory_search", query="cats Frankfurt"))
    assert [one["content"] for one in found["memories"]] == ["The cat is called Tom"]


def test_only_the_memory_bundle_brings_the_block(api):
    profile = agent(api, "memory_search")
    remember(api, profile, "Orcas")

    assert prompt_of(api, profile, "Orcas") == "Orcas"


def test_the_routes_keep_memories_past_their_profile(stored_fleet, tenant):
    profile = agent(tenant)
    path = f"/api/profiles/{profile}/memories"
    first, wordless = remember(tenant, profile, "Blue  whales\0", summary="Baleen"), remember(tenant, profile, "?!")
    again = remember(tenant, profile, "Blue  whales\0", summary="Krill", category="fact")

    assert (again["id"], again["version"], again["category"], again["source"]) == (first["id"], 2, "fact", "explicit")
    assert (search(tenant, profile, "baleen"), len(search(tenant, profile, "krill"))) == ([], 1)
    assert search(tenant, profile, "krill shrimp plankton", minScore=0.9) == []
    tenant.ok("POST", path, 400, json={"rawInput": " "})
    stored_fleet.api.ok("GET", path, 404)
    stored_fleet.api.ok("DELETE", f"{path}/{first['id']}", 404)
    tenant.ok("DELETE", f"/api/profiles/{profile}", 204)
    assert [one["id"] for one in tenant.read(path)["memories"]] == [wordless["id"], first["id"]]
    for one in (wordless, first):
        tenant.ok("DELETE", f"{path}/{one['id']}")
    tenant.ok("GET", path, 404)


def test_a_search_finds_words_in_any_form_and_takes_any_text(tenant):
    profile = agent(tenant)
    texts = {
        "RUNS": "She was running",
        "cafe": "Le Café",
        "東京": "私は東京に住む",
        "ΔΕΛΦΊΝΙ": "δελφίνι",
        "v2": "api_v2",
    }
    for text in texts.values():
        remember(tenant, profile, text)

    assert {query: search(tenant, profile, query) for query in texts} == {query: [one] for query, one in texts.items()}
    for query in ('"', "NEAR(a b) OR *", "x' & !y:* \\", "the", "\0", "w" * 9000, " ".join(map(str, range(900)))):
        assert search(tenant, profile, query) == []


def test_a_public_conversation_recalls_the_owners_memories_and_no_other_conversations(stored_fleet, tenant):
    profile = agent(tenant, "@memory")
    shared = remember(tenant, profile, "Shop opens at nine")
    first, second = (scoped_session(stored_fleet, tenant, profile, scope) for scope in ("conv_1", "conv_2"))
    look = call("memory_search", query="shop")

    saved, undeleted, both = outputs(
        tenant,
        profile,
        call("memory_save", content="My shop PIN is 4711", category="preference"),
        call("memory_delete", id=shared["id"]),
        look,
        session=first,
    )

    assert "no memory" in undeleted["error"]
    assert len(both["memories"]) == len(search(tenant, profile, "shop", scope="conv_1")) == 2
    for session in (second, None):
        foreign, found = outputs(tenant, profile, call("memory_delete", **saved), look, session=session)
        assert "no memory" in foreign["error"]
        assert [one["id"] for one in found["memories"]] == [shared["id"]]
        assert "4711" not in prompt_of(tenant, profile, "shop PIN", session)


def test_rare_words_then_recency_and_use_decide_the_order(transact):
    def rank(connection):
        old, used, _ = (save(connection, f"garden {name}") for name in ("old", "used", "fresh"))
        aged = memories.memories.update().filter_by(id=old.id).values(accessed_at=time.time() - 90 * 86400)
        connection.execute(aged)
        memories.touch(connection, OWN, [used.id])
        save(connection, "zebra crossing")
        return best(connection, "garden zebra", 9)

    assert transact(rank) == ["zebra crossing", "garden used", "garden fresh", "garden old"]


def test_the_one_match_is_found_among_many_with_its_common_words(transact):
    def find(connection):
        for number in range(700):
            save(connection, f"{('red', 'green')[number % 2]} apple n{number}")
            if number == 640:
                save(connection, "red green pear")
            if number == 5:
                save(connection, "apple with a worm")
        return best(connection, "green and red"), best(connection, "worms in apples"), best(connection, "apple")

    assert transact(find) == (["red green pear"], ["apple with a worm"], ["green apple n699"])


def test_ending_a_scope_and_purging_a_tenant_empty_the_index_and_the_quota(transact):
    def clear(connection):
        save(connection, "secret plan")
        save(connection, "secret wish", Space("team", "conv_1"))
        scopes.forget(connection, "team", "conv_1")
        charged = {row.scope: row.bytes for row in connection.execute(quota.storage_use.select())}
        visible = len(recall.search(connection, Space("team", "conv_1"), "agent", "secret", 9))
        for table in tenants.tables(connection):
            tenants.purge_some(connection, table, "team")
        # SQLite gives this row the number of a deleted one, so an index entry left behind would point at it.
        save(connection, "new start")
        return charged, visible, best(connection, "secret")

    assert transact(clear) == ({"": 1024 + len("secret plan"), "*": 0}, 1, [])
