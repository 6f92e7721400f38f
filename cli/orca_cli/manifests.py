"""The manifests that kubectl would read, checked as the cluster would check them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from orca_cli import documents, terminal
from orca_cli.documents import Document, Place
from orca_cli.mistakes import dotted, explain, nearest
from orca_core.errors import Invalid
from orca_core.policy import PodOptions, RunnerPolicy
from orca_core.profiles import Profile, ProfileSpec
from orca_core.resources import API_VERSION, GROUP, RunnerSpec
from orca_core.wire import DEFAULT_TENANT, TENANT_PATTERN, Name, Strict

_KINDS = ("AgentProfile", "Runner", "Sandbox")
_SHOWN_PROBLEMS = 30
# What the API server adds to an object, and an export therefore carries.
_BOOKKEEPING = (
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
)
_ELSEWHERE = {
    "Secret": "store each value with `orcactl secrets set NAME.KEY`, or apply it with kubectl",
    "Sandbox": "only runners make sandboxes",
}


class Metadata(Strict):
    name: Name
    namespace: str | None = Field(None, pattern=TENANT_PATTERN)
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)


class _Object(Strict):
    api_version: str
    kind: str
    metadata: Metadata


class AgentProfile(_Object):
    spec: ProfileSpec

    @property
    def tenant(self) -> str:
        return self.metadata.namespace or DEFAULT_TENANT

    @property
    def profile(self) -> Profile:
        return Profile.model_validate(self.spec.to_wire() | {"name": self.metadata.name})


class Runner(_Object):
    spec: RunnerSpec = Field(default_factory=RunnerSpec)


@dataclass
class Manifests:
    profiles: list[AgentProfile] = field(default_factory=list)
    runners: list[Runner] = field(default_factory=list)

    def cluster_only_fields(self) -> list[str]:
        """What the local stack accepts, though it has no pods to apply it to."""
        fields = []
        for profile in self.profiles:
            given = profile.spec.sandbox.to_wire() if profile.spec.sandbox else {}
            of_pod = [name for name in ("image", "resources", "egress") if name in given]
            fields += [f"{profile.metadata.name}.sandbox.{name}" for name in of_pod]
        for runner in self.runners:
            spec, name = runner.spec, runner.metadata.name
            # The shared worker is always on here.
            honoured = {*RunnerPolicy.model_fields, "env", *(["shared_worker"] if spec.shared_worker else [])}
            fields += [f"{name}.{one}" for one in spec.model_dump(include=spec.model_fields_set - honoured)]
            of_sandboxes = spec.sandboxes.model_fields_set & PodOptions.model_fields.keys()
            fields += [f"{name}.sandboxes.{one}" for one in spec.sandboxes.model_dump(include=of_sandboxes)]
            fields += [f"{name}.env.{variable.name}.valueFrom" for variable in spec.env if variable.value_from]
        return fields

    def warn_of_cluster_only_fields(self) -> None:
        if fields := self.cluster_only_fields():
            terminal.warn(f"these fields apply only in a cluster: {', '.join(fields)}")


def load(paths: Sequence[Path], *, recursive: bool = False, tenant: str | None = None) -> Manifests:
    """All of them, or Invalid with every problem found. `tenant` is for the profiles that name no namespace."""
    reader = _Reader(tenant)
    for file in documents.files(paths, recursive=recursive):
        try:
            for document in documents.read(file):
                reader.add(document, (), document.value)
        except Invalid as error:
            reader.problems.append(str(error))
    if problems := [terminal.one_line(problem, 1000) for problem in reader.problems[:_SHOWN_PROBLEMS]]:
        more = len(reader.problems) - len(problems)
        raise Invalid("\n  ".join(["nothing was applied:", *problems, *([f"and {more} more"] if more else [])]))
    if paths and not (reader.found.profiles or reader.found.runners):
        raise Invalid(f"no AgentProfile or Runner in {', '.join(map(documents.name_of, paths))}")
    return reader.found


class _Reader:
    def __init__(self, tenant: str | None) -> None:
        self._tenant = tenant
        self._seen: dict[tuple[str, ...], tuple[Any, str]] = {}
        self.found = Manifests()
        self.problems: list[str] = []

    def add(self, document: Document, at: Place, value: Any) -> None:
        def wrong(place: Place, problem: str) -> None:
            self._wrong(document, (*at, *place), problem)

        if not isinstance(value, dict):
            wrong((), "a manifest is a mapping with apiVersion, kind, metadata and spec, or a `kind: List` of them")
            return
        version, kind = value.get("apiVersion"), value.get("kind")
        if not (isinstance(version, str) and isinstance(kind, str)):
            absent = "kind" if isinstance(version, str) else "apiVersion"
            near = nearest(absent, value.keys() - {absent})
            wrong([near or absent], f"did you mean {absent!r}?" if near else "this field is required, as text")
        elif kind.endswith("List") and isinstance(value.get("items"), list):
            for index, item in enumerate(value["items"]):
                self.add(document, (*at, "items", index), item)
        elif version != API_VERSION and (kind == "AgentProfile" or _is_nearly_ours(version, kind)):
            wrong(["apiVersion"], f"unknown version {version!r}: did you mean {API_VERSION!r}?")
        elif version != API_VERSION or kind == "Sandbox":
            metadata = value.get("metadata")
            name = metadata.get("name", "") if isinstance(metadata, dict) else ""
            remedy = _ELSEWHERE.get(kind, "it is for kubectl to apply")
            terminal.warn(terminal.one_line(f"{document.where(at)}: {kind} {name!r} is skipped: {remedy}", 500))
        elif kind == "AgentProfile":
            self._keep(AgentProfile, self.found.profiles, document, at, value)
        elif kind == "Runner":
            self._keep(Runner, self.found.runners, document, at, value)
        else:
            wrong(["kind"], f"unknown kind {kind!r}: did you mean {nearest(kind, _KINDS) or _KINDS[0]!r}?")

    def _keep(
        self, model: type[AgentProfile | Runner], kept: list[Any], document: Document, at: Place, value: dict[str, Any]
    ) -> None:
        value = {key: one for key, one in value.items() if key != "status"}
        if isinstance(value.get("metadata"), dict):
            given = value["metadata"].items()
            value["metadata"] = {key: one for key, one in given if key not in _BOOKKEEPING and one != ""}
        try:
            # As strict as the API server: `true` is no number, and system_prompt is not systemPrompt.
            manifest = model.model_validate(value, strict=True, by_name=False)
        except ValidationError as error:
            for place, problem in explain(error, model, value):
                self._wrong(document, (*at, *place), problem)
            return
        metadata = manifest.metadata
        if model is AgentProfile and self._tenant and metadata.namespace not in (None, self._tenant):
            problem = f"it is {metadata.namespace!r}, but -n or ORCA_TENANT says {self._tenant!r}"
            self._wrong(document, (*at, "metadata", "namespace"), problem)
        metadata.namespace = metadata.namespace or self._tenant
        identity = (manifest.kind, manifest.tenant if isinstance(manifest, AgentProfile) else "", metadata.name)
        if identity not in self._seen:
            self._seen[identity] = manifest.spec, document.where(at)
            kept.append(manifest)
        elif self._seen[identity][0] != manifest.spec:
            problem = f"{metadata.name!r} is also defined, differently, at {self._seen[identity][1]}"
            self._wrong(document, (*at, "metadata", "name"), problem)

    def _wrong(self, document: Document, place: Place, problem: str) -> None:
        # Finding a line takes time, and is not done for problems that will only be counted.
        where = document.where(place) if len(self.problems) < _SHOWN_PROBLEMS else ""
        self.problems.append(": ".join(filter(None, (where, dotted(place), problem))))


def _is_nearly_ours(version: str, kind: str) -> bool:
    """Other projects have a Runner and a Sandbox too."""
    group = version.partition("/")[0]
    return group == GROUP or (nearest(kind, _KINDS) is not None and nearest(group, [GROUP]) is not None)
