"""The runner pool: who is in it, how each is doing, and which one gets the next session."""

import asyncio
import itertools
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import aiohttp
from pydantic import ValidationError

from orca_core import ids, peers, placement
from orca_core.codec import dumps, loads, timestamp
from orca_core.errors import OrcaError, Unavailable
from orca_core.fleet import Member, MemberState, RunnerInfo, RunnerTopology
from orca_core.placement import Refusal
from orca_core.profiles import ProfileSpec
from orca_core.store import members as stored
from orca_core.store.database import Database
from orca_core.tasks import Tasks

_PROBE_EVERY_SECONDS = 2
_PROBE_AGAIN_SECONDS = 0.25
_PROBE_SECONDS = 3
_LATE_SECONDS = 0.5
_FAILURES_TO_UNREACHABLE = 2
_DISPATCHES_AT_ONCE = 256
_WORST_LAST: tuple[MemberState, ...] = ("live", "draining", "unreachable")


class Runner:
    """One member, as this conductor sees it."""

    def __init__(self, declared: Member, http: aiohttp.ClientSession) -> None:
        self.declared = declared
        self.hash = ids.runner_hash(declared.url)
        self.info: RunnerInfo | None = None
        self.streams: set[aiohttp.ClientResponse] = set()
        self.probed = False
        self.dispatching = asyncio.Semaphore(_DISPATCHES_AT_ONCE)
        """A burst waits its turn here, on a few warm connections, and does not bury the runner in new ones."""
        self._http = http
        self._failures = 0
        self._error: str | None = None
        self._latency_ms: float | None = None
        self._seen_at: float | None = None
        self._heard_at = 0.0

    @property
    def answers(self) -> bool:
        return self.info is not None and self._failures < _FAILURES_TO_UNREACHABLE

    @property
    def state(self) -> MemberState:
        probed: MemberState = (
            "unreachable" if not (self.info and self.answers) else "draining" if self.info.draining else "live"
        )
        return max(probed, self.declared.state, key=_WORST_LAST.index)

    async def request(self, method: str, path: str, body: Any = None) -> aiohttp.ClientResponse:
        """Raises the runner's error, or aiohttp's. A connection that is refused steers work away at once."""
        url = (self.declared.address or self.declared.url).rstrip("/") + path
        data = None if body is None else dumps(body, by_alias=True, exclude_none=True)
        try:
            response = await self._http.request(method, url, data=data)
        except aiohttp.ClientConnectorError:
            self._failed("it refuses connections", _FAILURES_TO_UNREACHABLE)
            raise
        self._heard_at = time.monotonic()
        await peers.check(response)
        return response

    async def ask(self, method: str, path: str, body: Any = None, seconds: float = 5) -> Any:
        async with asyncio.timeout(seconds), await self.request(method, path, body) as response:
            return loads(await response.read())

    async def watch(self) -> None:
        """Probes until one fails."""
        await self.probe()
        while not self._failures:
            await asyncio.sleep(_PROBE_EVERY_SECONDS)
            await self.probe()

    async def probe(self) -> None:
        started = time.monotonic()
        try:
            info = RunnerInfo.model_validate(await self.ask("GET", "/runner/info", seconds=_PROBE_SECONDS))
            if info.hash != self.hash:
                raise OrcaError("another runner answers at its address: check RUNNER_BASE_URL")
        except aiohttp.ClientConnectorError:
            pass
        except aiohttp.ClientError, TimeoutError:
            # In a flood the runner is busy answering others, or we are too busy to read. Neither is its death.
            overslept = time.monotonic() - started > _PROBE_SECONDS + _LATE_SECONDS
            if self._heard_at < started and not overslept:
                self._failed("it does not answer")
        except (OrcaError, ValidationError) as error:
            self._failed(str(error))
        else:
            self.info, self._failures, self._error, self._seen_at = info, 0, None, time.time()
            self._latency_ms = round((time.monotonic() - started) * 1000, 2)
        finally:
            self.probed = True

    def _failed(self, error: str, at_least: int = 1) -> None:
        self._failures, self._error = max(self._failures + 1, at_least), error
        if not self.answers:
            self.hang_up()

    def hang_up(self) -> None:
        """Its streams' readers turn to the store, where its runs will end if it never returns."""
        for stream in list(self.streams):
            stream.close()

    def topology(self, *, with_url: bool) -> RunnerTopology:
        shown = {
            "capabilities",
            "active_sessions",
            "active_runs",
            "sessions_by_runtime",
            "sandboxes",
            "process",
            "sidecars",
        }
        return RunnerTopology(
            hash=self.hash,
            url=self.declared.url if with_url else None,
            runner=self.declared.runner,
            healthy=self.state != "unreachable",
            state=self.state,
            capabilities_known=self.info is not None,
            latency_ms=self._latency_ms,
            error=self._error,
            last_seen_at=timestamp(self._seen_at) if self._seen_at else None,
            consecutive_failures=self._failures,
            **({name: getattr(self.info, name) for name in shown} if self.info else {}),
        )


class Members:
    def __init__(self, store: Database, http: aiohttp.ClientSession, urls: list[str], tasks: Tasks) -> None:
        self._store = store
        self._http = http
        self._fixed = [Member(url=url) for url in urls]
        self._tasks = tasks
        self._turn = itertools.count()
        self.runners: dict[str, Runner] = {}
        self._watches: dict[Runner, asyncio.Task[None]] = {}
        self._catching_up: asyncio.Task[None] | None = None
        self._follow([])

    async def refresh(self) -> None:
        self._follow(await self._store.peek(stored.current))

    def _follow(self, declared: list[Member]) -> None:
        runners: dict[str, Runner] = {}
        for member in (*self._fixed, *declared):
            key = ids.runner_hash(member.url)
            runner = runners.get(key) or self.runners.pop(key, None) or self._join(member)
            runner.declared, runners[key] = member, runner
        for gone in self.runners.values():
            self._watches.pop(gone).cancel()
            gone.hang_up()
        self.runners = runners

    def _join(self, member: Member) -> Runner:
        runner = Runner(member, self._http)
        self._watches[runner] = self._tasks.every(_PROBE_AGAIN_SECONDS, runner.watch)
        return runner

    async def catch_up(self) -> None:
        """Asks the store and the runners afresh. Callers that come meanwhile share the one round."""

        async def ask_all() -> None:
            with suppress(Unavailable):
                await self.refresh()
            await asyncio.gather(*(one.probe() for one in self.runners.values() if one.answers))

        if not self._catching_up or self._catching_up.done():
            self._catching_up = self._tasks.start(ask_all())
        await asyncio.shield(self._catching_up)

    def holder_of(self, identifier: str) -> Runner | None:
        """The runner whose hash is in a session, run or lease id, if it answers."""
        runner = self.runners.get(ids.runner_of(identifier))
        return runner if runner and runner.answers else None

    def capable(self, profile: ProfileSpec, tenant: str) -> list[Runner]:
        live = (runner for runner in self.runners.values() if runner.state == "live")
        return [runner for runner in live if runner.info and not placement.refusal(profile, tenant, runner.info.offer)]

    def next_for(self, profile: ProfileSpec, tenant: str, apart_from: Collection[Runner]) -> Runner | None:
        capable = [runner for runner in self.capable(profile, tenant) if runner not in apart_from]
        return capable[next(self._turn) % len(capable)] if capable else None

    def refusal(self, profile: ProfileSpec, tenant: str) -> Refusal | None:
        """Why no runner would serve the profile even if all were live. None if one would, or if that is not known."""
        refusals = [placement.refusal(profile, tenant, one.info.offer) for one in self.runners.values() if one.info]
        if refusals and all(refusals) and all(one.probed for one in self.runners.values()):
            return placement.most_telling(filter(None, refusals))
        return None

    def topology(self, *, with_urls: bool) -> list[RunnerTopology]:
        return [runner.topology(with_url=with_urls) for runner in self.runners.values()]
