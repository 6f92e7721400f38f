"""A run as OpenAI's objects and streams."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from itertools import count
from typing import Literal, Self

from pydantic import BaseModel

from orca_conductor.doors import answers
from orca_core.codec import Json
from orca_core.wire import RunSummary, Usage

RESPONSE_PREFIX = "resp_"
RUN_FAILED = "run_failed"


class OpenAiErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None = None
    code: str | None = None


class OpenAiError(BaseModel):
    error: OpenAiErrorDetail


class Reply:
    """What is known of a run's answer so far."""

    def __init__(self, run_id: str, model: str, created: int) -> None:
        self.run_id = run_id
        self.model = model
        self.created = created
        self.usage = Usage()
        self.terminal: Json = {}

    @classmethod
    def of(cls, run: RunSummary) -> Self:
        return cls(run.id, run.sub_task.profile, answers.seconds(run.started_at))

    async def pieces(self, events: AsyncGenerator[Json]) -> AsyncGenerator[str]:
        """The text as it comes, and an empty piece for each other event."""
        async with aclosing(events):
            async for event in events:
                if event["type"] == "usage":
                    self.usage += Usage(**event["usage"])
                elif event["type"] in answers.TERMINAL:
                    self.terminal = event
                yield event["message"] if event["type"] == "assistant" else ""

    async def complete(self, events: AsyncGenerator[Json]) -> None:
        async for _ in self.pieces(events):
            pass

    @property
    def ok(self) -> bool:
        return self.terminal.get("type") == "result"

    @property
    def failure(self) -> OpenAiError:
        detail = OpenAiErrorDetail(message=self.terminal["message"], type="server_error", code=RUN_FAILED)
        return OpenAiError(error=detail)

    @property
    def input_tokens(self) -> int:
        """OpenAI counts cached tokens among them."""
        return self.usage.total - self.usage.output_tokens


class CompletionMessage(BaseModel):
    role: Literal["assistant"] = "assistant"
    content: str


class CompletionChoice(BaseModel):
    index: int = 0
    message: CompletionMessage
    finish_reason: Literal["stop"] = "stop"


class CompletionUsage(BaseModel):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: dict[str, int]


class Completion(BaseModel):
    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    choices: list[CompletionChoice]
    usage: CompletionUsage


def completion(reply: Reply) -> Completion:
    choice = CompletionChoice(message=CompletionMessage(content=reply.terminal["message"]))
    return Completion(**_completion_head(reply), choices=[choice], usage=_completion_usage(reply))


async def completion_frames(reply: Reply, events: AsyncGenerator[Json], *, with_usage: bool) -> AsyncGenerator[bytes]:
    head = _completion_head(reply) | {"object": "chat.completion.chunk"}

    def chunk(delta: Json, finish_reason: str | None = None) -> bytes:
        return answers.frame(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

    # The role rides on the first chunk. Nothing is sent before `events` is open, so a hang-up always reaches it.
    role: Json = {"role": "assistant"}
    async with aclosing(reply.pieces(events)) as pieces:
        async for piece in pieces:
            yield chunk(role | {"content": piece}) if piece or role else b""
            role = {}
    if not reply.ok:
        yield answers.frame(reply.failure)
        return
    usage = answers.frame(head | {"choices": [], "usage": _completion_usage(reply)}) if with_usage else b""
    yield chunk({}, "stop") + usage + b"data: [DONE]\n\n"


def _completion_head(reply: Reply) -> Json:
    return {"id": f"chatcmpl-{reply.run_id}", "created": reply.created, "model": reply.model}


def _completion_usage(reply: Reply) -> CompletionUsage:
    return CompletionUsage(
        prompt_tokens=reply.input_tokens,
        completion_tokens=reply.usage.output_tokens,
        total_tokens=reply.usage.total,
        prompt_tokens_details={"cached_tokens": reply.usage.cache_read_tokens},
    )


class OutputText(BaseModel):
    type: Literal["output_text"] = "output_text"
    text: str
    annotations: list[Json] = []


class OutputMessage(BaseModel):
    id: str
    type: Literal["message"] = "message"
    role: Literal["assistant"] = "assistant"
    status: Literal["in_progress", "completed"]
    content: list[OutputText]


class ResponseUsage(BaseModel):
    input_tokens: int
    input_tokens_details: dict[str, int]
    output_tokens: int
    output_tokens_details: dict[str, int] = {"reasoning_tokens": 0}
    total_tokens: int


class ResponseError(BaseModel):
    code: Literal["server_error"] = "server_error"
    message: str


class ModelResponse(BaseModel):
    id: str
    object: Literal["response"] = "response"
    created_at: int
    model: str
    status: Literal["in_progress", "completed", "failed", "cancelled"] = "in_progress"
    output: list[OutputMessage] = []
    error: ResponseError | None = None
    usage: ResponseUsage | None = None
    parallel_tool_calls: bool = True
    tool_choice: Literal["auto"] = "auto"
    tools: list[Json] = []


def response(reply: Reply) -> ModelResponse:
    shown = ModelResponse(id=RESPONSE_PREFIX + reply.run_id, created_at=reply.created, model=reply.model)
    if not reply.terminal:
        return shown
    cached = {"cached_tokens": reply.usage.cache_read_tokens, "cache_write_tokens": reply.usage.cache_create_tokens}
    shown.usage = ResponseUsage(
        input_tokens=reply.input_tokens,
        input_tokens_details=cached,
        output_tokens=reply.usage.output_tokens,
        total_tokens=reply.usage.total,
    )
    if reply.ok:
        text = OutputText(text=reply.terminal["message"])
        shown.status, shown.output = (
            "completed",
            [OutputMessage(id=_item_id(reply), status="completed", content=[text])],
        )
    else:
        shown.status = "cancelled" if reply.terminal["status"] == "cancelled" else "failed"
        shown.error = ResponseError(message=reply.terminal["message"])
    return shown


async def response_frames(reply: Reply, events: AsyncGenerator[Json], after: int = -1) -> AsyncGenerator[bytes]:
    """The numbering depends only on the run's events, so any conductor can resume it `after` a number."""
    numbers, place = count(), {"item_id": _item_id(reply), "output_index": 0, "content_index": 0}

    def frame(kind: str, **fields: object) -> bytes:
        name, number = f"response.{kind}", next(numbers)
        return answers.frame({"type": name, "sequence_number": number, **fields}, name) if number > after else b""

    opening = (
        frame("created", response=response(reply))
        + frame("in_progress", response=response(reply))
        + frame(
            "output_item.added",
            output_index=0,
            item=OutputMessage(id=_item_id(reply), status="in_progress", content=[]),
        )
        + frame("content_part.added", **place, part=OutputText(text=""))
    )
    async with aclosing(reply.pieces(events)) as pieces:
        async for piece in pieces:
            yield opening + (frame("output_text.delta", **place, delta=piece, logprobs=[]) if piece else b"")
            opening = b""
    whole = response(reply)
    if not reply.ok:
        yield frame("failed", response=whole)
        return
    yield frame("output_text.done", **place, text=reply.terminal["message"], logprobs=[])
    yield frame("content_part.done", **place, part=whole.output[0].content[0])
    yield frame("output_item.done", output_index=0, item=whole.output[0])
    yield frame("completed", response=whole)


def _item_id(reply: Reply) -> str:
    return f"msg_{reply.run_id}"
