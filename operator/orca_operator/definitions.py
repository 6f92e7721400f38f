"""The CustomResourceDefinitions, made from the pydantic models."""

import json
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from orca_core.codec import Json
from orca_core.kube import DEFINITION, PROFILE, RUNNER, SANDBOX, Kind
from orca_core.profiles import ProfileSpec
from orca_core.providers import PROVIDERS, SCRIPTED
from orca_core.resources import (
    GROUP,
    RESERVED_VARIABLES,
    RUNNER_POD_LABEL,
    VERSION,
    ProfileStatus,
    RunnerSpec,
    RunnerStatus,
    SandboxSpec,
    SandboxStatus,
)

_KEPT = ("type", "enum", "pattern", "required", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")
_PROVIDERS = "|".join(PROVIDERS)

# What the models check in Python, for the API server to check at apply. By model, or by `Model.field`.
_RULES: dict[str, dict[str, str]] = {
    "ProfileSpec": {
        f"self.runtime != 'general' || !has(self.model) || self.model.matches('^(({_PROVIDERS}):.+|demo:scripted)$')": (
            f"model must be provider:model, where the provider is one of {', '.join(PROVIDERS)}, or demo:scripted"
        ),
        f"self.runtime == 'general' || !has(self.model) || !self.model.matches('^({_PROVIDERS}|{SCRIPTED})(:|$)')": (
            "the claude and codex runtimes take a bare model name"
        ),
        "!has(self.model) || self.model != 'demo:scripted' || !(has(self.baseUrl) || has(self.apiKey))": (
            "demo:scripted takes no baseUrl or apiKey"
        ),
    },
    "ProfileSpec.mcpServers": {
        "self.all(a, self.exists_one(b, a.name == b.name))": "two MCP servers have the same name",
    },
    "McpServer": {
        "self.name != 'runner'": "the MCP server name 'runner' is reserved",
        "has(self.url) != has(self.ref) && !(has(self.ref) && has(self.headers))": (
            "give either url (with headers, if any) or ref"
        ),
    },
    "SandboxPolicy": {"self.warm <= self.max": "sandboxes.warm must not exceed sandboxes.max"},
    "Variable": {
        f"!(self.name in {json.dumps(RESERVED_VARIABLES)})": "this variable is set by the operator",
        "!(has(self.value) && has(self.valueFrom))": "give either value or valueFrom",
    },
    "SandboxSpec": {
        " && ".join(
            f"self.{field.alias} == oldSelf.{field.alias}"
            for name, field in SandboxSpec.model_fields.items()
            if name != "session"
        ): "only a Sandbox's session can change",
        "!has(oldSelf.session) || (has(self.session) && self.session == oldSelf.session)": (
            "a Sandbox serves one session, ever"
        ),
    },
}
_CONDITION = '.status.conditions[?(@.type=="{}")].{}'
_READY = {"Ready": _CONDITION.format("Ready", "status"), "Reason": _CONDITION.format("Ready", "reason")}
_MESSAGE = {"Message": _CONDITION.format("Ready", "message")}
_INTEGERS = ("Replicas", "Live", "Sessions", "Warm")


def all_of_them() -> list[Json]:
    scale = {
        "specReplicasPath": ".spec.replicas",
        "statusReplicasPath": ".status.replicas",
        "labelSelectorPath": ".status.selector",
    }
    return [
        _definition(
            PROFILE,
            "An agent: its model, instructions and tools. Its namespace is its tenant.",
            ProfileSpec,
            ProfileStatus,
            short_name="agent",
            columns={"Runtime": ".spec.runtime", "Model": ".spec.model", **_READY},
            wide_columns=_MESSAGE,
        ),
        _definition(
            RUNNER,
            "A fleet of runner pods, each with a pool of sandboxes. Honoured only in the release's namespace.",
            RunnerSpec,
            RunnerStatus,
            short_name="rnr",
            columns={
                "Replicas": ".spec.replicas",
                "Live": ".status.liveReplicas",
                "Sessions": ".status.sessions",
                "Warm": ".status.warmSandboxes",
                **_READY,
            },
            wide_columns={
                "Sandboxes": _CONDITION.format("SandboxesReady", "reason"),
                "Policy": _CONDITION.format("NetworkPolicyEnforced", "reason"),
                **_MESSAGE,
            },
            # The name goes into pod names, and with a revision's hash into a label.
            longest_name=40,
            subresources={"scale": scale},
        ),
        _definition(
            SANDBOX,
            "A single-use pod that serves one session. Runners make and delete these.",
            SandboxSpec,
            SandboxStatus,
            short_name="sbx",
            columns={
                "Runner": f".metadata.labels.{RUNNER_POD_LABEL.replace('.', chr(92) + '.')}",
                "Tenant": ".spec.session.tenant",
                "Profile": ".spec.session.profile",
                "Session": ".spec.session.id",
                **_READY,
            },
            wide_columns={"Node": ".status.node", **_MESSAGE},
            longest_name=63,
        ),
    ]


def _definition(
    kind: Kind,
    description: str,
    spec: type[BaseModel],
    status: type[BaseModel],
    *,
    short_name: str,
    columns: dict[str, str],
    wide_columns: dict[str, str],
    longest_name: int | None = None,
    subresources: Json | None = None,
) -> Json:
    schema: Json = {"type": "object", "description": description}
    schema["properties"] = {
        "spec": _schema(spec, defaults=True),
        "status": _schema(status, defaults=False) | {"description": "What the operator last saw."},
    }
    if "required" in schema["properties"]["spec"]:
        schema["required"] = ["spec"]
    else:
        schema["properties"]["spec"]["default"] = {}
    if longest_name:
        rule = f"self.metadata.name.size() <= {longest_name} && !self.metadata.name.contains('.')"
        message = f"a {kind.name}'s name has at most {longest_name} characters, and no dots"
        schema["x-kubernetes-validations"] = [{"rule": rule, "message": message}]
    printed = [
        {"name": name, "type": "integer" if name in _INTEGERS else "string", "jsonPath": path}
        | ({"priority": 1} if name in wide_columns else {})
        for name, path in (columns | wide_columns).items()
    ]
    printed.append({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"})
    return DEFINITION.new(
        {"name": f"{kind.plural}.{GROUP}"},
        spec={
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind.name,
                "plural": kind.plural,
                "singular": kind.name.lower(),
                "shortNames": [short_name],
                "categories": ["orca"],
            },
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}, **(subresources or {})},
                    "additionalPrinterColumns": printed,
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    )


class _InOrder(GenerateJsonSchema):
    def sort(self, value: Json, parent_key: str | None = None) -> Json:
        return value


def _schema(model: type[BaseModel], defaults: bool) -> Json:
    """Kubernetes takes a structural schema only: no references, no unions, and a type on every node."""
    root = model.model_json_schema(schema_generator=_InOrder)

    def convert(node: Json, place: str = "") -> Json:
        if "$ref" in node:
            target = root["$defs"][node["$ref"].rpartition("/")[2]]
            return convert(target | {name: value for name, value in node.items() if name != "$ref"})
        if "anyOf" in node:
            choices = [choice for choice in node["anyOf"] if choice.get("type") != "null"]
            rest = {name: value for name, value in node.items() if name != "anyOf"}
            if len(choices) == 1:
                return convert(choices[0] | rest, place)
            number, text = (convert(choice) for choice in choices)
            either = number | text | convert(rest) | {"x-kubernetes-int-or-string": True}
            return {name: value for name, value in either.items() if name != "type"}
        result = {"description": node["description"]} if "description" in node else {}
        result |= {name: node[name] for name in _KEPT if name in node}
        if "exclusiveMinimum" in node:
            result["minimum"] = node["exclusiveMinimum"] + 1
        if defaults and node.get("default") is not None:
            result["default"] = _without_nulls(node["default"])
        if "items" in node:
            result["items"] = convert(node["items"])
        if "properties" in node:
            place = node["title"]
            result["properties"] = {name: convert(one, f"{place}.{name}") for name, one in node["properties"].items()}
        elif node.get("type") == "object":
            values = next(iter(node.get("patternProperties", {}).values()), None) or node["additionalProperties"]
            if values is True:
                result["x-kubernetes-preserve-unknown-fields"] = True
            else:
                result["additionalProperties"] = convert(values)
            result |= {name: node[name] for name in ("maxProperties",) if name in node}
        if place == "Egress.cidrs":
            result["items"]["format"] = "cidr"
        if rules := _RULES.get(place):
            result["x-kubernetes-validations"] = [{"rule": rule, "message": text} for rule, text in rules.items()]
        return result

    return convert(root)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(one) for name, one in value.items() if one is not None}
    return value
