"""What runners say of themselves, and what the operator tells conductors."""

from typing import Any, Literal

from pydantic import Field

from orca_core.policy import RunnerPolicy
from orca_core.wire import Wire

MemberState = Literal["live", "draining", "unreachable"]


class Offer(Wire):
    """Everything about a runner that placement depends on."""

    policy: RunnerPolicy
    labels: dict[str, str]
    runtimes: list[str]
    shared_runtimes: list[str]
    providers: list[str]
    tools: list[str]
    bundles: dict[str, list[str]]


class MemoryUse(Wire):
    rss_bytes: int


class Process(Wire):
    started_at: str
    cpu_seconds: float
    memory: MemoryUse


class WorkerInstance(Wire):
    instance_id: str
    first_seen_at: str
    last_seen_at: str
    runs_served: int
    inflight: int | None = None
    memory: MemoryUse | None = None


class Sidecar(Wire):
    runtime: str
    mode: Literal["sidecar"] = "sidecar"
    state: Literal["live", "cold", "degraded", "unreachable"]
    active_sessions: int
    observed_instances: list[WorkerInstance] | None


class SandboxCounts(Wire):
    starting: int = 0
    warm: int = 0
    bound: int = 0
    queued: int = 0
    problem: str | None = None
    """Why sandboxes are not becoming ready, if they are not."""


class RunnerInfo(Wire):
    """The answer of GET /runner/info."""

    hash: str
    capabilities: list[str]
    draining: bool
    offer: Offer
    active_sessions: int
    active_runs: int
    sessions_by_runtime: dict[str, int]
    sandboxes: SandboxCounts
    process: Process
    sidecars: list[Sidecar]


class RunnerTopology(Wire):
    """Null means not probed yet."""

    hash: str
    url: str | None = None
    """Shown to the admin key only."""
    runner: str | None = None
    """The name of the Runner resource."""
    healthy: bool
    state: MemberState
    capabilities: list[str] = Field([])
    capabilities_known: bool = False
    active_sessions: int = 0
    active_runs: int = 0
    sessions_by_runtime: dict[str, int] = Field({})
    latency_ms: float | None = None
    error: str | None = None
    last_seen_at: str | None = None
    consecutive_failures: int = 0
    sandboxes: SandboxCounts | None = None
    process: Process | None = None
    sidecars: list[Sidecar] = Field([])


class Member(Wire):
    url: str
    """The pod's RUNNER_BASE_URL."""
    runner: str | None = None
    state: MemberState = "live"
    address: str | None = None
    """`http://POD_IP:PORT`. Conductors dial it in place of `url`, so that they never wait for DNS."""


class DeclaredTenant(Wire):
    name: str
    uid: str
    """The namespace's uid, which tells a namespace from an earlier one of its name."""


class DeclaredProfile(Wire):
    tenant: str
    name: str
    spec: dict[str, Any]


class DeclaredSecret(Wire):
    tenant: str
    name: str
    """What profiles write after `secret://`."""
    value: str = Field(repr=False)


class DesiredState(Wire):
    """The body of PUT /internal/desired-state: the whole of what the cluster declares. What it omits is removed."""

    version: int
    """Grows with each change. A conductor stores nothing from a version that is not above the stored one."""
    tenants: list[DeclaredTenant] = Field([])
    profiles: list[DeclaredProfile] = Field([])
    secrets: list[DeclaredSecret] = Field([])
    members: list[Member] = Field([])


class ProfileVerdict(Wire):
    tenant: str
    name: str
    ready: bool
    reason: str
    message: str


class ObservedState(Wire):
    """The answer to a DesiredState."""

    version: int
    """The stored version. Above the one sent, it means that the request was stale and nothing was stored."""
    profiles: list[ProfileVerdict]
    members: list[RunnerTopology]
