import json
import socket

import psutil
import pytest

from tests.support.api import TERMINAL, Run, sse_events, unique
from tests.support.model import call, say, script
from tests.support.waiting import eventually

TALK = script(say("one ", 3, pace=0.06) | call("time_now"), say("two ", 3, pace=0.06))


@pytest.fixture(scope="module")
def fleet(new_fleet):
    with new_fleet(conductors=2) as fleet:
        yield fleet


@pytest.fixture(params=["static", "sandbox"])
def agent(fleet, request):
    return fleet.api.profile(workerMode=request.param)


def test_a_run_ends_whichever_event_its_submitter_hangs_up_after(fleet, agent):
    api, session = fleet.api, None
    for count in range(len(api.run(agent, TALK).events)):
        task = {"profile": agent, "prompt": TALK, "sessionId": session}
        with api.stream("POST", "/api/runs", json=task, headers={"Accept": "text/event-stream"}) as response:
            run = Run(response.headers["X-Run-Id"], response.headers["X-Session-Id"])
            shown = [event for _, event in zip(range(count), sse_events(response), strict=False)]

        eventually(lambda run=run: api.status(run) == "ok")
        assert api.finish(run).events[:count] == shown
        session = run.session


def test_a_finished_run_gives_the_remainder_after_any_cursor_and_refuses_a_wrong_one(fleet, agent):
    run = fleet.api.run(agent, TALK)

    for cursor in (None, 3, len(run.events)):
        with fleet.apis[1].following(run, cursor) as events:
            assert list(events) == run.events[cursor:]
    for cursor in (len(run.events) + 1, 10**30, -1, "abc"):
        assert fleet.api.ok("GET", f"/api/runs/{run.id}/stream", 400, headers={"Last-Event-ID": str(cursor)})["error"]


def test_a_live_run_read_one_frame_at_a_time_from_alternating_conductors_equals_an_unbroken_read(fleet, agent):
    run, joined = fleet.api.submit(agent, script(say("word ", 30, pace=0.03) | call("time_now"), say("end"))), []

    while not (joined and joined[-1]["type"] in TERMINAL):
        with fleet.apis[len(joined) % 2].following(run, len(joined)) as events:
            joined.append(next(events))

    assert joined == fleet.api.finish(run).events


def test_stalled_readers_cost_little_memory_hold_up_nobody_and_miss_nothing(fleet, model):
    api, gate = fleet.api, unique("gate")
    servers = [psutil.Process(one.process.pid) for one in (fleet.conductors[0], fleet.runners[0])]
    pieces = say("\1" * 50_000, 100, pace=0.01) | {"cut": True}
    run = api.submit(api.profile(workerMode="static"), script(say("x", gate=gate) | call("time_now"), pieces))
    api.until(run, "assistant")
    before = sum(server.memory_info().rss for server in servers)
    request = f"GET /api/runs/{run.id}/stream HTTP/1.0\r\nAuthorization: Bearer {api.key}\r\n\r\n"
    readers = [socket.create_connection(("127.0.0.1", fleet.conductors[0].port), 60) for _ in range(40)]
    try:
        for reader in readers:
            reader.sendall(request.encode())
            reader.recv(1)

        model.open(gate)

        assert sum(len(event["message"]) for event in fleet.apis[1].finish(run).of("assistant")) > 4_500_000
        # Each character is escaped in six bytes. Buffered whole, the forty copies would take over 1,000 MB.
        assert sum(server.memory_info().rss for server in servers) - before < 400 * 2**20
        with readers[0].makefile("rb") as late:
            body = late.read().partition(b"\r\n\r\n")[2]
        assert body.count(b"\ndata: ") == len(run.events)
        assert json.dumps(run.events[-1], separators=(",", ":")).encode() in body
    finally:
        for reader in readers:
            reader.close()
