"""Runs that start other runs. A child goes through a conductor like any run, so it may land on any runner."""

import asyncio
import logging
import secrets
from functools import partial

import aiohttp

from orca_core import events, peers
from orca_core.codec import Json, dumps, loads
from orca_core.dispatch import Lineage, Submission
from orca_core.errors import Forbidden, NotFound, OrcaError, Unavailable
from orca_core.limits import DELEGATION_DEPTH
from orca_core.store import runs as stored
from orca_core.wire import SubTask
from orca_runner import budget
from orca_runner.journal import persistently
from orca_runner.run import Run
lazy from orca_runner.runner import Runner

log = logging.getLogger(__name__)
_CHILDREN_PER_RUN = 100
_ATTEMPTS = 20


class Delegation:
    def __init__(self, runner: Runner, http: aiohttp.ClientSession) -> None:
        self._runner = runner
        self._http = http

    async def start(self, parent: Run, profile_name: str, prompt: str, traceparent: str | None) -> str:
        session = parent.session
        if profile_name not in (allowed := session.profile.delegates or []):
            raise Forbidden(
                f"this profile may delegate only to those in its `delegates`: {', '.join(allowed) or 'none'}"
            )
        if parent.depth >= DELEGATION_DEPTH:
            raise Forbidden(f"delegation goes at most {DELEGATION_DEPTH} levels deep")
        if len(parent.children) >= _CHILDREN_PER_RUN:
            raise Forbidden(f"a run may delegate at most {_CHILDREN_PER_RUN} runs")
        max_tokens, max_turns = budget.tree_limits(parent)
        submission = Submission(
            tenant=session.tenant,
            task=SubTask(profile=profile_name, prompt=prompt, parent_id=parent.id),
            idempotency_key=f"delegated-{secrets.token_hex(16)}",
            scope=session.metadata["scope"],
            lineage=Lineage(
                root_id=parent.root_id,
                parent_id=parent.id,
                depth=parent.depth + 1,
                max_tokens=max_tokens,
                max_turns=max_turns,
            ),
            traceparent=traceparent,
        )
        child_id: str = (await self._post("/internal/runs", submission))["runId"]
        parent.children.append(child_id)
        parent.progress(f"delegated to {profile_name}", child={"runId": child_id, "profile": profile_name})
        return child_id

    async def report(self, parent: Run, child_id: str, *, wait: bool) -> Json:
        """The child's status and, once it has ended, its last message."""
        await self._require_own(parent, child_id)
        store, pause = self._runner.store, 0.01
        while True:
            child = await persistently(partial(store.read, stored.find, parent.session.tenant, child_id))
            if child.status != "running":
                last = await persistently(partial(store.read, stored.last_seq, child_id))
                terminal = (await persistently(partial(store.read, stored.events_after, child_id, last - 1)))[0]
                field = "answer" if events.has_type(terminal, "result") else "error"
                return {"runId": child_id, "status": child.status, field: loads(terminal)["message"]}
            if not wait:
                return {"runId": child_id, "status": child.status}
            if local := self._runner.runs.find(child_id):
                await local.log.wait_closed(5)
            else:
                await asyncio.sleep(pause := min(pause * 1.5, 0.25))

    async def cancel(self, parent: Run, child_id: str) -> None:
        await self._require_own(parent, child_id)
        await self._post("/internal/runs/cancel", {"tenant": parent.session.tenant, "runIds": [child_id]})

    def cancel_children(self, parent: Run) -> None:
        """For speed only: conductors also look for children whose parent has ended."""

        async def cancel() -> None:
            try:
                await self._post("/internal/runs/cancel", {"tenant": parent.session.tenant, "runIds": parent.children})
            except OrcaError as error:
                log.warning("the children of run %s are left for a conductor to cancel: %s", parent.id, error)

        if parent.children:
            self._runner.tasks.start(cancel())

    async def show_on_root(self, run: Run, fields: Json) -> None:
        await self._post(f"/internal/runs/{run.root_id}/progress", fields)

    async def _require_own(self, parent: Run, child_id: str) -> None:
        """A later run of the session may ask after an earlier one's child."""
        if child_id not in parent.children:
            tenant = parent.session.tenant
            child = await self._runner.store.read(stored.find, tenant, child_id)
            earlier = child.parent_id and await self._runner.store.read(stored.find, tenant, child.parent_id)
            if not earlier or earlier.session_id != parent.session.id:
                raise NotFound(f"no run {child_id!r}")

    async def _post(self, path: str, body: object) -> Json:
        """Each of these calls is safe to repeat, so they outlast a conductor's restart."""
        url = self._runner.settings.conductor_url
        if url is None:
            raise OrcaError("delegation needs ORCA_CONDUCTOR_URL on the runner")
        for _ in range(_ATTEMPTS):
            try:
                async with (
                    asyncio.timeout(60),
                    self._http.post(url + path, data=dumps(body, by_alias=True)) as response,
                ):
                    await peers.check(response)
                    answer: Json = loads(await response.read())
                    return answer
            except (aiohttp.ClientError, TimeoutError, Unavailable) as error:
                problem = error
                await asyncio.sleep(0.5)
        raise Unavailable(f"no conductor answers: {problem}")
