"""Turns the notifications of one Codex turn into a run's text, notices and failure."""

import re

from openai_codex.generated import v2_all as protocol

from orca_worker.runtimes.vendor import running
from orca_worker.turn import ContextFull, RunFailed, Turn

# Codex reports these as MCP calls, but they call no tool.
_RESOURCE_TOOLS = ("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource")
_STATUS = re.compile(r"(?:unexpected status|last status:) (\d{3}) (?:[^:]*: )?(.*?)(?:, url: .*)?$", re.DOTALL)
_BROKEN_STREAM = "stream disconnected before completion: "


class WindowExceeded(ContextFull):
    """Codex has understood that its thread is too long."""


class Reader:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._streamed_id: str | None = None
        self.finished = False

    def read(self, notification: object) -> None:
        match notification:
            case protocol.AgentMessageDeltaNotification():
                self._streamed_id = notification.item_id
                self._turn.text(notification.delta)
            case protocol.ItemStartedNotification():
                self._started(notification.item.root)
            case protocol.ItemCompletedNotification():
                self._completed(notification.item.root)
            case protocol.ErrorNotification(will_retry=True) if self._streamed_id:
                raise running.broken_off(self._turn)
            case protocol.TurnCompletedNotification():
                self._end(notification.turn)

    def _started(self, item: object) -> None:
        match item:
            case protocol.McpToolCallThreadItem() if item.tool not in _RESOURCE_TOOLS:
                self._turn.calling_tool()
            case protocol.CommandExecutionThreadItem() | protocol.FileChangeThreadItem():
                self._turn.calling_host_tool(item.type)

    def _completed(self, item: object) -> None:
        match item:
            case protocol.AgentMessageThreadItem():
                if item.text and item.id != self._streamed_id:
                    self._turn.text(item.text)
                self._streamed_id = None
                self._turn.end_paragraph()
            case protocol.ContextCompactionThreadItem():
                self._turn.progress(running.SUMMARISED)

    def _end(self, ended: protocol.Turn) -> None:
        if ended.error and "reason: max_output_tokens" in ended.error.message:
            self._turn.cut_short()
        elif ended.error:
            raise self._failure(ended.error)
        elif ended.status != protocol.TurnStatus.completed:
            raise RunFailed("the Codex CLI stopped before it had answered")
        self.finished = True

    def _failure(self, error: protocol.TurnError) -> RunFailed:
        kind, message = error.codex_error_info and error.codex_error_info.root, error.message
        if kind == protocol.CodexErrorInfoValue.context_window_exceeded:
            return WindowExceeded(self._turn.provider_failure("failed", "the input exceeds the context window"))
        if kind == protocol.CodexErrorInfoValue.internal_server_error:
            return self._turn.provider_failure("answered 500", message)
        if answer := _STATUS.search(message):
            return self._turn.provider_failure(f"answered {answer[1]}", running.parsed(answer[2]))
        if message.startswith(_BROKEN_STREAM):
            return self._turn.provider_failure("sent a broken stream", message.removeprefix(_BROKEN_STREAM))
        # Of a 400, and of no other status, Codex gives the bare body.
        detail = running.parsed(message)
        return self._turn.provider_failure("answered 400" if isinstance(detail, dict) else "failed", detail)
