"""OpenAI's Chat Completions, which Google, Groq and most self-hosted servers also speak."""

from types import ModuleType
from typing import ClassVar

import openai

from orca_core import ids
from orca_core.codec import Json
from orca_worker.runtimes.general import model
from orca_worker.runtimes.general.model import Call
from orca_worker.turn import ToolResult

# Providers stream these beside the text, but refuse them in a request.
_NOT_REPLAYED = {"role", "content", "refusal", "tool_calls", "reasoning", "channel", "annotations"}


class Model(model.Model):
    sdk: ClassVar[ModuleType] = openai

    def begin(self) -> bytes:
        self._text: list[str] = []
        self._calls: dict[object, Json] = {}
        self._extras: Json = {}
        tools = [
            {
                "type": "function",
                "function": {
                    "name": tool["name"],
                    "description": tool["description"],
                    "parameters": tool["inputSchema"],
                },
            }
            for tool in self.turn.envelope["toolkit"]
        ]
        return self.body(
            {
                "tools": tools,
                "stream_options": {"include_usage": True},
                "max_completion_tokens": self.gateway["maxOutputTokens"],
            },
            "messages",
            {"role": "system", "content": self.system_prompt} if self.system_prompt else None,
        )

    def read(self, event: Json) -> None:
        for choice in event.get("choices") or ():
            for name, value in (choice.get("delta") or {}).items():
                if not value:
                    continue
                if name in ("content", "refusal"):
                    self._text.append(value)
                    self.turn.text(value)
                elif name == "tool_calls":
                    for piece in value:
                        self._read_call(piece)
                elif name not in _NOT_REPLAYED:
                    # Some providers sign their reasoning or their calls, and want the signature back.
                    joins = name in self._extras and isinstance(value, str | list)
                    self._extras[name] = self._extras[name] + value if joins else value
            if reason := choice.get("finish_reason"):
                self.finished = True
                if reason == "length":
                    self.turn.cut_short()
                elif reason == "content_filter":
                    raise self.turn.provider_failure("stopped the reply", reason)

    def _read_call(self, piece: Json) -> None:
        index, call_id, function = piece.pop("index", None), piece.pop("id", None), piece.pop("function", None) or {}
        call = self._calls.get(index)
        # Google sends each call whole, all under one index or none: a new id is what starts a new call.
        if call is None or (call_id and call_id != call["id"] and function.get("name")):
            if call:
                self._calls = {key if key != index else object(): one for key, one in self._calls.items()}
            call = self._calls[index] = {"id": call_id or ids.new_id("call"), "type": "function"}
            call["function"] = {"name": "", "arguments": ""}
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["arguments"] += function.get("arguments") or ""
        call.update({name: value for name, value in piece.items() if value})

    def reply(self) -> tuple[list[Json], list[Call]]:
        message: Json = {"role": "assistant", "content": "".join(self._text), **self._extras}
        calls = list(self._calls.values())
        if calls:
            message |= {"tool_calls": calls, "content": message["content"] or None}
        elif not message["content"]:
            # Some providers refuse an empty message in a history.
            return [], []
        return [message], [Call(call["id"], **call["function"]) for call in calls]

    def tool_results(self, results: list[tuple[Call, ToolResult]]) -> list[Json]:
        return [{"role": "tool", "tool_call_id": call.id, "content": result.text} for call, result in results]
