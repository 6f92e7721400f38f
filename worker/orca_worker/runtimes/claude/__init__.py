"""The `claude` runtime: the Claude Agent SDK and its CLI. The CLI's transcript is the conversation."""

import asyncio
import uuid
from collections import deque

from claude_agent_sdk import ClaudeSDKClient, ClaudeSDKError

from orca_worker.runtimes.claude import options
from orca_worker.runtimes.claude.reader import Reader
from orca_worker.runtimes.vendor import running
from orca_worker.runtimes.vendor.home import Home
from orca_worker.turn import RunFailed, Turn, Unrestorable


async def run(turn: Turn) -> None:
    await running.run(turn, turn.settings.state_dir / "claude", _converse)


async def _converse(turn: Turn, home: Home) -> None:
    session_id = running.resumed_id(turn) or str(uuid.uuid4())
    transcript = home.path / options.transcript(session_id)
    if turn.history:
        await asyncio.to_thread(home.write, options.transcript(session_id), turn.history)
    complaints: deque[str] = deque(maxlen=10)
    reader = Reader(turn)
    try:
        # Leaving the block lets the CLI exit, which completes its transcript.
        async with ClaudeSDKClient(options.build(turn, home, session_id, complaints.append)) as client:
            try:
                await client.query(turn.envelope["subtask"]["prompt"])
                async for message in client.receive_response():
                    reader.read(message)
            except Exception:
                home.kill()
                raise
    except ClaudeSDKError as error:
        cause = " ".join((str(error).partition("\n")[0], *complaints))[:2000]
        if "No conversation found" in cause:
            raise Unrestorable("the Claude CLI finds no messages in it") from None
        raise RunFailed(f"the Claude CLI failed: {cause}") from None
    if not reader.finished:
        raise RunFailed("the Claude CLI stopped before it had answered")
    history = await asyncio.to_thread(transcript.read_bytes)
    if reader.last_entry.encode() not in history or not history.endswith(b"\n"):
        raise RunFailed("the Claude CLI did not save the conversation: check that the worker's disk has room")
    turn.history, turn.runtime_session_id = history, session_id
