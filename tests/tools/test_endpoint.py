"""The session's MCP endpoint, through the official client."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.api import unique
from tests.support.fleet import COMPONENT_TOKEN
from tests.support.model import call, say, script
from tests.support.waiting import eventually

revisions = pytest.mark.parametrize("revision", ["auto", "legacy"])


@asynccontextmanager
async def connected(url, revision="auto", read_seconds=60):
    headers = {"Authorization": f"Bearer {COMPONENT_TOKEN}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, verify=False, timeout=read_seconds) as http,
        Client(streamable_http_client(url, http_client=http), mode=revision) as client,
    ):
        yield client


def url_of(fleet, session):
    return f"{fleet.runners[0].url}/runner/sessions/{session}/mcp"


def listed(url, revision="auto"):
    async def ask():
        async with connected(url, revision) as client:
            return {tool.name: tool for tool in (await client.list_tools()).tools}

    return asyncio.run(ask())


def called(url, name, arguments, revision="auto", **options):
    async def ask():
        async with connected(url, revision, **options) as client:
            result = await client.call_tool(name, arguments)
            return json.loads(result.content[0].text), result.is_error

    return asyncio.run(ask())


def pending(api, run):
    return [one for one in api.read("/api/approvals") if one["runId"] == run.id]


@contextmanager
def live_run(fleet, **spec):
    gate = unique("gate")
    run = fleet.api.submit(fleet.api.profile(workerMode="static", **spec), script(say("wait", gate=gate)))
    eventually(lambda: gate in fleet.model.streaming)
    try:
        yield run
    finally:
        fleet.model.open(gate)
        fleet.api.finish(run)


@revisions
def test_an_idle_session_lists_exactly_its_toolkit_and_takes_no_call(fleet, api, revision):
    session = api.ok("POST", "/api/sessions", 201, json={"profile": api.profile(tools=["time_now", "bash"])})
    url = url_of(fleet, session["sessionId"])

    tools = listed(url, revision)

    assert sorted(tools) == ["bash", "time_now"]
    assert tools["bash"].input_schema["required"] == ["command"]
    assert called(url, "time_now", {}, revision) == ({"error": "tools can be called only during a run"}, True)


@revisions
def test_calls_during_a_run_are_validated_and_recorded(fleet, revision):
    with live_run(fleet, tools=["bash"]) as run:
        url = url_of(fleet, run.session)
        worked = called(url, "bash", {"command": "echo hi"}, revision)
        invalid = called(url, "bash", {"command": 3}, revision)
        foreign = called(url, "time_now", {}, revision)

    assert worked == ({"exitCode": 0, "output": "hi\n"}, False)
    assert invalid == ({"error": "invalid arguments: command: Input should be a valid string"}, True)
    assert foreign == ({"error": "the tool 'time_now' is not in this session's toolkit"}, True)
    assert run.outputs == [worked[0], invalid[0]]


def test_a_plug_in_tool_is_told_whom_it_works_for_on_both_paths(fleet, api):
    with live_run(fleet, tools=["@desk"]) as run:
        output, _ = called(url_of(fleet, run.session), "whose_call", {})
    profile = api.session(run)["profile"]
    second = api.run(profile, script(call("whose_call", loud=True)), run.session)

    assert output == {"who": ["default", run.session, profile, run.id, 0]}
    assert second.outputs == [{"who": ["default", run.session, profile.upper(), second.id, 0]}]
    assert "@desk" in [bundle["value"] for bundle in api.read("/api/capability-bundles")["bundles"]]


def test_whatever_a_tool_returns_reaches_clients_as_a_json_object(api):
    run = api.run(api.profile(workerMode="static", tools=["careless"]), script(call("careless")))

    assert run.outputs == [{"result": [None]}]
    assert run.answer


def test_the_endpoint_needs_a_token_and_is_gone_after_shutdown(fleet, api):
    session = api.ok("POST", "/api/sessions", 201, json={"profile": api.profile()})["sessionId"]
    url, worker_port = url_of(fleet, session), fleet.runners[0].env["ORCA_WORKER_PORT"]
    ping = {"json": {"jsonrpc": "2.0", "id": 1, "method": "ping"}}
    runner = fleet.http(fleet.runners[0].url)

    assert runner.post(url, **ping).status_code == 200
    assert runner.post(f"{url}/unknown", **ping).status_code == 404
    assert fleet.http(url, "wrong").post(url, **ping).status_code == 401
    assert runner.post(httpx.URL(url).copy_with(port=int(worker_port)), **ping).status_code == 401
    api.ok("DELETE", f"/api/sessions/{session}", 204)
    assert runner.post(url, **ping).status_code == 404


def test_an_external_server_is_listed_apart_under_its_own_names(fleet, external):
    with live_run(fleet, tools=["time_now"], mcpServers=[external.entry("ext")]) as run:
        url = url_of(fleet, run.session)
        platform, proxied = listed(url), listed(f"{url}/ext")
        answer = called(f"{url}/ext", "echo", {"text": "hi"})

    assert list(platform) == ["time_now"]
    assert proxied["add"].input_schema["required"] == ["a", "b"]
    assert answer == ({"content": "echo: hi"}, False)
    assert [event["toolName"] for event in run.of("tool_call")] == ["mcp__ext__echo"]


def test_a_long_wait_for_approval_is_bridged_by_pings_on_both_revisions(fleet, api):
    def ask(revision):
        meta = {"io.modelcontextprotocol/protocolVersion": revision, "io.modelcontextprotocol/clientCapabilities": {}}
        params = {"name": "time_now"} | ({"_meta": meta} if revision >= "2026" else {})
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {"MCP-Protocol-Version": revision, "Mcp-Method": "tools/call", "Mcp-Name": "time_now"}
        with runner.stream("POST", url_of(fleet, run.session), json=body, headers=headers) as response:
            lines = response.iter_lines()
            assert next(lines).startswith(": ping")
            pinged.append(revision)
            return next(json.loads(line[5:]) for line in lines if line.startswith("data:"))["result"]

    runner, pinged = fleet.http(fleet.runners[0].url), []
    with live_run(fleet, tools=["time_now"], approvals=["time_now"]) as run, ThreadPoolExecutor() as pool:
        answers = pool.map(ask, ("2025-06-18", "2026-07-28"))
        eventually(lambda: len(pinged) == 2)
        for approval in pending(api, run):
            api.ok("POST", f"/api/runs/{run.id}/approvals/{approval['id']}", json={"approve": True})

    assert [list(json.loads(one["content"][0]["text"])) for one in answers] == [["now"], ["now"]]


@revisions
def test_a_call_whose_client_has_left_can_no_longer_be_approved(fleet, api, revision):
    async def leave():
        async with connected(url_of(fleet, run.session), revision) as client:
            calling = asyncio.create_task(client.call_tool("time_now", {}))
            await asyncio.to_thread(eventually, lambda: pending(api, run))
            calling.cancel()

    with live_run(fleet, tools=["time_now"], approvals=["time_now"]) as run:
        asyncio.run(leave())
        eventually(lambda: not pending(api, run))

    assert "stopped before the tool ended" in run.outputs[0]["error"]
