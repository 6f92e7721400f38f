"""Turns the Claude CLI's messages into a run's text, notices and failure."""

import re

from claude_agent_sdk import AssistantMessage, Message, ResultMessage, StreamEvent, SystemMessage, TextBlock

from orca_core.codec import Json
from orca_core.toolsets import EXTERNAL_PREFIX
from orca_worker.runtimes.vendor import running
from orca_worker.turn import RunFailed, Turn

# What the CLI writes around the provider's own words. Its advice names the gateway, which is not at fault.
_WRAPPING = re.compile(r"^.*?API Error: (\d{3} |Request rejected \(\d{3}\) · )?|\. This is a server-side issue.*")


class Reader:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._tools: list[str] = []
        self._streamed_id: str | None = None
        self._in_mid_reply = False
        self._cut_short = False
        self.finished = False
        self.last_entry = ""
        """The id that the model's latest message has in the transcript."""

    def read(self, message: Message) -> None:
        match message:
            case StreamEvent(parent_tool_use_id=None):
                self._read_event(message.event)
            case AssistantMessage(parent_tool_use_id=None, error=None):
                self.last_entry = message.uuid or ""
                # The CLI asks again without streaming when a server has no streaming route.
                for block in message.content:
                    if isinstance(block, TextBlock) and message.message_id != self._streamed_id:
                        self._turn.text(block.text)
            case SystemMessage(subtype="init"):
                self._begin(message.data)
            case SystemMessage(subtype="api_retry") if self._in_mid_reply:
                raise running.broken_off(self._turn)
            case SystemMessage(subtype="compact_boundary"):
                self._turn.progress(running.SUMMARISED)
            case ResultMessage():
                self._end(message)

    def _begin(self, setup: Json) -> None:
        self._tools = setup["tools"]
        for server in setup["mcp_servers"]:
            # The CLI would carry on without the tools.
            if server["status"] != "connected":
                raise RunFailed(f"the Claude CLI could not reach the runner for the tools of {server['name']}")

    def _read_event(self, event: Json) -> None:
        match event:
            case {"type": "message_start"}:
                self._streamed_id = event["message"].get("id")
            case {"type": "content_block_delta", "delta": {"text": text}} if text:
                self._in_mid_reply = True
                self._turn.text(text)
            case {"type": "content_block_start", "content_block": {"type": "tool_use", "name": name}}:
                if name in self._tools and name.startswith(EXTERNAL_PREFIX):
                    self._turn.calling_tool()
                elif name in self._tools:
                    self._turn.calling_host_tool(name)
            case {"type": "message_delta", "delta": {"stop_reason": reason}} if reason:
                self._in_mid_reply, self._cut_short = False, reason == "max_tokens"
                if self._cut_short:
                    self._turn.cut_short()

    def _end(self, result: ResultMessage) -> None:
        status = result.api_error_status
        # After a few replies in a row have been cut short the CLI gives up, and what they said is the answer.
        if result.is_error and not (self._cut_short and "output token maximum" in (result.result or "")):
            if result.errors:
                raise RunFailed(f"the Claude CLI failed: {'; '.join(result.errors)[:2000]}")
            what = f"answered {status}" if status else "failed"
            raise self._turn.provider_failure(what, running.parsed(_WRAPPING.sub("", result.result or result.subtype)))
        self.finished = True
