import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from orca_core.store.database import open_database
from tests.doors.chat import Chat
from tests.support.api import unique
from tests.support.databases import everything_in
from tests.support.model import call, fail, say, script, seen
from tests.support.waiting import eventually

SITE = "https://shop.example"
DAY = 86400


@pytest.fixture
def chat(fleet, api, agent):
    return Chat.publishing(fleet, api, agent)


def backdate(fleet, table, column, seconds, **row):
    """Time passes, for one row."""
    ((name, value),) = row.items()
    statement = sa.text(f"UPDATE {table} SET {column} = {column} - {seconds} WHERE {name} = :value")

    async def write():
        async with open_database(fleet.database_url) as store:
            assert await store.write(lambda connection: connection.execute(statement, {"value": value}).rowcount) == 1

    asyncio.run(write())


def test_a_conversation_keeps_one_session_across_conductors(api, chat):
    first = chat.say("one", "", unknown="ignored", metadata={"end_user_id": "ann", "plan": "gold"})
    second = chat.say("two", first["conversation_id"])

    assert first.keys() == {"conversation_id", "message", "public_run_id"}
    assert (first["conversation_id"][:5], first["public_run_id"][:5]) == ("conv_", "prun_")
    assert second["conversation_id"] == first["conversation_id"]
    assert seen(second["message"])["prompts"] == ["one", "two"]
    assert seen(chat.say("three")["message"])["prompts"] == ["three"]
    assert sorted(session["runCount"] for session in api.read("/api/sessions")) == [1, 2]
    assert api.read("/api/runs")[-1]["subTask"].items() >= {"id": first["public_run_id"], "title": "ann: one"}.items()
    chat.say("not mine", first["conversation_id"], 404, metadata={"end_user_id": "bob"})


def test_a_run_can_be_polled_at_once_on_another_conductor_but_only_through_its_own_agent(
    fleet, api, model, agent, chat
):
    gate, other = unique("gate"), fleet.client(tenant=unique("other"))
    outsiders = [Chat.publishing(fleet, api, api.profile()), Chat.publishing(fleet, other, other.profile(name=agent))]

    with chat.stream("POST", "/stream", json={"message": script(say("hi", gate=gate))}) as (headers, _):
        run, conversation = headers["x-public-run-id"], headers["x-conversation-id"]
        assert chat.ok("GET", f"/runs/{run}", 202).items() >= {"status": "running", "public_run_id": run}.items()

    assert chat.say("too soon", conversation, 409)["error"] == "conflict"
    for outsider in outsiders:
        for path in (f"/runs/{run}", f"/runs/{run}/stream", f"/conversations/{conversation}"):
            assert outsider.ok("GET", path, 404)["error"] == "not_found"
        outsider.say("mine now", conversation, 404)
    chat.ok("GET", f"/runs/{api.read('/api/runs')[0]['id']}", 404)
    model.open(gate)
    eventually(lambda: chat.request("GET", f"/runs/{run}").status_code == 200)
    assert chat.ok("GET", f"/runs/{run}") == {"conversation_id": conversation, "public_run_id": run, "message": "hi"}


def test_a_key_opens_one_agent(fleet, api, key, tenant, agent, chat):
    published, other = api.read(f"/api/profiles/{agent}/published"), fleet.client(tenant=unique("other"))
    sibling, foreign = Chat.publishing(fleet, api, api.profile()), Chat.publishing(fleet, other, other.profile())

    for token, status, code in [
        ("nonsense", 401, "unauthorized"),
        (key, 401, "unauthorized"),
        (api.key, 401, "unauthorized"),
        (sibling.token, 403, "forbidden"),
        (foreign.token, 404, "not_found"),
    ]:
        assert Chat(fleet, published, token).say("hello", status=status)["error"] == code
    expiring = api.ok("POST", f"/api/profiles/{agent}/keys", 201, json={"expiresAt": "2200-01-01T00:00:00Z"})
    backdate(fleet, "chat_keys", "expires_at", 200 * 365 * DAY, id=expiring["id"])
    Chat(fleet, published, expiring["token"]).say("hello", status=401)
    assert api.read("/api/runs") == []


def test_a_stream_resumed_after_any_frame_gives_the_rest(fleet, api, agent):
    chat = Chat.publishing(fleet, api, agent, exposeToolEvents=True)
    prompt = script(say("a") | call("time_now"), call("read_file", path="hidden-input"), say("b", times=3, pace=0.06))

    whole = chat.all_frames("POST", "/stream", json={"message": prompt})

    done = whole[-1]
    assert (done.name, done.data["message"]) == ("done", "a\n\nbbb")
    assert "".join(one.data["text"] for one in whole if one.name == "delta") == done.data["message"]
    tools = [one.data for one in whole if one.name == "tool"]
    assert [(one["name"], one["status"]) for one in tools] == [
        *(("time_now", "running"), ("time_now", "ok")),
        *(("read_file", "running"), ("read_file", "error")),
    ]
    assert all(one.keys() == {"id", "name", "status"} for one in tools)
    assert tools[0]["id"] == tools[1]["id"] != tools[2]["id"]
    path = f"/runs/{done.data['public_run_id']}/stream"
    assert chat.all_frames("GET", path) == whole
    for index, frame in enumerate(whole):
        assert chat.all_frames("GET", path, headers={"Last-Event-ID": frame.id}) == whole[index + 1 :]
    assert chat.ok("GET", path, 400, headers={"Last-Event-ID": str(2**70)})["error"] == "invalid_request"


def test_tools_are_hidden_by_default(chat):
    whole = chat.all_frames("POST", "/stream", json={"message": script(call("time_now"), say("noon"))})

    assert [one.name for one in whole] == ["delta", "done"]


def test_a_slow_answer_gets_504_and_can_be_fetched_later(fleet, api, model, agent):
    chat, gate = Chat.publishing(fleet, api, agent, syncMaxDurationSeconds=1), unique("gate")

    late = chat.say(script(say("slow", gate=gate)), status=504)

    assert late["error"] == "sync_timeout"
    model.open(gate)
    done = chat.all_frames("GET", f"/runs/{late['public_run_id']}/stream")[-1]
    assert (done.data["message"], done.data["conversation_id"]) == ("slow", late["conversation_id"])


def test_a_failure_tells_the_public_nothing_of_its_cause(fleet, api, chat):
    prompt, bland = script(fail(400, "private detail")), {"error": "upstream", "message": "the agent could not answer"}

    failed = chat.say(prompt, status=502)

    assert failed.items() >= bland.items()
    assert chat.ok("GET", f"/runs/{failed['public_run_id']}", 502) == failed
    (frame,) = chat.all_frames("POST", "/stream", json={"message": prompt})
    assert (frame.name, frame.data["code"], frame.data["message"]) == ("error", *bland.values())
    assert chat.say("it goes on", failed["conversation_id"])["message"]
    assert Chat.publishing(fleet, api, api.profile(tools=["bsah"])).say("hello", status=502) == bland


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "required"),
        (b"{", "malformed JSON"),
        (b'{"message": ""}', "message: String should have at least"),
        (b'{"message": "%s"}' % (b"x" * 250_001), "at most 250000"),
    ],
    ids=["none", "malformed", "empty", "long"],
)
def test_a_bad_request_is_told_its_cause(chat, body, cause):
    refusal = chat.ok("POST", "", 400, content=body)

    assert refusal["error"] == "invalid_request"
    assert cause in refusal["message"]


def test_history_pages_backwards_and_leaves_out_what_staff_asked(api, agent, chat):
    conversation = chat.say(script(say("A"), note="a"))["conversation_id"]
    api.run(agent, "a private aside", api.read("/api/sessions")[0]["id"])
    chat.say(script(fail(400), note="b"), conversation, 502)
    chat.say(script(say("C"), note="c"), conversation)

    def page(**params):
        return chat.ok("GET", f"/conversations/{conversation}", params=params)["messages"]

    whole = page()
    assert [one["content"][0] for one in whole] == list("aAbcC")
    assert [one["role"] for one in whole] == ["user", "assistant", "user", "user", "assistant"]
    for limit in (1, 2, 3):
        paged = page(limit=limit)
        while older := page(limit=limit, before=paged[0]["at"]):
            assert len(older) <= limit
            paged = older + paged
        assert paged == whole


def test_a_browser_may_call_only_from_an_allowed_origin(fleet, api, agent):
    chat = Chat.publishing(fleet, api, agent, allowedOrigins=[SITE])
    page = Chat(fleet, api.read(f"/api/profiles/{agent}/published"), "no-key")
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization, content-type"}

    for path in ("", "/stream", "/runs/prun_1/stream"):
        allowed = page.request("OPTIONS", path, headers=asking | {"Origin": SITE})
        assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (204, SITE)
        assert allowed.headers["access-control-allow-headers"] == "authorization, content-type"
    for caller, body, status in [(chat, {"message": "hi"}, 200), (chat, {}, 400), (page, {"message": "hi"}, 401)]:
        answer = caller.request("POST", "/stream", json=body, headers={"Origin": SITE})
        assert (answer.status_code, answer.headers["access-control-allow-origin"]) == (status, SITE)
        assert "X-Public-Run-Id" in answer.headers["access-control-expose-headers"]
    for method in ("OPTIONS", "POST"):
        refused = chat.request(method, json={"message": "hi"}, headers={"Origin": f"{SITE}.test"})
        assert refused.status_code == 403
        assert "access-control-allow-origin" not in refused.headers
    assert len(api.read("/api/runs")) == 1
    api.ok("PATCH", f"/api/profiles/{agent}/published", json={"allowedOrigins": ["*"]})
    assert page.request("OPTIONS", headers={"Origin": "https://any.example"}).status_code == 204


def test_the_rate_limit_holds_across_conductors(fleet, api, tenant, agent):
    chat = Chat.publishing(fleet, api, agent, rateLimitRpm=5)

    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda _: chat.request("POST", json={"message": "hi"}), range(12)))

    assert sorted(answer.status_code for answer in answers) == [200] * 5 + [429] * 7
    refused = next(answer for answer in answers if answer.is_error)
    assert refused.json()["error"] == "rate_limited"
    assert 1 <= int(refused.headers["retry-after"]) <= 60
    chat.ok("GET", f"/runs/{next(answer for answer in answers if answer.is_success).json()['public_run_id']}")
    backdate(fleet, "publications", "window_start", 60, tenant=tenant)
    chat.say("a minute later")


def test_a_tenants_limit_binds_the_public_without_being_named(fleet, tenant, chat):
    fleet.api.ok("PUT", f"/api/tenants/{tenant}/limits", json={"maxConcurrentRuns": 0})

    refused = eventually(lambda: (answer := chat.request("POST", json={"message": "hi"})).is_error and answer)

    assert (refused.status_code, refused.json()["message"]) == (429, "the agent is busy: try again later")


def test_one_conversation_cannot_read_anothers_memories_or_files(fleet, api):
    name = api.profile(workerMode="static", tools=["@memory", "@fs"])
    chat, path = Chat.publishing(fleet, api, name), f"/agents/{name}/note.txt"
    keep = script(call("memory_save", content="my pin is 4711"), call("write_file", path=path, content="pin 4711"))
    look = script(call("memory_search", query="pin"), call("read_file", path=path))
    mine = chat.say(keep)["conversation_id"]

    assert all("4711" in result for result in seen(chat.say(look, mine)["message"])["results"][-2:])
    assert "4711" not in chat.say(look)["message"]
    assert "4711" not in api.run(name, look).answer


def test_a_conversation_that_expires_or_loses_its_agent_is_cleaned_up(fleet, api):
    names = [api.profile(workerMode="static", tools=["@memory"]) for _ in range(2)]
    chat, withdrawn = (Chat.publishing(fleet, api, name, conversationTtlDays=2) for name in names)
    old, recent = (chat.say(script(call("memory_save", content="likes tea"))) for _ in range(2))
    orphan = withdrawn.say("hello")

    backdate(fleet, "conversations", "last_used_at", 3 * DAY, id=old["conversation_id"])
    backdate(fleet, "conversations", "last_used_at", DAY, id=recent["conversation_id"])
    api.ok("DELETE", f"/api/profiles/{names[1]}/published", 204)

    assert "has ended" in chat.say("hello", old["conversation_id"], 404)["message"]
    chat.ok("GET", f"/runs/{old['public_run_id']}", 404)
    eventually(lambda: sorted(one["status"] for one in api.read("/api/sessions")) == ["idle", "shutdown", "shutdown"])
    for ended in (old, orphan):
        # Only its session's row still names it.
        eventually(lambda ended=ended: everything_in(fleet.database_url).count(ended["conversation_id"].encode()) == 1)
    chat.say("still here", recent["conversation_id"])


def test_a_conversation_ends_with_its_session(api, agent, chat):
    conversation = chat.say("hello")["conversation_id"]

    api.ok("DELETE", f"/api/profiles/{agent}/sessions")

    assert chat.say("again", conversation, 404)["error"] == "not_found"
