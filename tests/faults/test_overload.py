import asyncio
import io
import json
import resource
from collections import Counter

import aiohttp
import psutil
import pytest

from tests.support.api import unique
from tests.support.model import say, script
from tests.support.waiting import eventually

RUNS = 5000


async def flood(url, key, task, count):
    body = json.dumps(task).encode()
    async with aiohttp.ClientSession(
        headers={"Authorization": f"Bearer {key}"},
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(400),
    ) as http:

        async def submit():
            async with http.post(f"{url}/api/runs", data=io.BytesIO(body)) as response:
                await response.read()
                return response.status, response.headers.get("Retry-After")

        return Counter(await asyncio.gather(*(submit() for _ in range(count))))


@pytest.mark.timeout(600)
def test_of_five_thousand_runs_at_once_each_ends_or_gets_429_and_another_tenant_is_served(new_fleet, model):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with new_fleet() as fleet:
        api, other, gate = fleet.api, fleet.client(tenant="other"), unique("gate")
        task = {"profile": api.profile(workerMode="static"), "prompt": script(say("...", gate=gate))}
        others_agent = other.profile(workerMode="static")

        answers = asyncio.run(flood(fleet.conductors[0].url, api.key, task, RUNS))

        assert answers == {(202, None): 1500, (429, "1"): RUNS - 1500}
        assert other.run(others_agent, "hello").answer
        assert max(psutil.Process(one.process.pid).memory_info().rss for one in fleet.components) < 600 * 2**20
        model.open(gate)
        eventually(lambda: not api.read("/api/runs", status="running", limit=1), 300)
        assert api.get("/api/runs", params={"status": "ok"}).headers["X-Total-Count"] == "1500"
        assert api.run(task["profile"], "after").answer


def test_a_flood_of_the_largest_prompts_takes_bounded_memory_and_small_ones_still_pass(new_fleet):
    with new_fleet(policy={"sandboxes": {"warm": 0, "max": 1}}, shared_worker=False) as fleet:
        api, agent = fleet.api, fleet.api.profile()
        api.until(api.submit(agent, script(say("holding the only sandbox", gate="never"))), "assistant")
        task = {"profile": agent, "prompt": "x" * 8_000_000}

        answers = asyncio.run(flood(fleet.conductors[0].url, api.key, task, 100))

        assert answers.keys() == {(202, None), (429, "1")}
        assert max(psutil.Process(one.process.pid).memory_info().rss for one in fleet.components) < 800 * 2**20
        while (last := api.post("/api/runs", json=task)).is_success:
            pass
        assert "too many live runs with large prompts" in last.json()["error"]
        assert api.submit(agent, "small")
        assert "lower `limit`" in api.ok("GET", "/api/runs", 413)["error"]
        assert len(api.read("/api/runs", limit=3)) == 3


def test_past_its_limit_of_sessions_a_runner_hibernates_the_least_recently_used(new_fleet):
    with new_fleet(env={"ORCA_MAX_SESSIONS": "3"}, policy={"sandboxes": {"warm": 0}}) as fleet:
        agent = fleet.api.profile(workerMode="static")

        runs = [fleet.api.run(agent, "hello") for _ in range(6)]

        eventually(lambda: ["runner" in fleet.api.session(run) for run in runs] == [False] * 3 + [True] * 3)
