"""Writes the files that are made from the definitions. In a checkout: `python -m orca_operator.reference`."""

import json
from collections.abc import Iterator
from pathlib import Path

import yaml

from orca_core.codec import Json
from orca_core.resources import API_VERSION
from orca_operator import definitions

_NOTICE = "Generated from the models by `python -m orca_operator.reference`. Do not edit."


def files() -> dict[str, str]:
    """The text of each, by its path in the checkout."""
    texts = {}
    page = [
        f"<!-- {_NOTICE} -->\n# Resources\n",
        f"All kinds have `apiVersion: {API_VERSION}`. `kubectl get orca` lists them together, and "
        "`kubectl explain runner.spec` prints these descriptions. [Operating](operate.md#what-a-status-says) "
        "lists the reasons that conditions give.\n",
    ]
    for definition in definitions.all_of_them():
        names = definition["spec"]["names"]
        text = f"# {_NOTICE}\n" + yaml.safe_dump(json.loads(json.dumps(definition)), sort_keys=False, width=120)
        for folder in ("crds", "charts/orca/crds"):
            texts[f"{folder}/{names['plural']}.yaml"] = text
        schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        page += [f"## {names['kind']}\n", f"{schema['description']} Short name: `{names['shortNames'][0]}`.\n"]
        page += ["| Field | Type | Default | Description |", "|---|---|---|---|", *_rows(schema, ""), ""]
        page += ["Refused at apply, besides values of the wrong type or size:\n"]
        page += [*(f"- {message}" for message in dict.fromkeys(_rules(schema))), ""]
    return texts | {"docs/resources.md": "\n".join(page)}


def _rows(schema: Json, prefix: str) -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        inner = field.get("items", field)
        default = "required" if name in schema.get("required", ()) else ""
        if ("default" in field and "properties" not in field) or (
            any(field.get("default", {}).values()) and not any("default" in one for one in inner["properties"].values())
        ):
            default = f"`{json.dumps(field['default'])}`"
        yield f"| `{prefix}{name}` | {_type(field)} | {default} | {field['description']} |"
        yield from _rows(inner, f"{prefix}{name}{'[]' if 'items' in field else ''}.")


def _type(field: Json) -> str:
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    if "items" in field:
        return f"list of {_type(field['items'])}"
    if "additionalProperties" in field:
        return f"map of {_type(field['additionalProperties'])}"
    return str(field.get("type", "string or integer"))


def _rules(schema: Json) -> Iterator[str]:
    yield from (rule["message"] for rule in schema.get("x-kubernetes-validations", ()))
    for field in schema.get("properties", {}).values():
        yield from _rules(field)
    if "items" in schema:
        yield from _rules(schema["items"])


if __name__ == "__main__":
    for path, content in files().items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(content)
