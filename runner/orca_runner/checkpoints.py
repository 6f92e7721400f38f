"""Storing and serving the parts of a session's state bundle. The runner never looks inside them."""

import asyncio
import binascii
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from functools import partial

from orca_core.codec import Json
from orca_core.envelope import Part
from orca_core.errors import Invalid, NotFound, OrcaError, TooLarge
from orca_core.limits import CONVERSATION_BYTES, STATE_CHUNK_BYTES, mebibytes
from orca_core.store import state
from orca_core.store.commits import Change
from orca_core.store.database import Database
from orca_runner.journal import Journal, persistently
from orca_runner.session import Session, StoredPart
lazy from orca_runner.run import Run

CONVERSATION_QUOTA = CONVERSATION_BYTES
_STAGE_BYTES = 8 * STATE_CHUNK_BYTES
_READ_CHUNKS = 64
_COMPACT_ABOVE_CHUNKS = 64


class Checkpoint:
    """New bytes for one part, written past its end as they arrive. They count once `seal` has been committed."""

    def __init__(self, journal: Journal, session: Session, part: Part, name: str, quota: int) -> None:
        self._journal = journal
        self._session = session
        self._part: Part = part
        self._name = name
        self._quota = quota
        self._buffer = bytearray()
        self._size = 0
        self._staged = 0

    async def add(self, event: Json) -> None:
        try:
            data = binascii.a2b_base64(event["data"], strict_mode=True)
        except KeyError, TypeError, ValueError:
            raise Invalid("the worker sent malformed state") from None
        self._buffer += data
        self._size += len(data)
        self.require_room(reset=True)
        if len(self._buffer) >= _STAGE_BYTES:
            change = self._session.change()
            self._stage(change)
            await self._journal.commit(change)

    async def receive(self, answer: AsyncIterator[list[Json]], change: Change) -> None:
        """Takes the answer to an export_state command."""
        async for events in answer:
            for event in events:
                if event.get("type") == "state":
                    await self.add(event)
                    continue
                if event.get("type") != "result":
                    raise OrcaError(str(event.get("message"))[:1000])
                if event.get("changed"):
                    self.require_room(reset=bool(event.get("reset")))
                    self.seal(change, reset=bool(event.get("reset")))
                return
        raise OrcaError("its export was cut short")

    def require_room(self, *, reset: bool) -> None:
        if self._size + (0 if reset else self._session.part(self._part)["bytes"]) > self._quota:
            raise TooLarge(f"the session's {self._part} is over its storage quota of {mebibytes(self._quota)}")

    def seal(self, change: Change, *, reset: bool) -> None:
        self._stage(change)
        old = self._session.part(self._part)
        if reset and old["start"] < old["end"]:
            change.state_edits.append(state.Edit(self._part, below=old["end"]))
        start, size = (old["end"], 0) if reset else (old["start"], old["bytes"])
        new = StoredPart(start=start, end=old["end"] + self._staged, bytes=size + self._size, checkpoint=self._name)
        metadata = self._session.metadata
        metadata["state"] = {**metadata["state"], self._part: new}
        # Parts that are sealed into one change are one revision of the bundle.
        if all(chunk["part"] == self._part for chunk in change.chunks):
            metadata["stateRev"] += 1

    def _stage(self, change: Change) -> None:
        session, data, self._buffer = self._session, bytes(self._buffer), bytearray()
        for offset in range(0, len(data), STATE_CHUNK_BYTES):
            position = session.part(self._part)["end"] + self._staged
            change.chunks.append(
                state.row(session.tenant, session.id, self._part, position, data[offset : offset + STATE_CHUNK_BYTES])
            )
            self._staged += 1


async def compact_conversation(journal: Journal, session: Session, change: Change) -> None:
    """A conversation gains a chunk with each run. Before it hibernates, a long one is stored again in one piece."""
    stored = session.part("conversation")
    spare_chunks = stored["end"] - stored["start"] - stored["bytes"] // STATE_CHUNK_BYTES
    if not (session.sandbox and stored["checkpoint"] and spare_chunks > _COMPACT_ABOVE_CHUNKS):
        return
    command = {
        "type": "export_state",
        "part": "conversation",
        "sessionId": session.id,
        "checkpoint": stored["checkpoint"],
    }
    with suppress(OrcaError, TimeoutError):
        async with asyncio.timeout(30), session.sandbox.ask(command) as answer:
            await Checkpoint(journal, session, "conversation", stored["checkpoint"], CONVERSATION_QUOTA).receive(
                answer, change
            )


async def set_aside(run: Run, part: Part, why: str) -> None:
    """Starts a part afresh. What could not be restored is kept under another name."""
    session, journal = run.session, run.runner.journal
    old = session.part(part)
    if old["checkpoint"] is None:
        return
    kept_as = f"{part}.unreadable.{old['checkpoint']}"
    empty = StoredPart(start=old["end"], end=old["end"], bytes=0, checkpoint=None)
    session.metadata["state"] = {**session.metadata["state"], part: empty}
    change = session.change()
    change.session = session.columns(journal.lease.id, run.id)
    change.state_edits.append(state.Edit(part, below=old["end"], keep_as=kept_as))
    run.emit("progress", message=f"the session's {part} could not be restored ({why}), so the run starts without it")
    await journal.commit(change, run.log.stage(change))


async def download(store: Database, session: Session, part: Part) -> AsyncGenerator[bytes]:
    stored = session.part(part)
    start, end = stored["start"], stored["end"]
    if not await store.read(state.is_whole, session.id, part, start, end):
        raise NotFound("it is missing from the store")
    step = max(1, min(_READ_CHUNKS, _STAGE_BYTES * (end - start) // max(1, stored["bytes"])))

    async def chunks() -> AsyncGenerator[bytes]:
        for first in range(start, end, step):
            rows = await persistently(partial(store.read, state.read, session.id, part, first, min(end, first + step)))
            yield b"".join(row.data for row in rows)

    return chunks()
