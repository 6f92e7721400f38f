"""Turns a run envelope into NDJSON events, the same way for both transports."""

import asyncio
import logging
from collections.abc import AsyncGenerator

import aiohttp

from orca_core import peers
from orca_core.envelope import Envelope
from orca_core.errors import NotFound, OrcaError, TooLarge
from orca_core.limits import CONVERSATION_BYTES, mebibytes
from orca_core.settings import WorkerSettings
from orca_worker import conversations, runtimes
from orca_worker.backoff import retrying
from orca_worker.conversations import Conversations
from orca_worker.outbox import Outbox, state_events
from orca_worker.turn import Turn, Unrestorable

log = logging.getLogger(__name__)


class Agent:
    def __init__(self, settings: WorkerSettings, http: aiohttp.ClientSession, kept: Conversations) -> None:
        self._settings = settings
        self._http = http
        self._kept = kept
        self.inflight = 0
        self.runs_served = 0

    async def run(self, envelope: Envelope) -> AsyncGenerator[bytes]:
        """Closing the generator cancels the run."""
        outbox = Outbox()
        work = asyncio.create_task(self._work(envelope, outbox))
        self.inflight += 1
        try:
            async for chunk in outbox.chunks():
                yield chunk
        finally:
            self.inflight -= 1
            self.runs_served += 1
            if not work.done():
                work.cancel()
                await asyncio.wait([work], timeout=10)

    async def _work(self, envelope: Envelope, outbox: Outbox) -> None:
        try:
            await self._converse(envelope, outbox)
        except OrcaError as error:
            outbox.event({"type": "error", "message": str(error)})
        except aiohttp.ClientError as error:
            outbox.event({"type": "error", "message": f"the worker lost its connection to the runner: {error}"})
        except Exception as error:
            log.exception("the run failed", extra={"run_id": envelope["runId"], "session_id": envelope["sessionId"]})
            outbox.event({"type": "error", "message": f"the worker failed: {type(error).__name__}: {error}"})
        finally:
            outbox.close()

    async def _converse(self, envelope: Envelope, outbox: Outbox) -> None:
        name = envelope["profile"]["runtime"]
        runtime = await runtimes.load(name, self._settings.mode)
        shape = f"{name}/{envelope['gateway']['dialect']}"
        header = conversations.header(shape)
        turn = Turn(envelope, outbox, self._http, self._settings)
        try:
            stored = await self._stored(turn, shape)
            turn.history = stored[len(header) :]
            await runtime.run(turn)
        except Unrestorable as error:
            outbox.event({"type": "state_lost", "message": str(error)})
            stored, turn.history, turn.runtime_session_id = b"", b"", None
            await runtime.run(turn)
        bundle = header + turn.history
        if len(bundle) > CONVERSATION_BYTES:
            raise TooLarge(
                f"the conversation is over the limit of {mebibytes(CONVERSATION_BYTES)}: start a new session"
            )
        self._kept.keep(envelope["sessionId"], envelope["runId"], bundle)
        appended = bool(stored) and bundle.startswith(stored)
        for event in state_events(bundle[len(stored) :] if appended else bundle):
            outbox.event(event)
        outbox.event(
            {
                "type": "result",
                "message": turn.answer,
                "reset": not appended,
                "runtimeSessionId": turn.runtime_session_id,
            }
        )

    async def _stored(self, turn: Turn, shape: str) -> bytes:
        checkpoint = turn.envelope["checkpoint"]
        if checkpoint is None:
            return b""
        if bundle := self._kept.get(turn.envelope["sessionId"], checkpoint):
            return bundle

        async def download() -> bytes:
            url = f"{turn.envelope['sessionUrl']}/state/conversation"
            async with self._http.get(url, headers=turn.authorization) as response:
                await peers.check(response)
                return await response.read()

        try:
            bundle = await retrying(download)
        except NotFound as error:
            raise Unrestorable(str(error)) from None
        conversations.verify(bundle, shape)
        return bundle
