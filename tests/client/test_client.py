import asyncio
import inspect
import json
import os
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from aiohttp import web

from orca_client import (
    AsyncClient,
    Client,
    Conflict,
    Invalid,
    NotFound,
    OrcaError,
    Overloaded,
    RunFailed,
    Unauthorized,
    Unreachable,
)
from orca_core.profiles import Profile
from tests.client.relay import relaying
from tests.support.api import unique
from tests.support.fleet import ADMIN_KEY
from tests.support.model import call, fail, say, script, seen
from tests.support.ports import free_port
from tests.support.server import serving

EXAMPLES = Path(__file__).parents[2] / "examples/clients"


class Awaited:
    """An AsyncClient behind the blocking one's signatures, so that each test runs on both."""

    def __init__(self, *args, **options):
        self._loop, self._client = asyncio.Runner(), AsyncClient(*args, **options)

    def __getattr__(self, name):
        def method(*args, **options):
            result = getattr(self._client, name)(*args, **options)
            return self._each(result) if inspect.isasyncgen(result) else self._loop.run(result)

        return method

    def _each(self, events):
        async def following():
            return await anext(events, None)

        while event := self._loop.run(following()):
            yield event

    def close(self):
        with self._loop:
            self._loop.run(self._client.close())


@pytest.fixture(params=[Client, Awaited], ids=["blocking", "async"])
def connect(request):
    with ExitStack() as opened:

        def connect(url=None, key=ADMIN_KEY, **options):
            client = request.param(url, key, **options)
            opened.callback(client.close)
            return client

        yield connect


@pytest.fixture
def orca(connect, fleet):
    return connect(fleet.conductors[0].url)


@pytest.fixture
def agent(fleet):
    return fleet.api.profile(workerMode="static")


@pytest.fixture
def relay(fleet):
    with relaying(fleet.conductors[0].port) as relay:
        yield relay


def test_both_clients_have_the_same_methods():
    blocking, awaiting = ({name for name in vars(kind) if name[0] != "_"} for kind in (Client, AsyncClient))
    assert blocking == awaiting


def test_a_session_remembers_and_its_objects_are_typed(orca):
    profile = Profile(name=unique("typed"), model="openai:mock", worker_mode="static")
    assert (orca.put_profile(profile), orca.put_profile(profile)) == (True, False)
    first = orca.run(profile.name, "one")
    assert seen(orca.run(profile.name, "two", session=first.session_id).text)["prompts"] == ["one", "two"]
    assert orca.get_profile(profile.name) == profile
    assert profile in orca.list_profiles()
    assert [run.sub_task.prompt for run in orca.list_runs(profile=profile.name, status="ok")] == ["two", "one"]
    assert orca.get_run(first.run_id).events == list(orca.events(first.run_id)) == list(orca.stream(first.run_id))
    assert [session.run_count for session in orca.list_sessions(profile=profile.name)] == [2]
    assert [runner.state for runner in orca.topology()] == ["live"]
    orca.end_session(first.session_id)
    assert orca.get_session(first.session_id).status == "shutdown"
    orca.delete_profile(profile.name)
    with pytest.raises(NotFound, match=profile.name):
        orca.get_profile(profile.name)


def test_text_with_unicode_line_separators_arrives_whole(orca, agent):
    text = "a\u2028b\u0085c\rd\x0be"
    assert orca.run(agent, script(say(text))).text == text


def test_a_run_with_no_answer_raises_with_its_outcome(orca, agent):
    with pytest.raises(RunFailed, match="no such model") as failure:
        orca.run(agent, script(fail(400, "no such model")))
    assert failure.value.outcome == orca.get_run(failure.value.run_id).status == "error"


def test_a_waiting_run_can_be_decided_on_and_cancelled(orca, fleet):
    agent = fleet.api.profile(workerMode="static", approvals=["time_now"])
    run = orca.submit(agent, script(call("time_now"), say("waiting", gate="never")))
    for event in orca.stream(run.id):
        if "approval" in event:
            orca.decide(run.id, event["approval"]["id"], approve=True)
            with pytest.raises(Conflict):
                orca.decide(run.id, event["approval"]["id"], approve=False)
        elif event["type"] == "assistant":
            assert orca.cancel(run.id)
    assert event["status"] == "cancelled"
    assert not orca.cancel(run.id)


def test_a_stream_cut_at_any_byte_gives_every_event_once(connect, relay, fleet, agent):
    run = fleet.api.run(agent, script(*[say("é😀 ") | call("time_now")] * 6))
    chance = random.Random(7)
    relay.cuts.extend(chance.randrange(100, 1300) for _ in range(8))
    assert list(connect(relay.url).stream(run.id)) == run.events
    assert relay.connections > 3


def test_a_cursor_gives_the_rest_and_nothing_after_the_end(orca, fleet, agent):
    run = fleet.api.run(agent, script(call("time_now")))
    for cursor in range(len(run.events) + 1):
        assert list(orca.stream(run.id, after=cursor)) == run.events[cursor:]
    with pytest.raises(Invalid, match="cursor"):
        list(orca.stream(run.id, after=1000))


def test_a_submission_whose_answer_is_lost_starts_one_run(connect, relay, fleet, agent):
    relay.cuts.extend([0, 0, 0, 40])
    run = connect(relay.url).submit(agent, "once")
    assert relay.connections == 5
    assert [one["id"] for one in fleet.api.read("/api/runs", profile=agent)] == [run.id]


def test_a_callers_own_idempotency_key_finds_the_earlier_run(orca, agent):
    key = unique("commande n°1")
    assert orca.submit(agent, "once", idempotency_key=key) == orca.submit(agent, "once", idempotency_key=key)


def test_a_post_with_no_idempotency_key_is_never_repeated(connect, relay, fleet):
    tenant = unique("tenant")
    relay.cuts.append(0)
    with pytest.raises(Unreachable):
        connect(relay.url, tenant=tenant).request("POST", "/api/api-keys")
    assert len(fleet.client(tenant=tenant).read("/api/api-keys")["keys"]) == 1


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_stream_outlives_its_conductor(fleet, agent, model, stop):
    gate = unique("gate")
    with Client(fleet.conductors[0].url, ADMIN_KEY, retry_seconds=150) as orca, ThreadPoolExecutor(1) as background:
        run = orca.submit(agent, script(say("before ", gate=gate) | call("time_now"), say("after")))
        stream = orca.stream(run.id)
        events = [next(stream)]
        fleet.conductors[0].stop(stop)
        rest = background.submit(list, stream)
        model.open(gate)
        fleet.conductors[0].start().wait_ready()
        events += rest.result(120)
        assert events == list(orca.events(run.id))
        assert events[-1]["type"] == "result"
    fleet.wait_live()


def test_a_stream_that_never_advances_is_given_up(connect, relay, fleet, agent):
    run = fleet.api.run(agent, "hello")
    relay.cuts.extend([30] * 100)
    with pytest.raises(Unreachable, match="does not answer"):
        list(connect(relay.url, retry_seconds=0.5).stream(run.id))
    assert relay.cuts


def test_a_list_is_read_over_all_its_pages(fleet):
    with Client(fleet.conductors[0].url, ADMIN_KEY, tenant=unique("tenant")) as orca:
        for number in range(205):
            orca.put("secrets", f"s{number:03}", {"plaintext": "x"})
        assert [one["name"] for one in orca.listing("/api/secrets").items] == [f"s{n:03}" for n in range(205)]
        some = orca.listing("/api/secrets", limit=201)
        assert (len(some.items), some.total) == (201, 205)


def test_the_blocking_client_works_inside_a_running_event_loop(fleet, agent):
    async def notebook():
        with Client(fleet.conductors[0].url, ADMIN_KEY) as orca:
            return orca.run(agent, script(say("hello"))).text

    assert asyncio.run(notebook()) == "hello"


@pytest.mark.parametrize("name", ["", "..", "demo/sessions"])
def test_a_name_cannot_lead_to_another_route(orca, name):
    with pytest.raises(Invalid, match="not a name"):
        orca.delete_profile(name)


def test_a_wrong_key_or_url_is_named(connect, fleet):
    with pytest.raises(Unauthorized, match="not known"):
        connect(fleet.conductors[0].url, "ao_test_wrong").topology()
    with pytest.raises(Unreachable, match="ORCA_API_URL"):
        connect(f"http://127.0.0.1:{free_port()}", retry_seconds=10**6).topology()
    with pytest.raises(Invalid, match="http://"):
        connect("orca.example")
    with serving(web.Application()) as url, pytest.raises(OrcaError, match="not as Orca Fleet does"):
        connect(url).topology()


def test_overload_is_asked_about_twice_more_with_one_idempotency_key(connect):
    keys = []

    async def refuse(request):
        keys.append(request.headers["Idempotency-Key"])
        return web.json_response({"error": "too many runs"}, status=429, headers={"Retry-After": "0"})

    app = web.Application()
    app.router.add_post("/api/runs", refuse)
    with serving(app) as url, pytest.raises(Overloaded, match="too many runs"):
        connect(url).submit("any", "hello")
    assert keys == keys[:1] * 3


def test_the_local_stacks_key_goes_to_no_other_url(connect, fleet, tmp_path):
    (tmp_path / "orca-fleet").mkdir()
    (tmp_path / "orca-fleet/context.json").write_text(json.dumps({"url": fleet.conductors[0].url, "key": ADMIN_KEY}))
    assert connect(key=None).request("GET", "/api/whoami")["role"] == "owner"
    with pytest.raises(Invalid, match="set ORCA_API_KEY"):
        connect(f"http://127.0.0.1:{free_port()}", key=None)


@pytest.mark.parametrize(
    ("example", "printed", "times"),
    [("python_client.py", "This is your message number 2", 1), ("python_client_async.py", "time_now returned", 3)],
)
def test_the_documented_examples_run(fleet, example, printed, times):
    env = os.environ | {"ORCA_API_URL": fleet.conductors[0].url, "ORCA_API_KEY": ADMIN_KEY}
    done = subprocess.run([sys.executable, "-Werror", EXAMPLES / example], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr, done.stdout.count(printed)) == (0, "", times)
    code = (EXAMPLES / example).read_text().partition('"""\n\n')[2]
    assert code in (EXAMPLES.parents[1] / "docs/python-client.md").read_text()
