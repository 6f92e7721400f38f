"""A mock model provider, over HTTP. A prompt made by `script` says what it does in each model call of that run.

After the script, or with none, it answers with what it was sent: see `seen`. Like a real provider, it refuses a
history in which a tool call has no result.
"""

import asyncio
import itertools
import json
from collections import deque
from contextlib import contextmanager
from typing import NamedTuple

from aiohttp import web

from tests.support import dialects
from tests.support.server import serving

KEY = "sk-mock-provider-key-5f1c"
_MARK = "SCRIPT:"


def script(*steps, note=""):
    return f"{note}\n{_MARK}{json.dumps(steps)}"


def say(text, times=1, pace=0.0, **more):
    """Streams `text`, `times` over. `gate` then waits for `open(gate)`, and `cut` breaks the stream off."""
    return {"say": text, "times": times, "pace": pace, **more}


def call(name, /, **arguments):
    return calls((name, arguments))


def calls(*pairs):
    """Parallel tool calls. It combines with `say` through `|`."""
    return {"calls": [{"name": name, "input": arguments} for name, arguments in pairs]}


def fail(status, message="refused"):
    return {"status": status, "message": message}


def seen(answer):
    """What the model reported last: `prompts` (without scripts) and `results` of the whole conversation."""
    return json.loads(answer[answer.rindex('{"prompts"') :])


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict


class MockModel:
    def __init__(self):
        self.url = ""
        self.requests = deque(maxlen=500)
        self.served = 0
        self.streaming = set()
        """The gates that a connected caller is waiting at."""
        self.context_characters = None
        self._open = set()
        self._ids = itertools.count()

    @property
    def env(self):
        """Points a runner at this provider."""
        urls = {"OPENAI": f"{self.url}/v1", "GOOGLE": f"{self.url}/google", "GROQ": f"{self.url}/groq"}
        return {f"{name}_BASE_URL": url for name, url in urls.items()} | {f"{name}_API_KEY": KEY for name in urls}

    @property
    def anthropic_env(self):
        """Apart, since a runner that has it loads Anthropic's SDK into its workers, which slows its start."""
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY}

    def open(self, gate):
        self._open.add(gate)

    def mentioning(self, text):
        return [request for request in list(self.requests) if text in json.dumps(request.body)]

    def named(self, one_call, body):
        """A hook for runtimes that give tools other names."""
        return one_call

    async def handle(self, request):
        kind = {"completions": dialects.Chat, "messages": dialects.Messages, "responses": dialects.Responses}
        dialect, body = kind[request.path.rpartition("/")[2]](), await request.json()
        self.requests.append(
            Request(request.path, {name.lower(): value for name, value in request.headers.items()}, body)
        )
        items = list(dialect.items(body))
        step = self._step(items)
        if "status" in step:
            headers = {"retry-after-ms": "10"}
            return web.json_response({"error": {"message": step["message"]}}, status=step["status"], headers=headers)
        self.served += 1
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(dialect.start())
        for _ in range(step.get("times", 0)):
            await response.write(dialect.text(step["say"]))
            if step["pace"]:
                await asyncio.sleep(step["pace"])
        if gate := step.get("gate"):
            await self._wait_at(gate)
        if step.get("cut"):
            request.transport.close()
            return response
        turn = self._turn(items)
        made = [self.named(one | {"id": f"call_{turn}_{next(self._ids)}"}, body) for one in step.get("calls", ())]
        await response.write_eof(dialect.end(step.get("say", "") * step.get("times", 0), made))
        return response

    async def _wait_at(self, gate):
        self.streaming.add(gate)
        try:
            while gate not in self._open:
                await asyncio.sleep(0.02)
        finally:
            self.streaming.discard(gate)

    @staticmethod
    def _turn(items):
        """How many model calls have been made since the last prompt. Each call's id says which one made it."""
        turns = [
            int(item.call_id.split("_")[1]) + 1 if item.kind == "call" else 0
            for item in items
            if item.kind in ("call", "user")
        ]
        return turns[-1]

    def _step(self, items):
        asked, answered = ({item.call_id for item in items if item.kind == kind} for kind in ("call", "result"))
        if asked != answered:
            return fail(400, f"tool calls and results do not pair up: {asked ^ answered}")
        if self.context_characters and sum(len(item.text) for item in items) > self.context_characters:
            return fail(400, "This model's maximum context length was exceeded")
        prompts = [item.text for item in items if item.kind == "user"]
        steps = (
            json.JSONDecoder().raw_decode(prompts[-1].rpartition(f"\n{_MARK}")[2])[0]
            if f"\n{_MARK}" in prompts[-1]
            else []
        )
        turn = self._turn(items)
        if steps and steps[-1].get("repeat"):
            turn = min(turn, len(steps) - 1)
        if turn < len(steps):
            return steps[turn]
        results = [item.text for item in items if item.kind == "result"]
        return say(
            json.dumps({"prompts": [prompt.partition(f"\n{_MARK}")[0] for prompt in prompts], "results": results})
        )


@contextmanager
def mock_model(host="127.0.0.1", model=None):
    model = model or MockModel()
    app = web.Application(client_max_size=2**27)
    app.router.add_post("/{path:.*(completions|messages|responses)}", model.handle)
    with serving(app, host) as model.url:
        yield model
