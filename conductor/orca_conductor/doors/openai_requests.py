"""OpenAI's requests, as far as an agent can honour them, and the prompt that each becomes."""

from collections.abc import Sequence
from html import escape
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, model_validator
from pydantic_core import PydanticCustomError

from orca_core.errors import Invalid

# Chat UIs send these whether or not their user chose a value. The profile decides how its model is called.
_HINTS = frozenset(
    {
        *("temperature", "top_p", "frequency_penalty", "presence_penalty", "seed"),
        *("max_tokens", "max_completion_tokens", "max_output_tokens", "parallel_tool_calls"),
        *("user", "safety_identifier", "prompt_cache_key"),
    }
)
UNSUPPORTED = "unsupported_parameter"
_OWN_TOOLS = "an agent calls the tools of its profile, and none of the client's"


class _Request(BaseModel):
    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)
    # Besides null and an empty list or object, the values of other parameters that ask for nothing.
    neutral: ClassVar[dict[str, tuple[object, ...]]] = {
        "tool_choice": ("auto", "none"),
        "top_logprobs": (0,),
        "service_tier": ("auto", "default"),
    }

    model: str = Field(min_length=1, max_length=253)
    """A profile's name."""
    stream: StrictBool | None = None

    @model_validator(mode="after")
    def _asks_only_what_is_honoured(self) -> Self:
        for name, value in (self.model_extra or {}).items():
            if name not in _HINTS and value not in (None, [], {}, *self.neutral.get(name, ())):
                reason = _OWN_TOOLS if name.startswith(("tool", "function")) else "leave it out"
                context = {"param": name[:100], "reason": reason}
                raise PydanticCustomError(UNSUPPORTED, "the parameter {param} is not supported: {reason}", context)
        return self


class TextPart(BaseModel):
    type: Literal["text", "input_text", "output_text"]
    text: str


class InputMessage(BaseModel):
    type: Literal["message"] = "message"
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[TextPart]

    @model_validator(mode="before")
    @classmethod
    def _is_text(cls, given: Any) -> Any:
        if isinstance(given, dict):
            if given.get("tool_calls") or given.get("function_call") or given.get("role") in ("tool", "function"):
                raise ValueError(f"tool calls and their results are not supported: {_OWN_TOOLS}")
            for part in [given, *(given["content"] if isinstance(given.get("content"), list) else ())]:
                kind = part.get("type") if isinstance(part, dict) else None
                if kind not in (None, "message", "text", "input_text", "output_text"):
                    raise ValueError(f"the type {kind!r:.100} is not supported: send text")
        return given

    @property
    def text(self) -> str:
        return self.content if isinstance(self.content, str) else "\n".join(part.text for part in self.content)


def _prompt(messages: Sequence[InputMessage]) -> str:
    """A run takes one prompt, so what precedes the last message is quoted ahead of it."""
    last = max((index for index, one in enumerate(messages) if one.role in ("user", "assistant")), default=None)
    if last is None or messages[last].role != "user" or not messages[last].text:
        raise Invalid("the conversation must end with a user's message that has text")
    earlier = [one for index, one in enumerate(messages) if index != last]
    quoted = "".join(f'<message role="{one.role}">\n{_inert(one.text)}\n</message>\n' for one in earlier)
    lead = f"The conversation so far, and the caller's instructions:\n{quoted}\nThe user now says:\n" if earlier else ""
    return lead + (_inert(messages[last].text) if earlier else messages[last].text)


def _inert(text: str) -> str:
    """No message can pose as another. Only our own tags are escaped, so code stays as it was written."""
    for tag in ("<message role", "</message>"):
        text = text.replace(tag, escape(tag))
    return text


class StreamOptions(BaseModel):
    include_usage: StrictBool | None = None


class CompletionRequest(_Request):
    """Sampling hints such as `temperature` are accepted and have no effect. Other parameters are refused by name."""

    neutral = _Request.neutral | {
        "n": (1,),
        "logprobs": (False,),
        "store": (False,),
        "stop": ("",),
        "function_call": ("auto", "none"),
        "modalities": (["text"],),
        "response_format": ({"type": "text"},),
    }

    messages: list[InputMessage] = Field(min_length=1)
    stream_options: StreamOptions | None = None

    def prompt(self) -> str:
        return _prompt(self.messages)


class ResponseRequest(_Request):
    """Sampling hints such as `temperature` are accepted and have no effect. Other parameters are refused by name."""

    neutral = _Request.neutral | {
        "text": ({"format": {"type": "text"}},),
        "truncation": ("auto",),
        "stream_options": ({"include_obfuscation": False},),
    }

    input: Annotated[
        list[InputMessage],
        BeforeValidator(
            lambda given: [{"role": "user", "content": given}] if isinstance(given, str) else given,
            json_schema_input_type=str | list[InputMessage],
        ),
    ]
    instructions: str | None = None
    """Put ahead of the input. They add to the profile's system prompt, and cannot replace it."""
    previous_response_id: str | None = Field(None, max_length=200)
    """Continues that response's session. It must be the session's latest completed response."""
    background: StrictBool | None = None
    """Answer at once, and let the run go on without its client."""
    store: StrictBool | None = None
    """False ends a new session with its run, so that it cannot be continued. The run stays in the history."""

    def prompt(self) -> str:
        lead = [InputMessage(role="developer", content=self.instructions)] if self.instructions else []
        return _prompt([*lead, *self.input])
