"""A session while this runner holds it."""

import asyncio
import time
from typing import NotRequired, Self, TypedDict

from orca_core.codec import Json, timestamp
from orca_core.envelope import Part
from orca_core.profiles import Profile, seconds
from orca_core.store.commits import Change
from orca_core.store.sql import Row
from orca_runner.sandboxes.sandbox import Sandbox
lazy from orca_runner.run import Run


class StoredPart(TypedDict):
    """The live chunks of one part of the state bundle."""

    start: int
    end: int
    bytes: int
    checkpoint: str | None


class Metadata(TypedDict):
    runtime: str
    runtimeSessionId: str | None
    stateRev: int
    runCount: int
    lastRunStatus: NotRequired[str]
    scope: str | None
    state: dict[Part, StoredPart]
    """Replaced, never changed in place: a queued commit may still refer to it."""
    unsettledRuns: list[str]
    notices: list[str]
    """What happened to the session while no run was there to show it."""


class Session:
    def __init__(self, session_id: str, tenant: str, profile: Profile, toolkit: list[str], scope: str | None) -> None:
        self.id = session_id
        self.tenant = tenant
        self.profile = profile
        self.toolkit = toolkit
        own_timeout = profile.sandbox and profile.sandbox.idle_timeout
        self.own_idle_seconds = seconds(own_timeout) if own_timeout else None
        self.epoch = 1
        self.stored = False
        self.status = "idle"
        self.last_used_at = time.time()
        self.last_prompt: str | None = None
        self.metadata = Metadata(
            runtime=profile.runtime,
            runtimeSessionId=None,
            stateRev=0,
            runCount=0,
            scope=scope,
            state={},
            unsettledRuns=[],
            notices=[],
        )
        self.token = ""
        self.run: Run | None = None
        self.sandbox: Sandbox | None = None
        self.workspace_lock = asyncio.Lock()
        self.leaving: asyncio.Task[None] | None = None
        """Its hibernation, once that has begun."""
        self.gone = False

    @classmethod
    def hydrated(cls, row: Row) -> Self:
        session = cls(
            row.id, row.tenant, Profile.model_validate(row.snapshot["profile"]), row.snapshot["toolkit"], None
        )
        session.epoch, session.stored, session.status = row.epoch, True, row.status
        session.last_prompt, session.metadata = row.last_prompt, row.metadata
        return session

    @property
    def idle(self) -> bool:
        return self.stored and not (self.run or self.leaving)

    def part(self, part: Part) -> StoredPart:
        return self.metadata["state"].get(part) or StoredPart(start=0, end=0, bytes=0, checkpoint=None)

    def notice(self, message: str) -> None:
        if self.run and not self.run.closed:
            self.run.progress(message)
        else:
            self.metadata["notices"] = [*self.metadata["notices"][-9:], message.replace("\0", "")]

    def change(self) -> Change:
        return Change(self.id, self.epoch)

    def columns(self, owner: str | None, run_id: str | None = None) -> Json:
        """Every column that changes in a session's life."""
        return {
            "owner": owner,
            "status": self.status,
            "run_id": run_id,
            "sandboxed": bool(owner and self.sandbox),
            "last_used_at": self.last_used_at,
            "last_prompt": self.last_prompt,
            "metadata": {**self.metadata, "lastUsedAt": timestamp(self.last_used_at)},
        }

    def new_row(self, columns: Json) -> Json:
        fixed = {"id": self.id, "tenant": self.tenant, "profile": self.profile.name, "created_at": self.last_used_at}
        return fixed | columns | {"epoch": self.epoch, "snapshot": {"profile": self.profile, "toolkit": self.toolkit}}
