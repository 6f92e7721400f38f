"""An external tool's result, as the model gets it."""

from contextlib import suppress

from orca_core.codec import Json, loads
from orca_core.errors import Invalid


def output_of(result: Json) -> Json:
    text, structured = "\n".join(map(_text, result["content"])), result["structuredContent"]
    # Most servers send the same thing both ways, and the model need not read it twice.
    same = [None, {"result": text}]
    with suppress(Invalid):
        same += [parsed := loads(text.encode()), {"result": parsed}]
    return {"content": text} | ({} if structured in same else {"structuredContent": structured})


def _text(block: Json) -> str:
    inner = block.get("resource") or block
    if isinstance(text := inner.get("text"), str):
        return text
    if block["type"] == "resource_link":
        return f"{block['name']}: {block['uri']}"
    return f"[{inner.get('mimeType') or block['type']} content left out: only text is passed on]"
