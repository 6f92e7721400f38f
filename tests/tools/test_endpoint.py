"""The session's MCP endpoint, through the official client."""

import asyncio
import json
from contextlib import asynccontextmanager, contextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.api import unique
from tests.support.fleet import COMPONENT_TOKEN
from tests.support.model import say, script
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
