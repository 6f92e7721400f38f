"""Loads of a vendor's SDK only what is used.

The SDKs' packages import every type of their API as they load: over 3,000 modules and 50 MiB for Anthropic's. Here
such a package imports a name when it is asked for it. Python's lazy imports alone would not do, since they cannot put
off the packages' `import *`.
"""

import ast
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_SDKS = ("anthropic", "openai")
# These bring in a thousand types, which only an error or a span needs.
_LAZY_IMPORTS = {"anthropic._base_client": ("anthropic._error_classes", "anthropic.lib._tracing")}


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, _target: object = None, /) -> ModuleSpec | None:
        sdk, *inner = name.split(".")
        spec = PathFinder.find_spec(name, path) if sdk in _SDKS else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            if name in _LAZY_IMPORTS:
                spec.loader = _ModuleLoader(name, spec.loader.path)
            elif spec.submodule_search_locations and inner[:1] in ([], ["types"], ["lib"]):
                spec.loader = _PackageLoader(name, spec.loader.path)
        return spec


class _ModuleLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__lazy_modules__"] = _LAZY_IMPORTS[self.name]
        super().exec_module(module)


class _PackageLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        origins = _reexports(self.get_data(self.path))

        def find(name: str) -> Any:
            if name in origins:
                source, own_name = origins[name]
                value = getattr(import_module(source, self.name), own_name)
            elif PathFinder.find_spec(f"{self.name}.{name}", module.__path__):
                value = import_module(f".{name}", self.name)
            elif name.startswith("__") and name != "__all__":
                raise AttributeError(name)
            else:
                # Whatever else the package may define, it defines by loading in the usual way.
                del module.__getattr__
                SourceFileLoader.exec_module(self, module)
                return getattr(module, name)
            setattr(module, name, value)
            return value

        vars(module)["__getattr__"] = find


def _reexports(source: bytes) -> dict[str, tuple[str, str]]:
    """For each name that a relative import brings in: its module, and its name there."""
    return {
        alias.asname or alias.name: ("." * statement.level + statement.module, alias.name)
        for statement in ast.parse(source).body
        if isinstance(statement, ast.ImportFrom) and statement.level and statement.module
        for alias in statement.names
    }


def install() -> None:
    """Call it before an SDK is imported."""
    sys.meta_path.insert(0, _Finder())
