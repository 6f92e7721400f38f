"""The part of a Runner's spec that a running runner applies with no restart."""

import hashlib
from typing import Any, Self

from pydantic import Field, model_validator

from orca_core.codec import dumps
from orca_core.profiles import RUNTIMES, Duration, Egress, Resources, RuntimeName, SandboxOptions, Short
from orca_core.wire import Strict

_DEFAULT_RESOURCES = {"cpu": 1000, "memoryMB": 1024, "diskMB": 2048}


class PodOptions(Strict):
    image: Short | None = None
    """The shell's image, which needs `python3`. Omitted, the release's image. Live sandboxes keep theirs."""
    resources: Resources = Resources()
    """Limits of the shell container. Omitted ones are 1000 millicores, 1024 MiB of memory and 2048 MiB of disk."""
    runtime_class_name: Short | None = None
    """A RuntimeClass such as gVisor or Kata. Omitted, the cluster's default runtime."""
    node_selector: dict[str, str] | None = None
    """Labels of the nodes that may run sandboxes. Omitted, any node."""
    tolerations: list[dict[str, Any]] | None = Field(None, max_length=64)
    """Tolerations of sandbox pods, as in a pod's spec."""
    image_pull_secrets: list[Short] | None = Field(None, max_length=64)
    """Names of the Secrets that pull sandbox images."""


class SandboxTemplate(PodOptions):
    """Everything that shapes a sandbox pod. Sandboxes with equal templates are interchangeable until bound."""

    egress: Egress = Egress()
    """What the pod may reach besides its runner."""

    @property
    def key(self) -> str:
        return hashlib.sha256(dumps(self)).hexdigest()[:16]


class SandboxPolicy(PodOptions):
    warm: int = Field(2, ge=0, le=1000)
    """Unused sandboxes that each runner pod keeps ready."""
    max: int = Field(50, ge=1, le=10_000)
    """Sandboxes per runner pod, warm ones included. At this count the least recently used idle session hibernates."""
    idle_timeout: Duration = "10m"
    """How long a session stays idle before it hibernates, unless its profile says otherwise."""
    allowed_images: list[Short] = Field([], max_length=200)
    """Globs of the images that profiles may ask for. Empty, none may."""
    allowed_egress: Egress = Egress()
    """The most that a profile's `sandbox.egress` may open. Omitted, nothing."""
    max_resources: Resources = Resources.model_validate({"cpu": 4000, "memoryMB": 8192, "diskMB": 20480})
    """The most that a profile's `sandbox.resources` may ask for. An omitted member has no ceiling."""

    @model_validator(mode="after")
    def _warm_fits(self) -> Self:
        if self.warm > self.max:
            raise ValueError("sandboxes.warm must not exceed sandboxes.max")
        return self

    def template(self, options: SandboxOptions | None = None) -> SandboxTemplate:
        fields = self.model_dump(include=set(PodOptions.model_fields), exclude_none=True)
        asked = options.model_dump(include={"image", "resources", "egress"}, exclude_none=True) if options else {}
        resources = _DEFAULT_RESOURCES | fields["resources"] | asked.get("resources", {})
        return SandboxTemplate.model_validate(fields | asked | {"resources": resources})


class VariableGrant(Strict):
    name: str = Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=200)
    """A variable of the runner's environment that MCP headers may use as `${NAME}`."""
    hosts: list[Short] = Field(min_length=1, max_length=100)
    """Globs of the hosts that it may be sent to."""
    tenants: list[Short] = Field(min_length=1, max_length=100)
    """Globs of the tenants that may use it."""


class RunnerPolicy(Strict):
    capabilities: list[RuntimeName] = Field(list(RUNTIMES), min_length=1, max_length=3)
    """The runtimes to offer. One that the image cannot run is not advertised."""
    drain: bool = False
    """Take no new sessions, finish live runs and hibernate every session. The pods keep running."""
    allowed_tenants: list[Short] | None = Field(None, max_length=1000)
    """Globs of the tenants to serve. Omitted, all. A change binds existing sessions at their next run."""
    allowed_hosts: list[Short] = Field([], max_length=200)
    """Globs of private hosts (`host` or `host:port`) that tenants' URLs and web tools may reach. Empty, none."""
    variables: list[VariableGrant] = Field([], max_length=100)
    """The variables that MCP headers may use. Empty, none."""
    max_run_seconds: int = Field(3600, ge=1, le=604_800)
    """The longest run that a profile may ask for, and how long a stopping runner waits for its runs."""
    sandboxes: SandboxPolicy = SandboxPolicy()
    """The sandbox pool of each runner pod. A change replaces warm sandboxes and leaves bound ones alone."""
