"""The fault harness: `python -m tests.faults.soak [--seed N] [--runs N] [--faults N]`.

Two conductors, three runners and PostgreSQL serve clients while faults strike, two at a time. The seed fixes the
faults and each client's choices. How they interleave is up to the machine.
"""

import argparse
import asyncio
import itertools
import logging
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from random import Random

import aiohttp

from tests.faults import strikes
from tests.faults.checker import violations
from tests.faults.clients import PROFILES, Client
from tests.faults.history import History
from tests.support.fleet import ADMIN_KEY, Fleet
from tests.support.model import mock_model
from tests.support.postgres import postgres_server

_CLIENTS = 24
_POLICY = {"sandboxes": {"warm": 1, "max": 6, "idleTimeout": "3s"}}
_ENV = {"ORCA_LEASE_SECONDS": "3", "ORCA_STOP_GRACE_SECONDS": "5"}


class _Fleet(Fleet):
    def logs(self):
        """They are long, and stay in their folder. Tracebacks in them are findings of the checker."""
        return ""


def soak(folder, model, seed, runs, faults):
    with (
        postgres_server() as postgres,
        _Fleet(folder, model, postgres.database(), conductors=2, runners=3, policy=_POLICY, env=_ENV) as fleet,
    ):
        for name, mode in PROFILES.items():
            fleet.api.profile(name=name, workerMode=mode)
        history = History()
        try:
            plan = list(strikes.plan(fleet, postgres, Random(seed), faults))
            asyncio.run(_Storm(fleet, history, seed).blow(runs, plan))
            history.leftovers = _leftovers(fleet)
            history.stored_runs = int(fleet.api.get("/api/runs").headers["X-Total-Count"])
        finally:
            history.tracebacks = [one.log.name for one in fleet.components if "Traceback" in one.log.read_text()]
            history.save(folder / "history.json")
        return history


class _Storm:
    def __init__(self, fleet, history, seed):
        self._fleet, self._history, self._seed = fleet, history, seed
        self._urls = [conductor.url for conductor in fleet.conductors]
        self._notes = asyncio.Queue()
        self._accepted = asyncio.Semaphore(0)

    async def blow(self, runs, plan):
        session = self._fleet.api.ok("POST", "/api/sessions", 201, json={"profile": "shared"})["sessionId"]
        timeout, headers = aiohttp.ClientTimeout(sock_read=40), {"Authorization": f"Bearer {ADMIN_KEY}"}
        async with aiohttp.ClientSession(headers=headers, timeout=timeout) as self._http:
            async with asyncio.TaskGroup() as group:
                for number in range(_CLIENTS):
                    random = Random(f"{self._seed}/{number}")
                    group.create_task(self._serve(Client(self._http, self._urls, self._history, random, [session])))
                await self._strike_all(group, runs, plan)
                for _ in range(_CLIENTS):
                    self._notes.put_nowait(None)
            for start in range(0, len(self._history.runs), _CLIENTS):
                await asyncio.gather(*map(self._replay, self._history.runs[start : start + _CLIENTS]))

    async def _serve(self, client):
        while note := await self._notes.get():
            await client.run(note, self._accepted.release)

    async def _strike_all(self, group, runs, plan):
        """Each fault has its share of the runs, and strikes when half of them have been accepted."""
        places, targets, accepted = asyncio.Semaphore(2), defaultdict(asyncio.Lock), 0
        bounds = [runs * number // len(plan) for number in range(len(plan) + 1)]

        async def strike(fault, target, pause):
            await asyncio.to_thread(fault, target, pause)
            targets[target].release()
            places.release()

        for (name, fault, target, pause), (first, last) in zip(plan, itertools.pairwise(bounds), strict=True):
            await places.acquire()
            await targets[target].acquire()
            await self._edit_profiles(with_clock=len(self._history.faults) % 2 == 0)
            for number in range(first, last):
                self._notes.put_nowait(f"note-{number}")
            while accepted < (first + last) // 2:
                accepted += await self._accepted.acquire()
            self._history.faults.append([time.time(), name, pause])
            print(f"{len(self._history.runs)} runs: {name}", file=sys.stderr, flush=True)
            group.create_task(strike(fault, target, pause))

    async def _edit_profiles(self, with_clock):
        """Sessions must not notice. A fault may make the edit fail, which is no matter."""

        async def edit(url, name):
            spec = {"model": "openai:mock", "workerMode": PROFILES[name], "tools": ["bash", *["time_now"] * with_clock]}
            async with asyncio.timeout(1), self._http.put(f"{url}/api/profiles/{name}", json=spec):
                pass

        await asyncio.gather(*itertools.starmap(edit, itertools.product(self._urls, PROFILES)), return_exceptions=True)

    async def _replay(self, record):
        path = f"/api/runs/{record.id}"
        async with self._http.get(self._urls[0] + path, raise_for_status=True) as response:
            record.summary = {name: value for name, value in (await response.json()).items() if name != "events"}
        for url in self._urls:
            async with self._http.get(f"{url}{path}/events", raise_for_status=True) as response:
                record.replays.append((await response.text()).splitlines())


def _leftovers(fleet):
    wanted = {"activeRuns": 0, "activeSessions": 0, "starting": 0, "warm": 1, "bound": 0, "queued": 0, "processes": 1}
    runners, deadline = {runner: fleet.http(runner.url) for runner in fleet.runners}, time.monotonic() + 90
    while True:
        left = []
        for runner, http in runners.items():
            info = http.get("/runner/info").json()
            counts = info | info.get("sandboxes", {}) | {"processes": len(runner.sandbox_workers())}
            left += [
                f"{runner.hash} has {name} {counts.get(name)}" for name in wanted if counts.get(name) != wanted[name]
            ]
        if not left or time.monotonic() > deadline:
            return left
        time.sleep(0.2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"seed": 1, "runs": 10_000, "faults": 200}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options, folder, started = parser.parse_args(), Path(tempfile.mkdtemp(prefix="orca-soak-")), time.monotonic()
    print(f"the logs and the history go to {folder}", flush=True)
    # The mock provider complains of each caller that is killed.
    logging.getLogger("aiohttp.server").disabled = True
    with mock_model() as model:
        history = soak(folder, model, options.seed, options.runs, options.faults)
    found = violations(history)
    print(*found[:50], sep="\n")
    print(f"runs: {dict(Counter(run.summary['status'] for run in history.runs))}; refusals: {history.refusals}")
    print(
        f"seed {options.seed}: {len(history.runs)} runs, {len(history.faults)} faults, "
        f"{len(found)} violations, {time.monotonic() - started:.0f} s"
    )
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
