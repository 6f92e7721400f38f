"""The Kubernetes resources. Their definitions in crds/ and docs/resources.md are generated from these models."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from orca_core.fleet import MemberState
from orca_core.policy import RunnerPolicy, SandboxTemplate
from orca_core.profiles import Short
from orca_core.wire import Strict, Wire

GROUP = "orcafleet.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

COMPONENT_LABEL = f"{GROUP}/component"
RUNNER_LABEL = f"{GROUP}/runner"
RUNNER_POD_LABEL = f"{GROUP}/runner-pod"

# How long, beyond its longest run, a stopping pod has to store its sessions.
STOP_MARGIN_SECONDS = 60

# The operator sets these on runner pods, or they have no meaning there.
RESERVED_VARIABLES = (
    "ORCA_COMPONENT_TOKEN",
    "ORCA_CONDUCTOR_URL",
    "ORCA_DATABASE_URL",
    "ORCA_ENCRYPTION_KEYS",
    "ORCA_HOST",
    "ORCA_NAMESPACE",
    "ORCA_POD_NAME",
    "ORCA_POD_UID",
    "ORCA_RUNNER_LABELS",
    "ORCA_RUNNER_NAME",
    "ORCA_RUNNER_POLICY",
    "ORCA_SANDBOX_BACKEND",
    "ORCA_SANDBOX_DIR",
    "ORCA_SHARED_WORKER_TOKEN",
    "ORCA_SHARED_WORKER_URL",
    "ORCA_WORKER_HOST",
    "ORCA_WORKER_IMAGE",
    "ORCA_WORKER_PORT",
    "PORT",
    "RUNNER_BASE_URL",
)

Native = dict[str, Any]
"""An object in Kubernetes' own format, which is passed on as it is."""


class Variable(Strict):
    name: str = Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=200)
    """The variable's name. Those that the operator sets are refused."""
    value: Annotated[str, StringConstraints(max_length=32_768)] | None = None
    """Its value. Anyone who can read the Runner sees it, so use `valueFrom` for a key."""
    value_from: Native | None = None
    """Where the value comes from, as in a pod's spec: `secretKeyRef`, for example."""

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.name in RESERVED_VARIABLES:
            raise ValueError(f"{self.name} is set by the operator")
        if self.value is not None and self.value_from is not None:
            raise ValueError("give either value or valueFrom")
        return self


class RunnerSpec(RunnerPolicy):
    """A change to `maxRunSeconds`, or to a field that follows `replicas`, replaces the pods one at a time."""

    replicas: int = Field(2, ge=0, le=1000)
    """Runner pods. A pod that is scaled away finishes its runs and hibernates its sessions first."""
    shared_worker: bool = False
    """Give each pod the inbound worker that serves `workerMode: static`."""
    image: Short | None = None
    """The image of the runner and of its workers. Omitted, the release's."""
    env: list[Variable] = Field([], max_length=200)
    """Variables of the runner, such as provider keys. No worker or sandbox sees them."""
    env_from: list[Native] = Field([], max_length=32)
    """Secrets and ConfigMaps whose keys become variables of the runner, as in a pod's spec."""
    resources: Native | None = None
    """Requests and limits of the runner container. Omitted, it requests 100m of CPU and 256Mi, with a 2Gi limit."""
    node_selector: dict[str, str] | None = None
    """Labels of the nodes that may run the pods. Omitted, any node."""
    tolerations: list[Native] | None = Field(None, max_length=64)
    """Tolerations of the pods, as in a pod's spec."""
    affinity: Native | None = None
    """Affinity of the pods, as in a pod's spec."""
    topology_spread_constraints: list[Native] | None = Field(None, max_length=16)
    """How the pods are spread, as in a pod's spec. Omitted, over nodes where that is possible."""
    priority_class_name: Short | None = None
    """The pods' PriorityClass. Omitted, the cluster's default."""
    pod_annotations: dict[str, str] | None = None
    """Annotations of the pods."""

    @property
    def policy(self) -> RunnerPolicy:
        return RunnerPolicy(**{name: getattr(self, name) for name in RunnerPolicy.model_fields})


class Binding(Strict):
    tenant: str = Field(max_length=63)
    """The session's tenant."""
    profile: str = Field(max_length=253)
    """The session's profile."""
    id: str = Field(max_length=200)
    """The session's id."""


class SandboxSpec(Strict):
    """Written by a runner, never by hand. Only `session` can change, and only once."""

    runner_url: str = Field(max_length=200)
    """The worker port of the runner pod that owns the sandbox."""
    token: str = Field(max_length=200, repr=False)
    """Good for one registration with that runner."""
    worker_image: Short
    """The runner's own image, so that the two are always of one version."""
    grace_seconds: int = Field(ge=0)
    """How long an evicted pod may take to finish its run."""
    template: SandboxTemplate
    """What shapes the pod."""
    session: Binding | None = None
    """The one session that the sandbox serves. Absent while it is warm."""


class Condition(Wire):
    type: str
    """What the condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """Why, in one word."""
    message: str
    """Why, for people."""
    observed_generation: int | None = None
    """The generation of the resource that it describes."""
    last_transition_time: str | None = None
    """When `status` last changed."""


class Status(Wire):
    observed_generation: int | None = None
    """The generation of the resource that this status describes."""
    conditions: list[Condition] = Field([])
    """`Ready`, and for a Runner also `SandboxesReady` and `NetworkPolicyEnforced`."""


class ProfileStatus(Status):
    served_by: str | None = None
    """The namespace of the release that wrote this status."""


class MemberStatus(Wire):
    pod: str
    """The pod's name."""
    hash: str
    """The hash in the ids of the sessions and runs that start on this pod."""
    state: MemberState
    """As in `/api/topology`. Only a `live` pod gets new sessions."""
    message: str | None = None
    """Why the pod is unreachable."""


class RunnerStatus(Status):
    replicas: int = 0
    """Pods that exist, stopping ones included."""
    live_replicas: int = 0
    """Pods that take new sessions."""
    selector: str = ""
    """The pods' label selector, for autoscalers."""
    members: list[MemberStatus] = Field([])
    """Each pod's state."""
    sessions: int = 0
    """Sessions that the pods hold. It may lag by ten seconds."""
    warm_sandboxes: int = 0
    """Sandboxes that are ready and unused. It may lag by ten seconds."""


SandboxPhase = Literal["Pending", "Running", "Terminating", "Finished", "Failed"]


class SandboxStatus(Status):
    phase: SandboxPhase | None = None
    """`Finished` and `Failed` are final: a sandbox never gets a second pod."""
    node: str | None = None
    """The node that the pod is on."""
