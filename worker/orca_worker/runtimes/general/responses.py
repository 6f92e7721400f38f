"""OpenAI's Responses API. The provider stores nothing: reasoning comes back encrypted, and is replayed."""

from types import ModuleType
from typing import ClassVar

import openai

from orca_core.codec import Json
from orca_worker.runtimes.general import model
from orca_worker.runtimes.general.model import Call
from orca_worker.turn import ToolResult


class Model(model.Model):
    sdk: ClassVar[ModuleType] = openai

    def begin(self) -> bytes:
        self._items: list[Json] = []
        tools = [
            {
                "type": "function",
                "name": tool["name"],
                "description": tool["description"],
                "parameters": tool["inputSchema"],
                "strict": False,
            }
            for tool in self.turn.envelope["toolkit"]
        ]
        fields = {
            "tools": tools,
            "instructions": self.system_prompt,
            "max_output_tokens": self.gateway["maxOutputTokens"],
        }
        return self.body(fields | {"store": False}, "input")

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self.turn.text(event["delta"])
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed":
                self.finished = True
            case "response.incomplete":
                reason = (event["response"].get("incomplete_details") or {}).get("reason")
                if reason != "max_output_tokens":
                    raise self.turn.provider_failure("stopped the reply", reason)
                self.finished = True
                self.turn.cut_short()
            case "response.failed":
                raise self.turn.provider_failure("failed in mid-stream", event["response"].get("error"))

    def reply(self) -> tuple[list[Json], list[Call]]:
        # Reasoning that was cut off before its message or call cannot be replayed.
        while self._items and self._items[-1]["type"] == "reasoning":
            self._items.pop()
        calls = (item for item in self._items if item["type"] == "function_call")
        return self._items, [Call(item["call_id"], item["name"], item["arguments"]) for item in calls]

    def tool_results(self, results: list[tuple[Call, ToolResult]]) -> list[Json]:
        return [{"type": "function_call_output", "call_id": call.id, "output": result.text} for call, result in results]
