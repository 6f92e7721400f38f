"""Reading the manifests that kubectl would read."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import Field, ValidationError

from orca_core.errors import Invalid, describe_invalid
from orca_core.profiles import Profile, ProfileSpec
from orca_core.resources import API_VERSION, RunnerSpec
from orca_core.wire import DEFAULT_TENANT, TENANT_PATTERN, Name, Wire


class Metadata(Wire):
    name: Name
    namespace: str | None = Field(None, pattern=TENANT_PATTERN)
    labels: dict[str, str] = Field(default_factory=dict)


class AgentProfile(Wire):
    kind: Literal["AgentProfile"]
    metadata: Metadata
    spec: ProfileSpec

    @property
    def tenant(self) -> str:
        return self.metadata.namespace or DEFAULT_TENANT

    @property
    def profile(self) -> Profile:
        return Profile.model_validate(self.spec.to_wire() | {"name": self.metadata.name})


class Runner(Wire):
    kind: Literal["Runner"]
    metadata: Metadata
    spec: RunnerSpec = Field(default_factory=RunnerSpec)


@dataclass
class Manifests:
    profiles: list[AgentProfile] = field(default_factory=list)
    runners: list[Runner] = field(default_factory=list)


def load(paths: list[Path]) -> Manifests:
    found = Manifests()
    for file, document in _documents(paths):
        if not isinstance(document, dict) or document.get("apiVersion") != API_VERSION:
            raise Invalid(f"{file}: a manifest must have apiVersion: {API_VERSION}")
        try:
            if document.get("kind") == "Runner":
                found.runners.append(Runner.model_validate(document))
            else:
                found.profiles.append(AgentProfile.model_validate(document))
        except ValidationError as error:
            raise Invalid(f"{file}: {describe_invalid(error.errors())}") from None
    return found


def _documents(paths: list[Path]) -> Iterator[tuple[Path, Any]]:
    for path in paths:
        files = (
            sorted(one for one in path.iterdir() if one.suffix in (".yaml", ".yml", ".json"))
            if path.is_dir()
            else [path]
        )
        for file in files:
            try:
                yield from ((file, one) for one in yaml.safe_load_all(file.read_bytes()) if one is not None)
            except (OSError, yaml.YAMLError) as error:
                raise Invalid(f"{file}: {error}") from None
