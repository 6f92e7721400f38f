"""Prints docs/configuration.md from the settings classes. `make generate` runs it."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module

from pydantic.fields import FieldInfo

from orca_core import settings
from orca_core.providers import PROVIDERS

_OF_CORE = {
    "conductor": settings.ConductorSettings,
    "runner": settings.RunnerSettings,
    "worker": settings.WorkerSettings,
}


def _classes(component: str) -> Iterator[type]:
    package = import_module(f"orca_{component}")
    if component in _OF_CORE:
        yield _OF_CORE[component]
    for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        for value in vars(import_module(found.name)).values():
            if isinstance(value, type) and issubclass(value, settings.BaseSettings) and value.__module__ == found.name:
                yield value


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return "" if value in (None, "", [], {}) else f"`{value}`"


def render() -> str:
    lines = [
        "# Configuration",
        "",
        "Each component reads its environment. The chart and `orcactl up` set all that is required.",
        "This page is generated from the settings classes by `make generate`.",
    ]
    for component in ("conductor", "runner", "worker", "operator"):
        rows = {}
        for one in _classes(component):
            for name, field in one.model_fields.items():
                variable = str(field.validation_alias or f"{one.model_config['env_prefix']}{name}".upper())
                rows[variable] = f"| `{variable}` | {_default(field)} | {' '.join(field.description.split())} |"
        lines += ["", f"## {component.title()}", "", "| Variable | Default | Meaning |", "|---|---|---|"]
        lines += [rows[variable] for variable in sorted(rows)]
    lines += ["", "## Model providers", "", "Set these on the runner. A server of your own may need only its URL.", ""]
    lines += ["| Provider | Key | URL | Default URL |", "|---|---|---|---|"]
    lines += [
        f"| `{name}` | `{one.key_variable}` | `{one.url_variable}` | `{one.url}` |" for name, one in PROVIDERS.items()
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(render(), end="")
