"""The `codex` runtime: the Codex SDK and its app server. The thread's rollout file is the conversation."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from openai_codex import CodexConfig
from openai_codex.client import CodexClient
from openai_codex.errors import CodexError, JsonRpcError

from orca_core.codec import Json
from orca_worker.runtimes.codex import config
from orca_worker.runtimes.codex.reader import Reader, WindowExceeded
from orca_worker.runtimes.vendor import running
from orca_worker.runtimes.vendor.home import Home
from orca_worker.turn import RunFailed, Turn, Unrestorable

_CARRY_ON = "Carry on from where you stopped."
_WRITING_CHECKS = 400


async def run(turn: Turn) -> None:
    await running.run(turn, (turn.settings.codex_home or turn.settings.state_dir / "codex").absolute(), _converse)


async def _converse(turn: Turn, home: Home) -> None:
    server = _Server(turn, await config.build(turn, home))
    try:
        thread_id, rollout = await server.open_thread(home)
        prompt = turn.envelope["subtask"]["prompt"]
        try:
            turn_id = await server.take_turn(thread_id, prompt)
        except WindowExceeded:
            # Codex summarises a full thread only when the next turn starts.
            turn_id = await server.take_turn(thread_id, _CARRY_ON if turn.has_acted else prompt)
        turn.history, turn.runtime_session_id = await _through(turn_id, rollout), thread_id
    except (CodexError, BrokenPipeError) as error:
        raise RunFailed(f"the Codex CLI failed: {str(error)[:2000]}") from None
    finally:
        home.kill()
        await server.close()


async def _through(turn_id: str, rollout: Path) -> bytes:
    """The rollout's whole lines, once they record the turn's end: Codex writes them in the background."""
    ending = re.compile(b'"type":"task_complete".*"%s"' % re.escape(turn_id.encode()))
    for _ in range(_WRITING_CHECKS):
        data = await asyncio.to_thread(rollout.read_bytes)
        if ending.search(lines := data[: data.rfind(b"\n") + 1]):
            return lines
        await asyncio.sleep(0.05)
    raise RunFailed("the Codex CLI did not save the conversation: check that the worker's disk has room")


class _Server:
    """The SDK's blocking client, on a thread of its own: its async one would hold one of the event loop's few."""

    def __init__(self, turn: Turn, settings: CodexConfig) -> None:
        self._turn = turn
        # The SDK's own handler would accept any command that asks for approval.
        self._client = CodexClient(settings, approval_handler=lambda _method, _params: {"decision": "decline"})
        self._thread = ThreadPoolExecutor(1)

    async def _call[T](self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    async def open_thread(self, home: Home) -> tuple[str, Path]:
        """Its id and its rollout."""
        await self._call(self._client.start)
        await self._call(self._client.initialize)
        setup: Json = {"baseInstructions": self._turn.envelope["profile"]["systemPrompt"], "cwd": str(home.cwd)}
        thread_id = running.resumed_id(self._turn)
        if thread_id is None:
            thread = (await self._call(self._client.thread_start, setup)).thread
            return thread.id, Path(str(thread.path))
        # Codex finds a rollout by the id in its name, whatever the date.
        name = f"sessions/2000/01/01/rollout-2000-01-01T00-00-00-{thread_id}.jsonl"
        rollout = await self._call(home.write, name, self._turn.history)
        try:
            await self._call(self._client.thread_resume, thread_id, setup | {"excludeTurns": True})
        except JsonRpcError as error:
            if "rollout" not in error.message:
                raise
            raise Unrestorable("the Codex CLI cannot read it") from None
        return thread_id, rollout

    async def take_turn(self, thread_id: str, prompt: str) -> str:
        turn_id = (await self._call(self._client.turn_start, thread_id, prompt)).turn.id
        reader = Reader(self._turn)
        while not reader.finished:
            reader.read((await self._call(self._client.next_turn_notification, turn_id)).payload)
        return turn_id

    async def close(self) -> None:
        closing = self._thread.submit(self._client.close)
        self._thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wait([asyncio.wrap_future(closing)]))
