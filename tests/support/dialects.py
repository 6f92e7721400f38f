"""How the mock provider reads a request, and writes a reply, in each of the three wire protocols."""

import json
import uuid
from typing import NamedTuple

INPUT_TOKENS, OUTPUT_TOKENS = 10, 5


class Item(NamedTuple):
    kind: str  # user, assistant, call or result
    text: str
    call_id: str | None = None


def _text(content):
    if isinstance(content, list):
        return "\n".join(block.get("text", "") for block in content)
    return content or ""


def _frame(kind=None, /, **event):
    name = f"event: {kind}\n" if kind else ""
    return f"{name}data: {json.dumps({'type': kind, **event} if kind else event)}\n\n".encode()


def _halves(call):
    arguments = call["input"] if isinstance(call["input"], str) else json.dumps(call["input"])
    return arguments[:3], arguments[3:]


class Chat:
    @staticmethod
    def items(body):
        for message in body["messages"]:
            if message["role"] == "tool":
                yield Item("result", _text(message["content"]), message["tool_call_id"])
            elif message["role"] in ("user", "assistant") and message.get("content"):
                yield Item(message["role"], _text(message["content"]))
            yield from (Item("call", call["function"]["name"], call["id"]) for call in message.get("tool_calls", ()))

    def _delta(self, delta, finish=None):
        return _frame(choices=[{"index": 0, "delta": delta, "finish_reason": finish}], usage=None)

    def start(self):
        return self._delta({"role": "assistant", "content": ""})

    def text(self, piece):
        return self._delta({"content": piece})

    def end(self, text, calls):
        frames = []
        for index, call in enumerate(calls):
            head, tail = _halves(call)
            opening = {"index": index, "id": call["id"], "function": {"name": call["name"], "arguments": head}}
            frames.append(self._delta({"tool_calls": [opening | call.get("extra", {})]}))
            frames.append(self._delta({"tool_calls": [{"index": index, "function": {"arguments": tail}}]}))
        frames.append(self._delta({}, "tool_calls" if calls else "stop"))
        frames.append(_frame(choices=[], usage={"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}))
        return b"".join(frames) + b"data: [DONE]\n\n"


class Messages:
    @staticmethod
    def items(body):
        for message in body["messages"]:
            content = message["content"]
            for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
                if block["type"] == "text" and message["role"] != "system":
                    yield Item(message["role"], block["text"])
                elif block["type"] == "tool_use":
                    yield Item("call", block["name"], block["id"])
                elif block["type"] == "tool_result":
                    yield Item("result", _text(block.get("content")), block["tool_use_id"])

    def start(self):
        self.speaking = False
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
        message = {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": "mock",
            "content": [],
        }
        return _frame("message_start", message=message | {"stop_reason": None, "usage": usage})

    def text(self, piece):
        opening = (
            b"" if self.speaking else _frame("content_block_start", index=0, content_block={"type": "text", "text": ""})
        )
        self.speaking = True
        return opening + _frame("content_block_delta", index=0, delta={"type": "text_delta", "text": piece})

    def end(self, text, calls):
        frames = [_frame("content_block_stop", index=0)] * self.speaking
        for index, call in enumerate(calls, int(self.speaking)):
            block = {"type": "tool_use", "id": call["id"], "name": call["name"], "input": {}}
            frames.append(_frame("content_block_start", index=index, content_block=block))
            for half in _halves(call):
                frames.append(
                    _frame("content_block_delta", index=index, delta={"type": "input_json_delta", "partial_json": half})
                )
            frames.append(_frame("content_block_stop", index=index))
        delta = {"stop_reason": "tool_use" if calls else "end_turn"}
        frames.append(_frame("message_delta", delta=delta, usage={"output_tokens": OUTPUT_TOKENS}))
        return b"".join(frames) + _frame("message_stop")


class Responses:
    @staticmethod
    def items(body):
        for item in body["input"]:
            if item.get("type") == "function_call":
                yield Item("call", item["name"], item["call_id"])
            elif item.get("type") == "function_call_output":
                yield Item("result", _text(item["output"]), item["call_id"])
            elif item.get("role") in ("user", "assistant"):
                yield Item(item["role"], _text(item["content"]))

    def start(self):
        self.message, self.speaking = {"type": "message", "id": f"msg_{uuid.uuid4().hex}", "role": "assistant"}, False
        return _frame("response.created", response={"id": "resp_1"})

    def text(self, piece):
        opening = (
            b""
            if self.speaking
            else _frame("response.output_item.added", output_index=0, item=self.message | {"content": []})
        )
        self.speaking = True
        return opening + _frame("response.output_text.delta", item_id=self.message["id"], output_index=0, delta=piece)

    def end(self, text, calls):
        items = [self.message | {"content": [{"type": "output_text", "text": text}]}] * self.speaking
        for call in calls:
            named = {"type": "function_call", "call_id": call["id"], "name": call["name"]}
            items.append(named | {"arguments": "".join(_halves(call))} | call.get("extra", {}))
        frames = [
            _frame("response.output_item.done", output_index=index, item=item) for index, item in enumerate(items)
        ]
        usage = {
            "input_tokens": INPUT_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        }
        return b"".join(frames) + _frame("response.completed", response={"id": "resp_1", "usage": usage})
