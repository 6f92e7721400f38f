"""A run's events, exactly as they are on the wire. A type checker narrows on `event["type"]`."""

from typing import Any, Literal, NotRequired, TypedDict

TERMINAL = ("result", "error")


class Tokens(TypedDict):
    inputTokens: int
    outputTokens: int
    cacheReadTokens: int
    cacheCreateTokens: int


class ApprovalRequest(TypedDict):
    id: str
    runId: str
    """The run to decide in: a delegated run's request also shows on its root's stream."""
    toolName: str
    input: dict[str, Any]


class _Numbered(TypedDict):
    seq: int
    """Counts from 1, and is the cursor that a stream resumes after."""
    ts: str


class Progress(_Numbered):
    type: Literal["progress"]
    message: str
    approval: NotRequired[ApprovalRequest]


class Text(_Numbered):
    type: Literal["assistant"]
    message: str


class ToolCall(_Numbered):
    type: Literal["tool_call"]
    toolCallId: str
    toolName: str
    input: dict[str, Any]


class ToolResult(_Numbered):
    type: Literal["tool_result"]
    toolCallId: str
    output: dict[str, Any]
    isError: bool


class Spending(_Numbered):
    type: Literal["usage"]
    usage: Tokens


class Result(_Numbered):
    type: Literal["result"]
    message: str


class Failure(_Numbered):
    type: Literal["error"]
    message: str
    status: NotRequired[Literal["error", "cancelled", "interrupted"]]


Event = Progress | Text | ToolCall | ToolResult | Spending | Result | Failure
