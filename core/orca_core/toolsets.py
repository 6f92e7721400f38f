"""Tool selectors: a name, a glob, or a bundle such as `@default`."""

from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase

EXTERNAL_PREFIX = "mcp__"
BUNDLES = {
    "@default": ("Default", "The time, and reading and writing files"),
    "@sandbox": ("Sandbox", "Shell commands and files in the session's sandbox"),
    "@fs": ("Files", "Reading, writing, editing, copying, listing, searching and deleting files"),
    "@web": ("Web", "Searching the web and reading pages"),
    "@memory": ("Memory", "Saving, recalling and forgetting memories across sessions"),
    "@orchestration": ("Orchestration", "Delegating work to other profiles"),
}


def external_prefix(server: str) -> str:
    return f"{EXTERNAL_PREFIX}{server}__"


def select(selectors: Iterable[str], tools: Collection[str], bundles: Mapping[str, list[str]]) -> list[str]:
    chosen: set[str] = set()
    for selector in selectors:
        chosen.update(bundles.get(selector) or _matching(tools, selector))
    return sorted(chosen.intersection(tools))


def _matching(tools: Collection[str], glob: str) -> list[str]:
    return [glob] if glob in tools else [tool for tool in tools if fnmatchcase(tool, glob)]
