import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError

from tests.support.api import unique
from tests.support.model import call, fail, say, script, seen
from tests.support.waiting import eventually

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["auto", "legacy"], ids=["current protocol", "with a handshake"])
def connect(request, fleet, key):
    @asynccontextmanager
    async def connect(conductor=0, key=key):
        headers = {"Authorization": f"Bearer {key}"}
        async with httpx2.AsyncClient(headers=headers, timeout=90, trust_env=False, verify=False) as http:
            transport = streamable_http_client(f"{fleet.conductors[conductor].url}/mcp", http_client=http)
            async with Client(transport, mode=request.param) as client:
                yield client

    return connect


async def test_each_profile_is_a_tool_that_can_continue_its_session_anywhere(connect, strangers_key, agent):
    async with connect() as here, connect(1) as there, connect(1, strangers_key) as stranger:
        (tool,) = (await here.list_tools()).tools
        first = await here.call_tool(agent, {"prompt": "one"})
        again = {"prompt": "two", "sessionId": json.loads(first.content[1].text)["sessionId"]}
        stolen, second = await stranger.call_tool(agent, again), await there.call_tool(agent, again)

    assert (tool.name, tool.description, tool.input_schema["required"]) == (agent, "Answers in tests.", ["prompt"])
    assert second.content[0].text == second.structured_content["answer"]
    assert seen(second.content[0].text)["prompts"] == ["one", "two"]
    assert (stolen.is_error, stolen.content[0].text) == (True, f"no session '{again['sessionId']}'")


async def test_progress_comes_while_the_run_is_live_and_shows_to_its_tenant_only(
    fleet, model, connect, key, strangers_key, agent
):
    gate, steps, polls = unique("gate"), [], []

    async def note(step, _total, message):
        steps.append((step, message))
        if len(steps) == 1:
            path = f"/api/runs/{message.split()[1]}"
            polls.extend(fleet.client(one, conductor=1).get(path).status_code for one in (key, strangers_key))
        if message == "noon":
            model.open(gate)

    async with connect() as client:
        prompt = script(call("time_now"), say("noon", gate=gate))
        result = await client.call_tool(agent, {"prompt": prompt}, progress_callback=note)

    assert (result.content[0].text, polls) == ("noon", [200, 404])
    assert [step for step, _ in steps] == list(range(1, len(steps) + 1))
    assert "calling time_now" in [message for _, message in steps]


async def test_failures_reach_the_calling_model_with_their_cause(connect, agent):
    async with connect() as client:
        for arguments, cause in [
            ({"prompt": script(fail(400, "no luck"))}, "no luck"),
            ({}, "prompt: Field required"),
            ({"prompt": "hi", "session": "x"}, "session: unknown field"),
        ]:
            result = await client.call_tool(agent, arguments)
            assert result.is_error
            assert cause in result.content[0].text
        with pytest.raises(MCPError, match="no tool 'demo'"):
            await client.call_tool("demo", {"prompt": "another tenant's profile"})


async def test_a_client_that_leaves_cancels_its_run(api, model, connect, agent):
    gate = unique("never")

    async def ask():
        async with connect() as client:
            await client.call_tool(agent, {"prompt": script(say("...", gate=gate))})

    asking = asyncio.create_task(ask())
    await asyncio.to_thread(eventually, lambda: gate in model.streaming)
    asking.cancel()
    await asyncio.wait([asking])

    eventually(lambda: [run["status"] for run in api.read("/api/runs")] == ["cancelled"])


async def test_a_long_list_of_tools_comes_in_pages(fleet, api, key):
    names = sorted(api.profile() for _ in range(201))
    headers = {"Accept": "application/json, text/event-stream"}

    def page(**params):
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": params}
        return json.loads(fleet.client(key).post("/mcp", json=request, headers=headers).text.partition("data: ")[2])

    first = page()["result"]
    second = page(cursor=first["nextCursor"])["result"]

    assert sorted(tool["name"] for tool in first["tools"] + second["tools"]) == names
    assert "nextCursor" not in second
    assert "cursor" in page(cursor="-1")["error"]["message"]
