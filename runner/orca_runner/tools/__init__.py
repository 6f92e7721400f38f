"""Platform tools. One is a typed async function under `@tool`, in a module of this package or of a plug-in.

A plug-in names its module in the entry point group `orca_fleet.tools`.
"""

import inspect
import pkgutil
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from types import ModuleType
from typing import Any, get_type_hints

from pydantic import ConfigDict, ValidationError, create_model
from pydantic.alias_generators import to_camel
from pydantic.json_schema import GenerateJsonSchema

from orca_core.codec import Json, dumps, loads
from orca_core.envelope import ToolSpec
from orca_core.errors import Invalid, describe_invalid
lazy from orca_runner.run import Run

# The vendor runtimes put mcp__runner__ before a name, and providers take 64 characters.
_NAME = re.compile(r"(?!mcp__)[A-Za-z0-9_-]{1,51}")


@dataclass(frozen=True)
class Call:
    """Whom a tool is working for."""

    run: Run
    traceparent: str | None = None

    @property
    def tenant(self) -> str:
        return self.run.session.tenant

    @property
    def session_id(self) -> str:
        return self.run.session.id

    @property
    def profile_name(self) -> str:
        return self.run.session.profile.name

    @property
    def run_id(self) -> str:
        return self.run.id

    @property
    def depth(self) -> int:
        return self.run.depth


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    function: Callable[[Call, Json], Awaitable[Json]]
    bundles: tuple[str, ...] = ()
    alias: str | None = None
    """An external tool's name before it was made fit for providers."""

    @property
    def names(self) -> list[str]:
        """What a selector may call it."""
        return [self.name, self.alias] if self.alias else [self.name]

    @property
    def name(self) -> str:
        return self.spec["name"]


def strict_json(value: object) -> Json:
    """As an object that any JSON parser reads. Python's own writer also emits NaN, which becomes null."""
    plain = loads(dumps(value, inf_nan_mode="null"))
    return plain if isinstance(plain, dict) else {"result": plain}


class _Untitled(GenerateJsonSchema):
    """Titles would only repeat the names, at a cost in every model call."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def tool(*bundles: str) -> Callable[[Callable[..., Awaitable[Json]]], Tool]:
    """The function takes a Call, then the model's arguments, which the model sees in camelCase.

    Its docstring is the tool's description. The message of an OrcaError that it raises goes to the model.
    """

    def describe(function: Callable[..., Awaitable[Json]]) -> Tool:
        hints = get_type_hints(function, include_extras=True)
        fields: dict[str, Any] = {
            one.name: (hints[one.name], ... if one.default is one.empty else one.default)
            for one in list(inspect.signature(function).parameters.values())[1:]
        }
        model = create_model(
            function.__name__, __config__=ConfigDict(extra="forbid", alias_generator=to_camel), **fields
        )
        schema = model.model_json_schema(schema_generator=_Untitled)
        del schema["title"]

        async def validated(call: Call, arguments: Json) -> Json:
            try:
                values = model.model_validate(arguments)
            except ValidationError as error:
                raise Invalid(f"invalid arguments: {describe_invalid(error.errors())}") from None
            return await function(call, **dict(values))

        return Tool(
            ToolSpec(name=function.__name__, description=inspect.getdoc(function) or "", inputSchema=schema),
            validated,
            bundles,
        )

    return describe


def _plug_in(point: EntryPoint) -> ModuleType:
    module = point.load()
    if not (isinstance(module, ModuleType) and any(isinstance(value, Tool) for value in vars(module).values())):
        raise Invalid(f"the plug-in {point.name} must name a module that has tools, which {point.value} is not")
    return module


class Registry:
    def __init__(self) -> None:
        modules = [import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]
        modules += [_plug_in(point) for point in entry_points(group="orca_fleet.tools")]
        self.tools: dict[str, Tool] = {}
        self.bundles: dict[str, list[str]] = {}
        for one in (value for module in modules for value in vars(module).values() if isinstance(value, Tool)):
            if self.tools.setdefault(one.name, one) is not one:
                raise Invalid(f"two installed tools are named {one.name}")
        for one in self.tools.values():
            if not _NAME.fullmatch(one.name):
                raise Invalid(f"rename the tool {one.name}: at most 51 ASCII characters, not starting with mcp__")
            for bundle in one.bundles:
                self.bundles.setdefault(bundle, []).append(one.name)
