"""MCP clients that come and go leave nothing on the runner. ORCA_TEST_CHURN=10000 gives the long version."""

import asyncio
import json
import os
import re
from itertools import cycle, islice

import aiohttp
import psutil

from tests.support.fleet import COMPONENT_TOKEN
from tests.support.ports import free_port
from tests.support.waiting import eventually

CLIENTS = int(os.environ.get("ORCA_TEST_CHURN", 600))
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "churn", "version": "1"}}
_META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


def assert_nothing_is_left(fleet, visits):
    runner = fleet.runners[0]
    process, http = psutil.Process(runner.process.pid), fleet.http(runner.url)

    def tasks():
        return float(re.search(r"^orca_runner_tasks (\S+)", http.get("/metrics").text, re.MULTILINE)[1])

    async def churn(count):
        queue = islice(cycle(visits), count)

        async def visitor():
            for visit in queue:
                await visit()

        await asyncio.gather(*(visitor() for _ in range(8)))

    idle_tasks, idle_files = tasks(), process.num_fds()
    asyncio.run(churn(CLIENTS // 4))
    warm = process.memory_info().rss
    asyncio.run(churn(CLIENTS))

    eventually(lambda: tasks() <= idle_tasks + 2 and process.num_fds() <= idle_files + 20)
    print(f"tasks {idle_tasks} -> {tasks()}, MiB {warm / 2**20:.1f} -> {process.memory_info().rss / 2**20:.1f}")
    assert process.memory_info().rss - warm < 24 * 2**20


def test_clients_of_the_endpoint_that_close_are_refused_or_vanish_leave_nothing(fleet, api):
    session = api.ok("POST", "/api/sessions", 201, json={"profile": api.profile()})["sessionId"]

    def client(method, params, status, token=COMPONENT_TOKEN, unsent=0):
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        modern = f"MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: {method}\r\n" if "_meta" in params else ""
        request = (
            f"POST /runner/sessions/{session}/mcp HTTP/1.1\r\nHost: runner\r\nAuthorization: Bearer {token}\r\n{modern}"
            "Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\nConnection: close\r\n"
            f"Content-Length: {len(body) + unsent}\r\n\r\n{body}"
        )

        async def visit():
            reader, writer = await asyncio.open_connection("127.0.0.1", fleet.runners[0].port)
            writer.write(request.encode())
            if status:
                assert (await reader.read()).startswith(b"HTTP/1.1 %d" % status)
            writer.close()
            await writer.wait_closed()

        return visit

    assert_nothing_is_left(
        fleet,
        [
            client("initialize", _HELLO, 200),
            client("tools/list", {"_meta": _META}, 200),
            client("initialize", _HELLO, 401, token="wrong"),
            client("tools/list", {"_meta": {}}, 400),
            client("tools/list", {}, None),
            client("tools/list", {"_meta": _META}, None),
            client("initialize", _HELLO, None, unsent=10),
        ],
    )


def test_the_runners_own_clients_leave_nothing(fleet, external, site):
    def client(ok, **address):
        async def visit():
            url, headers = f"{fleet.api.base_url}/api/mcp-servers/test", {"Authorization": f"Bearer {fleet.api.key}"}
            async with aiohttp.request("POST", url, json=address, headers=headers) as response:
                assert (await response.json())["ok"] == ok

        return visit

    refusing = (f"http://127.0.0.1:{free_port()}/", f"{site.url}/closed", site.unlisted_url)
    assert_nothing_is_left(
        fleet,
        [
            *(client(True, **external.entry(transport=kind)) for kind in ("http", "sse")),
            *(client(False, url=url, transport=kind) for url in refusing for kind in ("http", "sse")),
        ],
    )
    eventually(lambda: not external.open_requests)
