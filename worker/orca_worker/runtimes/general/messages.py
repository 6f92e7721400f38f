"""Anthropic's Messages API."""

from contextlib import suppress
from types import ModuleType
from typing import ClassVar

import anthropic

from orca_core.codec import Json, loads
from orca_core.errors import Invalid
from orca_worker.runtimes.general import model
from orca_worker.runtimes.general.model import Call
from orca_worker.turn import ToolResult

# The API demands a figure.
_MAX_TOKENS = 16_384


class Model(model.Model):
    sdk: ClassVar[ModuleType] = anthropic

    def begin(self) -> bytes:
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}
        tools = [
            {"name": tool["name"], "description": tool["description"], "input_schema": tool["inputSchema"]}
            for tool in self.turn.envelope["toolkit"]
        ]
        fields = {
            "tools": tools,
            "system": self.system_prompt,
            "max_tokens": self.gateway["maxOutputTokens"] or _MAX_TOKENS,
        }
        return self.body(fields | {"cache_control": {"type": "ephemeral"}}, "messages")

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                for name, piece in event["delta"].items():
                    if name != "type" and isinstance(piece, str):
                        self._pieces.setdefault((event["index"], name), []).append(piece)
                if text := event["delta"].get("text"):
                    self.turn.text(text)
            case "message_delta" if event["delta"].get("stop_reason") == "max_tokens":
                self.turn.cut_short()
            case "message_delta" if event["delta"].get("stop_reason") == "model_context_window_exceeded":
                self.turn.progress("the model stopped at the end of its context window")
            case "message_delta" if event["delta"].get("stop_reason") == "refusal":
                raise self.turn.provider_failure("stopped the reply", "refusal")
            case "message_stop":
                self.finished = True

    def reply(self) -> tuple[list[Json], list[Call]]:
        for (index, name), pieces in self._pieces.items():
            self._blocks[index][name] = "".join(pieces)
        calls = []
        for block in self._blocks.values():
            if block["type"] == "tool_use":
                calls.append(Call(block["id"], block["name"], block.pop("partial_json", "")))
                with suppress(Invalid):
                    if isinstance(arguments := loads(calls[-1].arguments.encode()), dict):
                        block["input"] = arguments
        # The API refuses empty text and empty messages in a history.
        content = [block for block in self._blocks.values() if block["type"] != "text" or block["text"].strip()]
        return [{"role": "assistant", "content": content}] if content else [], calls

    def tool_results(self, results: list[tuple[Call, ToolResult]]) -> list[Json]:
        content = [
            {"type": "tool_result", "tool_use_id": call.id, "content": result.text, "is_error": result.is_error}
            for call, result in results
        ]
        return [{"role": "user", "content": content}]
