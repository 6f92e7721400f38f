"""`demo:scripted`, a small deterministic model that needs no key. It speaks Chat Completions.

A prompt line `$ COMMAND` calls bash, and `/TOOL {JSON}` calls any tool. With neither, it calls time_now.
"""

import re
from collections.abc import AsyncGenerator

from orca_core.codec import Json, dumps
from orca_core.errors import Invalid

_COMMAND = re.compile(r"^\$ (.+)$|^/([\w-]+)[ \t]*(\{.*\})?[ \t]*$", re.MULTILINE)


def reply(request: Json) -> AsyncGenerator[bytes]:
    try:
        return _frames(_deltas(request), len(dumps(request)) // 4)
    except KeyError, TypeError, IndexError, AttributeError:
        raise Invalid("the scripted model takes plain text messages") from None


def _deltas(request: Json) -> list[Json]:
    messages = request["messages"]
    asked = [index for index, message in enumerate(messages) if message["role"] == "user"]
    prompt, since = messages[asked[-1]]["content"], messages[asked[-1] :]
    tools = {tool["function"]["name"] for tool in request.get("tools") or ()}
    wanted = [
        (name or "bash", dumps({"command": command.strip()}).decode() if command else arguments or "{}")
        for command, name, arguments in _COMMAND.findall(prompt.replace("\r\n", "\n"))
    ] or [("time_now", "{}")] * ("time_now" in tools)
    results = [message["content"] for message in since if message["role"] == "tool"]
    if len(results) < len(wanted):
        name, arguments = wanted[len(results)]
        function = {"name": name, "arguments": arguments}
        return [{"tool_calls": [{"index": 0, "id": f"call_{len(messages)}", "type": "function", "function": function}]}]
    lines = ["I am a scripted stand-in for a model: I call real tools, but I do not think."]
    lines += [f"{name} returned {result}" for (name, _), result in zip(wanted, results, strict=False)]
    if len(asked) > 1:
        lines.append(f"This is your message number {len(asked)}. Your first was: {messages[asked[0]]['content'][:200]}")
    return [{"content": word} for word in re.findall(r"\S+\s*", "\n".join(lines))]


async def _frames(deltas: list[Json], prompt_tokens: int) -> AsyncGenerator[bytes]:
    finish = "tool_calls" if "tool_calls" in deltas[0] else "stop"
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": len(deltas)}
    for delta in deltas:
        yield b"data: %s\n\n" % dumps({"choices": [{"index": 0, "delta": delta}]})
    yield b"data: %s\n\n" % dumps({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage})
    yield b"data: [DONE]\n\n"
