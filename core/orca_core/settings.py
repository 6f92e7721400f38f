"""Each component's environment variables. docs/configuration.md is generated from these classes."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

CONDUCTOR_PORT = 8080
CONDUCTOR_INTERNAL_PORT = 8081
RUNNER_PORT = 7070
RUNNER_WORKER_PORT = 7071
WORKER_PORT = 7072


def _split(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ORCA_", env_ignore_empty=True, use_attribute_docstrings=True, defer_build=True
    )

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe level that is logged."""


class ServerSettings(Settings):
    host: str = "127.0.0.1"
    """The address to listen on. The chart sets `0.0.0.0`."""


class StoreSettings(Settings):
    database_url: SecretStr
    """`postgresql://USER:PASSWORD@HOST/DATABASE` or `sqlite:///PATH`."""


class ComponentSettings(ServerSettings, StoreSettings):
    component_token: SecretStr = Field(min_length=16)
    """The bearer token that conductors, runners and the operator show each other."""
    encryption_keys: CommaList = Field(min_length=1, repr=False)
    """Random strings, separated by commas. The first encrypts tenants' secrets, and all of them decrypt."""


class ConductorSettings(ComponentSettings):
    port: int = Field(CONDUCTOR_PORT, validation_alias="PORT")
    """The public port."""
    internal_port: int = CONDUCTOR_INTERNAL_PORT
    """The port for the operator, runners and metrics."""
    api_key: SecretStr = Field(min_length=8)
    """The admin key."""
    hash_key: SecretStr = Field(min_length=16)
    """Keys the hashes that API keys are stored as. Changing it voids every stored key."""
    runner_urls: CommaList = Field([], validation_alias="RUNNER_URLS")
    """Runners' base URLs, separated by commas, for use with no operator."""
    profiles_file: Path | None = None
    """A JSON list of `{tenant, name, spec}` that is stored before the conductor serves. `orcactl up -f` uses it."""
    placement_wait_seconds: float = Field(10, ge=0)
    """How long a submission waits for a live runner before it gets 503."""
    run_retention_days: float | None = Field(None, gt=0)
    """Delete runs that ended this long ago. Unset, they are kept."""
    session_retention_days: float | None = Field(None, gt=0)
    """Delete hibernated and ended sessions unused for this long, with their state. Unset, they are kept."""


class RunnerSettings(ComponentSettings):
    port: int = Field(RUNNER_PORT, validation_alias="PORT")
    """The port for conductors and metrics."""
    worker_port: int = RUNNER_WORKER_PORT
    """The port for workers, the only one that sandboxes reach."""
    base_url: str = Field(validation_alias="RUNNER_BASE_URL")
    """The URL that conductors know this runner by. Its hash is in session and run ids."""
    capabilities: CommaList | None = Field(None, validation_alias="RUNNER_CAPABILITIES")
    """Offer only these runtimes, separated by commas. Unset, those of the policy."""
    worker_host: str = "127.0.0.1"
    """The address that workers reach this runner at. In a cluster, the pod's IP."""
    conductor_url: str | None = None
    """The conductors' internal URL, which delegation needs."""
    shared_worker_url: str | None = None
    """The inbound worker that serves `workerMode: static`. Unset, such profiles are refused."""
    shared_worker_token: SecretStr | None = None
    """The shared worker's `ORCA_WORKER_TOKEN`."""
    sandbox_backend: Literal["process", "kubernetes"] = "process"
    """What a sandbox is: local processes, or a pod."""
    sandbox_dir: Path | None = None
    """Where the process backend keeps its sandboxes. Unset, the system's temporary folder."""
    runner_policy: str = "{}"
    """The process backend's Runner spec, as JSON. In a cluster the runner follows its Runner resource."""
    runner_labels: dict[str, str] = {}
    """The process backend's labels for `runnerSelector`, as JSON."""
    sandbox_start_seconds: float = Field(180, gt=0)
    """How long a sandbox may take to become ready."""
    lease_seconds: float = Field(15, ge=1)
    """How long a silent runner keeps its sessions."""
    stop_grace_seconds: float | None = Field(None, ge=0)
    """How long a stopping runner waits for its runs before it interrupts them. Unset, the policy's `maxRunSeconds`."""
    max_runs: int = Field(2000, ge=1)
    """Live runs on this runner. One tenant may fill three quarters of what the others leave."""
    max_sessions: int = Field(10_000, ge=1)
    """Sessions held in memory. Past it the least recently used idle one hibernates."""
    workspace_limit_mb: int = Field(256, ge=1)
    """The largest workspace, in MiB, that is stored with a session."""
    openai_api: Literal["chat", "responses"] | None = None
    """The protocol of `openai:` models. Unset, `chat` with a base URL and `responses` without."""
    run_log: Path | None = None
    """A JSONL file that every run and event is also appended to. Unset, none is written."""

    @property
    def worker_url(self) -> str:
        host = f"[{self.worker_host}]" if ":" in self.worker_host else self.worker_host
        return f"http://{host}:{self.worker_port}"


class WorkerSettings(ServerSettings):
    mode: Literal["general", "claude", "codex", "all"] = Field("all", validation_alias="MODE")
    """The runtime to serve. `all` follows each profile."""
    port: int = Field(WORKER_PORT, validation_alias="PORT")
    """The inbound transport's port."""
    worker_token: SecretStr
    """Inbound: the token that the runner must show. Outbound: the token for one registration."""
    runner_url: str | None = None
    """The runner's worker port. Set, the worker dials out and binds no port."""
    sandbox_id: str | None = None
    """Outbound: the sandbox that this worker is in, when it starts before it has a session."""
    session_id: str | None = None
    """Outbound: the only session that this worker serves. Required without `ORCA_SANDBOX_ID`."""
    state_dir: Path = Path("/var/orca/state")
    """Where the conversation is checkpointed, and vendor SDKs keep their files."""
    shell_socket: Path = Path("/run/orca/shell.sock")
    """Outbound: the socket of the sandbox's shell."""
    allow_host_tools: str = Field("", validation_alias="AGENT_WORKER_ALLOW_HOST_TOOLS")
    """`1` gives the Claude and Codex runtimes their own shell and file tools, unconfined. For debugging only."""
    codex_home: Path | None = Field(None, validation_alias="AGENT_ORC_CODEX_HOME")
    """Where the Codex runtime's isolated homes are made. Unset, under the state folder."""
