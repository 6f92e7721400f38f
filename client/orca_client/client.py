"""Every operation, written once. The models are built on first use, which keeps the start of `orcactl` short."""

import secrets
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from typing import Any, ClassVar, NamedTuple, Self
from urllib.parse import quote

from orca_client import context
from orca_client.connection import Connection
from orca_client.errors import RunFailed
from orca_client.events import Event
from orca_client.transports import Awaiting, Transport
from orca_core.errors import Invalid, NotFound
from orca_core.limits import PAGE_SIZE
lazy from orca_core.fleet import RunnerTopology
lazy from orca_core.profiles import Profile
lazy from orca_core.wire import RunDetail, RunStatus, RunSummary, Session


class Run(NamedTuple):
    id: str
    session_id: str


class Answer(NamedTuple):
    text: str
    run_id: str
    session_id: str


class Listing(NamedTuple):
    items: list[dict[str, Any]]
    total: int
    """How many there are, which a `limit` may have left out."""


def route(*names: str) -> str:
    """The path under /api whose segments are these names. No name can lead to another route."""
    for name in names:
        if name in ("", ".", "..") or "/" in name:
            raise Invalid(f"{name!r} is not a name or an id")
    return "/api/" + "/".join(quote(name, safe="", errors="replace") for name in names)


class AsyncClient:
    """`url` and `key` default to ORCA_API_URL and ORCA_API_KEY, then to the stack that `orcactl up` started.

    Only the admin key may pick a `tenant`. An API that has stopped answering is waited for `retry_seconds`.
    """

    _transport: ClassVar[type[Transport]] = Awaiting

    def __init__(
        self, url: str | None = None, key: str | None = None, *, tenant: str | None = None, retry_seconds: float = 60
    ) -> None:
        self._connection = Connection(self._transport, context.resolve(url, key), tenant, retry_seconds)
        self.url = self._connection.url

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._connection.transport.close()

    async def run(self, profile: str, prompt: str, *, session: str | None = None) -> Answer:
        """Submits a run and waits for its answer. Raises RunFailed if it ends with none."""
        run = await self.submit(profile, prompt, session=session)
        async with aclosing(self.stream(run.id)) as events:
            async for event in events:
                last = event
        if last["type"] == "error":
            raise RunFailed(last["message"], last.get("status", "error"), run.id)
        assert last["type"] == "result"
        return Answer(last["message"], run.id, run.session_id)

    async def submit(
        self,
        profile: str,
        prompt: str,
        *,
        session: str | None = None,
        title: str = "",
        files: Sequence[str] | None = None,
        idempotency_key: str | None = None,
    ) -> Run:
        """Starts one run, however often the request is repeated. Give the key to extend that over your own retries."""
        task = {"profile": profile, "prompt": prompt, "sessionId": session, "title": title, "files": files or None}
        key = quote(idempotency_key or secrets.token_urlsafe(16), safe=":/")
        accepted, _ = await self._connection.call("POST", "/api/runs", json=task, headers={"Idempotency-Key": key})
        return Run(accepted["runId"], accepted["sessionId"])

    def stream(self, run_id: str, *, after: int = 0) -> AsyncGenerator[Event]:
        """Each event whose `seq` is above `after`, once, through the terminal one. It reconnects by itself."""
        return self._connection.follow(route("runs", run_id, "stream"), after)

    def events(self, run_id: str) -> AsyncGenerator[Event]:
        """The events so far, without waiting for more."""
        return self._connection.stored(route("runs", run_id, "events"))

    async def cancel(self, run_id: str) -> bool:
        """False if the run had already ended."""
        return bool((await self.request("DELETE", route("runs", run_id)))["cancelled"])

    async def decide(self, run_id: str, approval_id: str, *, approve: bool, reason: str | None = None) -> None:
        """The first decision stands: a later one raises Conflict."""
        decision = {"approve": approve, "reason": reason}
        await self.request("POST", route("runs", run_id, "approvals", approval_id), json=decision)

    async def get_run(self, run_id: str) -> RunDetail:
        return RunDetail.model_validate(await self.request("GET", route("runs", run_id)), extra="ignore")

    async def list_runs(
        self, *, profile: str | None = None, status: RunStatus | None = None, limit: int | None = 50
    ) -> list[RunSummary]:
        """Newest first."""
        found = await self.listing("/api/runs", {"profile": profile, "status": status}, limit=limit)
        return [RunSummary.model_validate(item, extra="ignore") for item in found.items]

    async def get_session(self, session_id: str) -> Session:
        return Session.model_validate(await self.request("GET", route("sessions", session_id)))

    async def list_sessions(self, *, profile: str | None = None, limit: int | None = 50) -> list[Session]:
        """Most recently used first."""
        found = await self.listing("/api/sessions", {"profile": profile}, limit=limit)
        return [Session.model_validate(item) for item in found.items]

    async def end_session(self, session_id: str) -> None:
        """Cancels its run, removes its sandbox, and deletes its conversation and workspace."""
        await self.request("DELETE", route("sessions", session_id))

    async def get_profile(self, name: str) -> Profile:
        return Profile.model_validate(await self.request("GET", route("profiles", name)), extra="ignore")

    async def list_profiles(self) -> list[Profile]:
        return [Profile.model_validate(item, extra="ignore") for item in (await self.listing("/api/profiles")).items]

    async def put_profile(self, profile: Profile) -> bool:
        """Creates or replaces it. True if it is new."""
        return await self.put("profiles", profile.name, profile.to_wire())

    async def delete_profile(self, name: str) -> None:
        await self.request("DELETE", route("profiles", name))

    async def topology(self) -> list[RunnerTopology]:
        return [RunnerTopology.model_validate(item) for item in await self.request("GET", "/api/topology")]

    async def put(self, collection: str, name: str, fields: Mapping[str, Any]) -> bool:
        """Creates or replaces a member of `secrets`, `skills`, `mcp-servers` and the like. True if it is new."""
        try:
            await self.request("PUT", route(collection, name), json=fields)
        except NotFound:
            await self.request("POST", route(collection), json={**fields, "name": name})
            return True
        return False

    async def request(
        self,
        method: str,
        path: str,
        *,
        json: Any = None,
        content: bytes | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> Any:
        """Any route that answers JSON, with the same errors and retries."""
        return (await self._connection.call(method.upper(), path, json=json, content=content, params=_given(params)))[0]

    async def listing(self, path: str, params: Mapping[str, Any] | None = None, *, limit: int | None = None) -> Listing:
        """Any list route's items, over as many pages as it takes."""
        items: list[dict[str, Any]] = []
        while True:
            paging = {"offset": len(items), "limit": min(PAGE_SIZE, limit - len(items)) if limit else PAGE_SIZE}
            body, headers = await self._connection.call("GET", path, params=_given({**(params or {}), **paging}))
            # Some routes wrap their list in an object.
            page = body if isinstance(body, list) else next(one for one in body.values() if isinstance(one, list))
            items += page
            total = int(headers.get("x-total-count", len(items)))
            if not page or len(items) >= min(total, limit or total):
                return Listing(items[: limit or None], total)


def _given(params: Mapping[str, Any] | None) -> dict[str, Any] | None:
    return {name: value for name, value in (params or {}).items() if value is not None} or None
