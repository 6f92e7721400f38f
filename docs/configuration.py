"""Prints docs/configuration.md from the settings classes. `make generate` runs it."""

from pydantic.fields import FieldInfo

from orca_core.providers import PROVIDERS
from orca_core.settings import ConductorSettings, RunnerSettings, Settings, WorkerSettings
from orca_core.tool_settings import StorageSettings, WebSettings
from orca_operator.settings import OperatorSettings
from orca_runner.sandboxes.kubernetes import PodSettings

SECTIONS: dict[str, tuple[type[Settings], ...]] = {
    "Conductor": (ConductorSettings, StorageSettings),
    "Runner": (RunnerSettings, StorageSettings, WebSettings),
    "Runner in a pod": (PodSettings,),
    "Worker": (WorkerSettings,),
    "Operator": (OperatorSettings,),
}
_INTRODUCTION = """<!-- Generated from the settings classes by `make generate`. Do not edit. -->
# Configuration

Each component reads its environment. The chart and `orcactl up` set all that is required. To set more, use
`runner.env` and `conductor.env` in the chart, or the environment of `orcactl up`. Other pages have the variables for
[proxies and CAs](tools.md#reach-a-private-host), [traces](telemetry.md#traces) and [`orcactl`](cli.md#connecting).

## Model providers

Set these on the runner. A server of your own may need only its URL.

| Provider | Key | URL | Default URL |
|---|---|---|---|"""


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return "" if value in (None, "", [], {}) else f"`{str(value).lower() if isinstance(value, bool) else value}`"


def render() -> str:
    lines = [_INTRODUCTION]
    lines += [
        f"| `{name}` | `{one.key_variable}` | `{one.url_variable}` | `{one.url}` |" for name, one in PROVIDERS.items()
    ]
    for title, classes in SECTIONS.items():
        fields = {
            str(field.validation_alias or f"ORCA_{name.upper()}"): field
            for one in classes
            for name, field in one.model_fields.items()
        }
        lines += ["", f"## {title}", "", "| Variable | Default | Meaning |", "|---|---|---|"]
        lines += [f"| `{name}` | {_default(field)} | {field.description} |" for name, field in sorted(fields.items())]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(render(), end="")
