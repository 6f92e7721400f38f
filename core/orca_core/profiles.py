"""An agent profile: the body of the REST object, and the spec of the AgentProfile resource."""

import re
from ipaddress import ip_network
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from orca_core.providers import PROVIDERS, SCRIPTED
from orca_core.publishing import PublishSettings
from orca_core.wire import Name, Strict

RuntimeName = Literal["general", "claude", "codex"]
RUNTIMES: tuple[RuntimeName, ...] = get_args(RuntimeName)
SECRET_PREFIX = "secret://"
CATALOG_PREFIX = "catalog://"

_DEFAULT_MODELS = {"general": "anthropic:claude-sonnet-4-6", "claude": "claude-sonnet-4-6", "codex": "gpt-6-sol"}
_RUNTIME_PROVIDERS = {"claude": "anthropic", "codex": "openai"}
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}

Short = Annotated[str, StringConstraints(min_length=1, max_length=512)]
Url = Annotated[str, StringConstraints(pattern=r"^https?://[^\s/?#]+([/?][^\s#]*)?$", max_length=2048)]
Cidr = Annotated[str, StringConstraints(max_length=49), AfterValidator(lambda text: str(ip_network(text)))]
Duration = (
    Annotated[int, Field(gt=0, lt=2**63)]
    | Annotated[str, StringConstraints(pattern=r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$", max_length=32)]
)


def seconds(duration: int | str) -> float:
    """A number is in nanoseconds; text is like `10m` or `1h30m`."""
    if isinstance(duration, int):
        return duration / 1e9
    return sum(float(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(r"([0-9.]+)(ms|s|m|h)", duration))


class McpServer(Strict):
    name: str = Field(pattern=r"^[A-Za-z0-9]+([_-][A-Za-z0-9]+)*$", max_length=32)
    """The server's tools reach the agent as `mcp__NAME__TOOL`. The name `runner` is reserved."""
    transport: Literal["http", "sse"] = "http"
    """Streamable HTTP, or the older SSE transport."""
    url: Url | None = None
    """The server's endpoint. Give this or `ref`."""
    headers: dict[str, str] | None = Field(None, max_length=32)
    """Sent with every request. A value may hold `${VAR}` or `secret://NAME`, which the runner resolves."""
    ref: str | None = Field(None, pattern=r"^catalog://.+$", max_length=300)
    """`catalog://NAME`: use that entry of the tenant's catalog in place of `url` and `headers`."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.name == "runner":
            raise ValueError("the MCP server name 'runner' is reserved")
        if (self.url is None) == (self.ref is None) or (self.ref and self.headers):
            raise ValueError("give either url (with headers, if any) or ref")
        return self


class FsPolicy(Strict):
    read: list[Short] | None = Field(None, max_length=100)
    """Globs of stored paths that the agent may read, beyond its own `/agents/{self}/**`."""
    write: list[Short] | None = Field(None, max_length=100)
    """Globs of stored paths that the agent may write."""
    delete: list[Short] | None = Field(None, max_length=100)
    """Globs of stored paths that the agent may delete."""
    deny: list[Short] | None = Field(None, max_length=100)
    """Globs that are refused whatever the other lists say."""


class Resources(Strict):
    cpu: int | None = Field(None, ge=10, le=1_000_000)
    """CPU limit in millicores."""
    memory_mb: int | None = Field(None, ge=32, le=10_000_000, alias="memoryMB")
    """Memory limit in MiB."""
    disk_mb: int | None = Field(None, ge=1, le=10_000_000, alias="diskMB")
    """Size limit of the workspace in MiB."""


class Egress(Strict):
    internet: bool = False
    """Public addresses. Private and link-local ranges stay closed."""
    cidrs: list[Cidr] = Field([], max_length=64)
    """Address ranges, such as `10.20.0.0/16`."""


class SandboxOptions(Strict):
    env: dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], str] | None = None
    """Variables for the commands that the agent runs. The model can read them, so put no secret here."""
    idle_timeout: Duration | None = None
    """How long a session stays idle before it hibernates: `10m`, or nanoseconds. Omitted, the Runner's applies."""
    resources: Resources | None = None
    """Limits of the shell container. Omitted ones are the Runner's. A profile that sets any starts on a cold pod."""
    image: Short | None = None
    """The shell's image, which needs `python3`. It must match the Runner's `allowedImages`."""
    egress: Egress | None = None
    """What the sandbox may reach besides its runner, within the Runner's `allowedEgress`. Omitted, nothing."""


class Limits(Strict):
    max_tokens_per_run: int = Field(2_000_000, ge=1, le=10**12)
    """Input, cached and output tokens of a run and the runs that it delegates."""
    max_turns: int = Field(100, ge=1, le=100_000)
    """Model calls of a run and the runs that it delegates."""
    timeout_seconds: int = Field(1800, ge=1, le=604_800)
    """How long a run may take, waits included. At most the Runner's `maxRunSeconds`."""
    approval_timeout_seconds: int = Field(900, ge=1, le=604_800)
    """How long a tool call waits for approval before it is denied."""
    max_output_tokens: int | None = Field(None, ge=1, le=10_000_000)
    """Output tokens of one model call. Omitted, the provider's default, or 16,384 for Anthropic models."""


class ProfileSpec(Strict):
    """Sessions keep the profile that they were created with: a change applies to new sessions only."""

    runtime: Annotated[RuntimeName, BeforeValidator(lambda name: "general" if name == "vercel" else name)] = "general"
    """The agent loop: `general` (any provider), `claude` (Claude Agent SDK) or `codex` (Codex SDK)."""
    model: Short | None = None
    """`provider:model` for `general`, a bare name for the others. Omitted, the runtime's default model."""
    description: str | None = Field(None, max_length=2000)
    """What the agent is for. Shown to people, and to agents that can call it."""
    system_prompt: str | None = Field(None, max_length=1_000_000)
    """Instructions that precede every conversation."""
    tools: list[Short] = Field(["@default"], max_length=200)
    """Tool names, globs and bundles such as `@sandbox`. An empty list gives no tools."""
    skills: list[Name] | None = Field(None, max_length=100)
    """Names of the tenant's skills to give the agent."""
    mcp_servers: list[McpServer] | None = Field(None, max_length=32)
    """External MCP servers, reached through the runner."""
    fs: FsPolicy | None = None
    """Which stored files the agent may touch. Omitted, only `/agents/{self}/**`."""
    sandbox: SandboxOptions | None = None
    """How the session's sandbox differs from the Runner's default."""
    worker_mode: Literal["sandbox", "static"] = "sandbox"
    """Where the agent loop runs: in the session's own sandbox, or in the Runner's shared worker."""
    approvals: list[Short] | None = Field(None, max_length=200)
    """Selectors of the tools that wait for a person's decision before they run."""
    limits: Limits = Limits()
    """What one run may spend."""
    delegates: list[Name] | None = Field(None, max_length=100)
    """The profiles that `delegate_run` may start. Omitted, none."""
    runner_selector: dict[str, str] | None = Field(None, max_length=32)
    """Labels that a Runner must have to serve this profile. Omitted, any Runner may."""
    base_url: Url | None = None
    """The provider's URL, in place of the runner's. The runner's key is never sent to it: see `apiKey`."""
    api_key: str | None = Field(None, pattern=r"^secret://[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=300)
    """`secret://NAME`: the tenant's own provider key, in place of the runner's."""
    publish: PublishSettings | None = None
    """Serve the profile to public callers through the chat gateway. Omitted, this profile publishes nothing."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        provider, model = self.provider_and_model
        if self.runtime == "general" and (provider not in (*PROVIDERS, SCRIPTED) or not model):
            known = ", ".join((*PROVIDERS, SCRIPTED))
            raise ValueError(f"model {self.model!r} must be provider:model, where the provider is one of {known}")
        if provider == SCRIPTED and (model != "scripted" or self.base_url or self.api_key):
            raise ValueError("the only demo model is demo:scripted, and it takes no baseUrl or apiKey")
        if self.runtime != "general" and model.partition(":")[0] in (*PROVIDERS, SCRIPTED):
            raise ValueError(f"the {self.runtime} runtime takes a bare model name, not {model!r}")
        names = [server.name for server in self.mcp_servers or ()]
        if len(set(names)) < len(names):
            raise ValueError("two MCP servers have the same name")
        return self

    @property
    def provider_and_model(self) -> tuple[str, str]:
        model = self.model or _DEFAULT_MODELS[self.runtime]
        if self.runtime != "general":
            return _RUNTIME_PROVIDERS[self.runtime], model
        provider, _, name = model.partition(":")
        return provider, name


class Profile(ProfileSpec):
    name: Name
    """Unique within the tenant."""
