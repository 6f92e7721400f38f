"""The test plays the shared worker, which gets the same envelope and token as one in a sandbox."""

import asyncio
import json
import queue
from contextlib import contextmanager

import pytest
from aiohttp import web

from tests.support.api import unique
from tests.support.model import KEY
from tests.support.server import serving

HELLO = {"model": "mock", "stream": True, "messages": [{"role": "user", "content": "hello"}]}
RESULT = {"type": "result", "message": "done"}


class PlayedWorker:
    def __init__(self):
        self.runs = queue.Queue()

    async def run(self, request):
        lines = queue.Queue()
        self.runs.put((await request.json(), lines))
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            if lines.empty():
                await asyncio.sleep(0.01)
            elif (line := lines.get()) is None:
                return response
            else:
                await response.write(line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n")


@pytest.fixture(scope="module")
def worker():
    worker, app = PlayedWorker(), web.Application()
    app.router.add_post("/run", worker.run)
    with serving(app) as worker.url:
        yield worker


@pytest.fixture(scope="module")
def fleet(new_fleet, worker):
    with new_fleet(
        shared_worker=False, env={"ORCA_SHARED_WORKER_URL": worker.url}, policy={"sandboxes": {"warm": 0}}
    ) as fleet:
        yield fleet


@pytest.fixture
def playing(fleet, worker):
    @contextmanager
    def playing(ending=RESULT, **spec):
        run = fleet.api.submit(fleet.api.profile(workerMode="static", **spec), "hello")
        run.envelope, lines = worker.runs.get(timeout=60)
        run.send = lines.put
        run.http = fleet.http(run.envelope["gateway"]["url"].removesuffix("/gateway"), run.envelope["token"])
        try:
            yield run
        finally:
            lines.put(ending)
            lines.put(None)
        fleet.api.finish(run)

    return playing


def test_the_envelope_holds_no_secret_and_its_token_buys_inference_only_while_the_run_lasts(playing, model):
    with playing() as run:
        assert KEY not in json.dumps(run.envelope)
        assert b"[DONE]" in run.http.post("/gateway/chat/completions", json=HELLO).content

    assert [event["usage"]["outputTokens"] for event in run.of("usage")] == [5]
    assert "during its own live run" in run.http.ok("POST", "/gateway/chat/completions", 403, json=HELLO)["error"]


def test_the_token_dies_with_its_session(fleet, playing):
    with playing() as run:
        pass

    fleet.api.ok("DELETE", f"/api/sessions/{run.session}", 204)

    run.http.ok("GET", f"/runner/sessions/{run.session}/health", 401)


@pytest.mark.parametrize(
    ("method", "path", "extra"),
    [
        ("POST", "/chat/completions", {"model": "a-dearer-one"}),
        ("POST", "/chat/completions", {"Model": "a-dearer-one"}),
        ("POST", "/chat/completions", {"n": 100}),
        ("POST", "/chat/completions", {"web_search_options": {}}),
        ("POST", "/chat/completions", {"tools": [{"type": "code_interpreter"}]}),
        (
            "POST",
            "/chat/completions",
            {"messages": [{"role": "user", "content": [{"image_url": {"url": "https://example.com"}}]}]},
        ),
        ("POST", "/chat/completions", {"messages": [{"role": "user", "content": [{"file": {"file_id": "file-1"}}]}]}),
        ("POST", "/responses", {}),
        ("POST", "/v1/messages", {}),
        ("POST", "/embeddings", {}),
        ("POST", "/chat/completions/%2e%2e/files", {}),
        ("GET", "/chat/completions", {}),
    ],
)
def test_the_gateway_passes_on_nothing_else(playing, model, method, path, extra):
    marker = unique("marker")

    with playing() as run:
        run.http.ok(method, f"/gateway{path}", 403, json=HELLO | {"user": marker} | extra)

    assert model.mentioning(marker) == []


def test_a_request_that_names_two_models_is_refused(playing):
    with playing() as run:
        run.http.ok(
            "POST", "/gateway/chat/completions", 400, content=b'{"model": "dear", "messages": [], "model": "mock"}'
        )


def test_a_worker_cannot_turn_off_usage_or_exceed_the_output_limit(playing, model):
    marker = unique("marker")
    request = HELLO | {"user": marker, "stream_options": {"include_usage": False}, "max_tokens": 10**6, "store": True}

    with playing(limits={"maxOutputTokens": 50}) as run:
        run.http.post("/gateway/chat/completions", json=request)

    sent = model.mentioning(marker)[0].body
    assert (sent["stream_options"], sent["max_tokens"], sent["store"]) == ({"include_usage": True}, 50, False)


def test_a_token_opens_no_other_session_and_no_sandboxs_commands(playing):
    with playing() as victim, playing() as run:
        theirs = f"/runner/sessions/{victim.session}"
        run.http.ok("GET", f"{theirs}/state/conversation", 404)
        run.http.ok("POST", f"{theirs}/toolkit/invoke", 404, json={"toolName": "time_now"})
        run.http.ok("GET", "/runner/worker/commands", 401)

    assert [event["type"] for event in victim.events] == ["result"]


def test_a_worker_cannot_forge_an_approval_a_tool_call_or_a_place_in_the_log(fleet, playing):
    with playing() as run:
        run.send({"type": "progress", "message": "hm", "approval": {"id": "apr_1"}, "seq": 99, "runId": "other"})
        run.send({"type": "tool_call", "toolCallId": "1", "toolName": "bash", "input": {}})

    assert [sorted(event) for event in run.events] == [["message", "seq", "ts", "type"]] * 2
    assert fleet.api.read("/api/approvals") == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ({"type": "usage", "usage": {"inputTokens": -5}}, "may not send"),
        ({"type": "tool_result", "output": {}}, "may not send"),
        ({"type": "assistant", "message": {"not": "text"}}, "no message"),
        ({"type": "assistant", "message": "x" * 2**21}, "over the limit"),
        ({"type": "state", "data": "not base64!"}, "malformed state"),
        (RESULT | {"runtimeSessionId": "../../etc"}, "malformed runtimeSessionId"),
        (b"[1]\n", "not a JSON object"),
        (b"{broken\n", "malformed JSON"),
        (None, "stopped before it had answered"),
    ],
    ids=range(9),
)
def test_a_malformed_upload_fails_the_run_and_frees_its_session(fleet, playing, line, cause):
    with playing(ending=line) as run:
        pass

    assert cause in run.error
    assert fleet.api.session(run)["status"] == "errored"
