"""The public API's objects for runs and sessions, and the base classes of every wire type."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints
from pydantic.alias_generators import to_camel

RunStatus = Literal["running", "ok", "error", "cancelled", "interrupted"]
SessionStatus = Literal["idle", "running", "errored", "shutdown"]
Role = Literal["viewer", "member", "admin", "owner"]

DEFAULT_TENANT = "default"
TENANT_PATTERN = r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=253)]
OptionalId = Annotated[Annotated[str, StringConstraints(max_length=200)] | None, BeforeValidator(lambda v: v or None)]


class Wire(BaseModel):
    """camelCase on the wire. Unknown fields are ignored, so that replicas of two versions can talk."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
    )

    def to_wire(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class Strict(Wire):
    """What users write. An unknown field is a typo, and is refused."""

    model_config = ConfigDict(extra="forbid")


class SubTask(Strict):
    profile: Name
    """The profile to run."""
    prompt: str = Field(min_length=1)
    """What to ask the agent."""
    title: str = Field("", max_length=1000)
    """A label for lists. The default is the start of the prompt."""
    id: OptionalId = None
    """The caller's own name for the task. The default is the run id."""
    session_id: OptionalId = None
    """The session to continue. Omitted, the run gets a new one."""
    parent_id: OptionalId = None
    """The run that this one was made for."""
    files: list[Annotated[str, StringConstraints(max_length=1024)]] | None = Field(None, max_length=100)
    """Stored files for the agent to work on."""


class Usage(Wire):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_create_tokens: int = 0

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_read_tokens + self.cache_create_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(**{name: count + getattr(other, name) for name, count in self.__dict__.items()})


class RunAccepted(Wire):
    run_id: str
    session_id: str


class RunSummary(Wire):
    id: str
    sub_task: SubTask
    status: RunStatus
    started_at: str
    finished_at: str | None = None
    usage: Usage | None = None
    root_id: str | None = None
    """The run at the top of its delegation tree. Absent if it was not delegated."""


class RunDetail(RunSummary):
    events: list[dict[str, Any]]


class Session(Wire):
    id: str
    profile: str
    runtime: str
    status: SessionStatus
    created_at: str
    last_used_at: str
    last_prompt: str | None = None
    last_run_status: RunStatus | None = None
    run_count: int = 0
    runtime_session_id: str | None = None
    state_rev: int = 0
    runner: str | None = None
    """The hash of the runner that holds the session. Absent while it hibernates."""


class TenantLimits(Strict):
    """Each is unlimited when omitted."""

    max_concurrent_runs: int | None = Field(None, ge=0, le=10**9)
    max_sandboxes: int | None = Field(None, ge=0, le=10**9)
    max_tokens_per_day: int | None = Field(None, ge=0, le=10**15)
