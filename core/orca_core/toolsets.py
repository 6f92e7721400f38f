"""Tool selectors: a name, a glob, or a bundle such as `@default`."""

from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase

EXTERNAL_PREFIX = "mcp__"


def select(selectors: Iterable[str], tools: Collection[str], bundles: Mapping[str, list[str]]) -> list[str]:
    chosen: set[str] = set()
    for selector in selectors:
        chosen.update(bundles.get(selector) or (tool for tool in tools if fnmatchcase(tool, selector)))
    return sorted(chosen.intersection(tools))
