"""What a session's token buys: inference with its profile's model, and nothing that the provider does or keeps."""

import re
from collections.abc import Iterator

from orca_core.codec import Json, dumps, loads
from orca_core.errors import Forbidden, Invalid
from orca_core.profiles import Profile
from orca_core.providers import Dialect

_COMMON = {"model", "stream", "tools", "tool_choice", "temperature", "top_p", "metadata"}
_OPENAI = {"stream_options", "parallel_tool_calls", "store", "prompt_cache_key", "user"}
_FIELDS: dict[Dialect, set[str]] = {
    "chat": _COMMON
    | _OPENAI
    | {"messages", "max_tokens", "max_completion_tokens", "stop", "reasoning_effort", "response_format"},
    "responses": _COMMON
    | _OPENAI
    | {"input", "instructions", "max_output_tokens", "reasoning", "include", "text", "client_metadata"},
    "messages": _COMMON
    | {"messages", "system", "max_tokens", "stop_sequences", "top_k", "thinking", "cache_control"}
    | {"context_management", "output_config"},
}
_OUTPUT_LIMITS: dict[Dialect, tuple[str, ...]] = {
    "chat": ("max_completion_tokens", "max_tokens"),
    "responses": ("max_output_tokens",),
    "messages": ("max_tokens",),
}
# Tools that the caller runs itself. Every other type runs at the provider.
_CLIENT_TOOLS = (None, "function", "custom")
# What a conversation may hold. Other kinds bring in the provider's own tools, or what it has stored.
_INPUT_ITEMS = (
    "message",
    "reasoning",
    "function_call",
    "function_call_output",
    "custom_tool_call",
    "custom_tool_call_output",
)
_CONTENT_BLOCKS = ("text", "image", "document", "thinking", "redacted_thinking", "tool_use", "tool_result")
# Content that makes the provider fetch a URL, or read something stored under the platform's account.
_REFERENCE_HINT = re.compile(rb'"(?:url|image_url|file_url|file_id)"')
_REFERENCE_FIELDS = ("url", "image_url", "file_url", "file_id")


def admit(body: bytes, profile: Profile, dialect: Dialect) -> tuple[Json, bytes]:
    """The request, and the bytes to send. They are encoded afresh, so the provider reads what was checked."""
    request = loads(body)
    if not isinstance(request, dict):
        raise Invalid("the request must be a JSON object")
    model = profile.provider_and_model[1]
    if request.get("model") != model:
        raise Forbidden(f"this session may use only the model {model}")
    if unknown := request.keys() - _FIELDS[dialect]:
        raise Forbidden(f"the gateway does not pass on the field {min(unknown)[:100]!r}")
    _require_client_tools(request.get("tools") or [])
    if dialect == "responses":
        _require_plain_items(request)
    if dialect == "messages":
        _require_plain_blocks(request)
    if dialect == "responses" or "store" in request:
        request["store"] = False
    if dialect == "chat" and request.get("stream"):
        request["stream_options"] = {"include_usage": True}
    if limit := profile.limits.max_output_tokens:
        for name in [name for name in _OUTPUT_LIMITS[dialect] if name in request] or _OUTPUT_LIMITS[dialect][:1]:
            request[name] = min(asked, limit) if isinstance(asked := request.get(name), int) else limit
    encoded = dumps(request)
    if _REFERENCE_HINT.search(encoded):
        for field in ("messages", "input", "system"):
            if any(map(_is_reference, _blocks(request.get(field)))):
                raise Forbidden("the gateway passes on inline content only, not URLs or stored files")
    return request, encoded


def _require_client_tools(tools: object) -> None:
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise Invalid("tools must be a list of objects")
    for tool in tools:
        if tool.get("type") == "namespace":
            _require_client_tools(tool.get("tools"))
        elif tool.get("type") not in _CLIENT_TOOLS:
            raise Forbidden(f"the provider-side tool {str(tool['type'])[:100]!r} is not in this session's profile")


def _require_plain_items(request: Json) -> None:
    for item in _objects(request.get("input")):
        # An item with neither a type nor a role is a reference to a stored one.
        kind = item.get("type") or ("message" if "role" in item else "item_reference")
        if kind not in _INPUT_ITEMS:
            raise Forbidden(f"the gateway passes on inline content only, not an item of type {str(kind)[:100]!r}")


def _require_plain_blocks(request: Json) -> None:
    for message in _objects(request.get("messages")):
        for block in _objects(message.get("content")):
            if (kind := block.get("type")) not in _CONTENT_BLOCKS:
                raise Forbidden(f"the gateway passes on inline content only, not a block of type {str(kind)[:100]!r}")
    # The provider's own compaction is a further model call, which its reply's totals leave out.
    management = request.get("context_management")
    for edit in _objects(management.get("edits") if isinstance(management, dict) else None):
        if not str(edit.get("type")).startswith("clear_"):
            raise Forbidden("the gateway passes on only those context_management edits that clear content")


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _blocks(value: object) -> Iterator[Json]:
    if isinstance(value, list):
        for item in value:
            yield from _blocks(item)
    elif isinstance(value, dict):
        yield value
        for name, inner in value.items():
            # A tool call's arguments and a tool's schema are the caller's own data, whatever their fields are called.
            if (name, value.get("type")) != ("input", "tool_use") and name != "parameters":
                yield from _blocks(inner)


def _is_reference(block: Json) -> bool:
    values = (block.get(name) for name in _REFERENCE_FIELDS)
    return any(isinstance(one, str) and not one.startswith("data:") for one in values)
