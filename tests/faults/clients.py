"""Clients that submit, stream, hang up, reconnect and cancel, and record all that they see."""

import asyncio
import json
from contextlib import suppress

import aiohttp

from tests.faults.history import Record
from tests.support.api import TERMINAL
from tests.support.model import call, say, script

PROFILES = {"shared": "static", "boxed": "sandbox"}
_BROKEN = (aiohttp.ClientError, TimeoutError)
_PATIENCE_SECONDS = 240


def _prompt(kind, note, random):
    talk = say("word ", random.randint(1, 12), pace=random.choice([0, 0.02, 0.06]))
    command = f"echo {note} >> notes; sleep {random.choice([0, 0, 0.3])}; cat notes"
    steps = {"plain": [], "clock": [talk | call("time_now")], "bash": [talk | call("bash", command=command)]}
    return script(*steps[kind], note=note)


class Client:
    def __init__(self, http, urls, history, random, contended):
        self._http, self._urls, self._history, self._random = http, urls, history, random
        self._contended = contended
        """A list of the one session that all clients send runs to at times."""
        self._profile = self._last = None

    async def run(self, note, on_accepted):
        random = self._random
        async with asyncio.timeout(_PATIENCE_SECONDS):
            contending = bool(self._contended) and random.random() < 0.05
            if not contending and (self._last is None or random.random() < 0.12):
                self._profile, self._last = random.choice(["shared", "shared", "boxed"]), None
            profile = "shared" if contending else self._profile
            session = self._contended[0] if contending else self._last and self._last.session
            kind = random.choices(["plain", "clock", "bash"], [3, 4, 3 if profile == "boxed" else 1])[0]
            task = {"profile": profile, "sessionId": session, "prompt": _prompt(kind, note, random)}
            accepted = await self._submit(task, note, None if contending else self._last)
            record = Record(accepted["runId"], accepted["sessionId"], note, kind)
            self._history.runs.append(record)
            on_accepted()
            async with asyncio.TaskGroup() as group:
                if random.random() < 0.1:
                    group.create_task(self._cancel(record, random.random() * 0.3, random.random() < 0.4))
                await self._follow(record)
            self._last = self._last if contending else record

    async def _ask(self, method, path, **options):
        """The status and the body, or None for both if the connection broke."""
        with suppress(*_BROKEN):
            async with self._http.request(method, self._random.choice(self._urls) + path, **options) as response:
                self._count(response)
                return response.status, await response.json(content_type=None)
        return None, None

    def _count(self, response):
        if response.status >= 400:
            bare = response.status in (429, 503) and "Retry-After" not in response.headers
            name = f"{response.status}{' without Retry-After' * bare}"
            self._history.refusals[name] = self._history.refusals.get(name, 0) + 1

    async def _submit(self, task, key, previous):
        while True:
            status, body = await self._ask("POST", "/api/runs", json=task, headers={"Idempotency-Key": key})
            if status == 202:
                return body
            if status == 409 and previous:
                previous.busy_after_end = True
            await asyncio.sleep(0.2)

    async def _cancel(self, record, delay, forced):
        await asyncio.sleep(delay)
        record.asked_to_cancel = True
        await (
            self._ask("POST", f"/api/runs/{record.id}/terminate")
            if forced
            else self._ask("DELETE", f"/api/runs/{record.id}")
        )

    async def _follow(self, record):
        while not (record.seen and json.loads(record.seen[-1][1])["type"] in TERMINAL):
            before = len(record.seen)
            with suppress(*_BROKEN):
                await self._read_some(record, self._random.choice([1, 3, None, None, None]))
            if len(record.seen) == before:
                await asyncio.sleep(0.2)
        while (answer := await self._ask("GET", f"/api/runs/{record.id}"))[0] != 200 or not answer[1]:
            await asyncio.sleep(0.2)
        record.status_at_end = answer[1]["status"]

    async def _read_some(self, record, frames):
        url = f"{self._random.choice(self._urls)}/api/runs/{record.id}/stream"
        cursor = {"Last-Event-ID": str(record.seen[-1][0])} if record.seen else {}
        async with self._http.get(url, headers=cursor) as response:
            self._count(response)
            enough = frames and len(record.seen) + frames
            while response.ok and len(record.seen) != enough:
                frame = (await response.content.readuntil(b"\n\n")).decode()
                if not frame.endswith("\n\n"):
                    return
                if frame.startswith("id: "):
                    number, data = frame[4:-2].split("\ndata: ")
                    record.seen.append([int(number), data])
