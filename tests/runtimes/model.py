"""The mock provider, for all three runtimes: a script names tools as the runner does, whichever runtime reads it."""

import json

from aiohttp import web

from tests.support import dialects
from tests.support.model import MockModel

MODELS = {"general": "openai:mock", "claude": "claude-sonnet-4-6", "codex": "gpt-6-sol"}
# In a prompt, this makes every reply stop at the limit of output tokens.
LONG_WINDED = "LONG-WINDED"
# A conversation that holds this has a context window of WINDOW characters.
SMALL_WINDOW, WINDOW = "SMALL-WINDOW", 30_000


def offered_tools(body):
    """Each tool of a request under its whole name, with the fields that a call to it needs."""
    tools = {}
    for tool in body.get("tools") or ():
        if tool.get("type") == "namespace":
            for inner in tool["tools"]:
                fields = {"name": inner["name"], "extra": {"namespace": tool["name"]}}
                tools[f"{tool['name']}__{inner['name']}"] = fields
        else:
            name = tool.get("function", tool).get("name") or tool["type"]
            tools[name] = {"name": name}
    return tools


class RuntimesModel(MockModel):
    def named(self, one_call, body):
        tools, name = offered_tools(body), one_call["name"]
        # Codex writes a server's hyphens as underscores.
        spellings = (f"mcp__runner__{name}", name, name.replace("-", "_"))
        return one_call | next((tools[one] for one in spellings if one in tools), {})

    async def handle(self, request):
        dialect = {"messages": dialects.Messages, "responses": dialects.Responses}.get(request.url.name)
        if dialect:
            body = await request.json()
            said = "".join(item.text for item in dialect.items(body))
            if SMALL_WINDOW in json.dumps(body) and len(said) > WINDOW:
                return _too_long(dialect, len(said))
            if LONG_WINDED in said:
                return _cut_short(dialect())
        return await super().handle(request)


def _stream(body):
    return web.Response(body=body, content_type="text/event-stream")


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


def _too_long(dialect, size):
    """Anthropic refuses the request, while OpenAI begins a stream and fails it."""
    if dialect is dialects.Messages:
        error = {"type": "invalid_request_error", "message": f"prompt is too long: {size} tokens > {WINDOW} maximum"}
        return web.json_response({"type": "error", "error": error}, status=400)
    error = {"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model."}
    return _stream(dialect().start() + _event("response.failed", response={"id": "resp_1", "error": error}))


def _cut_short(dialect):
    reply = dialect.start() + dialect.text("and so on") + dialect.end("and so on", [])
    if isinstance(dialect, dialects.Messages):
        return _stream(reply.replace(b"end_turn", b"max_tokens"))
    incomplete = {"id": "resp_1", "status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    return _stream(
        reply.partition(b"event: response.completed")[0] + _event("response.incomplete", response=incomplete)
    )
