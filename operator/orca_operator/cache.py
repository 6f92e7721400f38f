"""What the operator knows of one kind of object.

A watch keeps it fresh. Whole lists make it complete, and correct it: kopf says neither when its first list has ended
nor what was deleted while its watch was down. The operator's own writes go in at once, so that no reconcile acts twice.
"""

from collections.abc import Callable, Iterator

from orca_core.codec import Json
from orca_core.kube import Kind

Key = tuple[str, str]
Listener = Callable[[Json | None, Json | None], None]


def key(item: Json) -> Key:
    return item["metadata"].get("namespace", ""), item["metadata"]["name"]


def _version(item: Json) -> int:
    return int(item["metadata"]["resourceVersion"])


class Cache:
    def __init__(self, kind: Kind, namespace: str | None = None, label: str = "") -> None:
        self.kind, self.namespace, self.label = kind, namespace, label
        self.listeners: list[Listener] = []
        """Each is called with an object as it was and as it is. None stands for absence."""
        self.missed_lists = 0
        """How many lists in a row brought news, with no event from the watch since."""
        self._items: dict[Key, Json] = {}
        self._listed_at = 0
        self._deleted_at: dict[Key, int] = {}

    def __iter__(self) -> Iterator[Json]:
        return iter(list(self._items.values()))

    def get(self, name: str, namespace: str | None = None) -> Json | None:
        return self._items.get((namespace or self.namespace or "", name))

    def hear(self, item: Json, deleted: bool) -> None:
        """An event from the watch."""
        self.missed_lists = 0
        if not deleted:
            self.put(item)
        elif self._is_news(item, ties=True):
            self._deleted_at[key(item)] = _version(item)
            self._change(key(item), None)

    def put(self, item: Json) -> None:
        if self._is_news(item):
            self._change(key(item), item)

    def replace(self, items: list[Json], version: int) -> None:
        """A whole list, as of `version`. What has been heard since then stands."""
        present = {key(item): item for item in items}
        changes: dict[Key, Json | None] = {one: item for one, item in present.items() if self._is_news(item)}
        changes |= {one: None for one, item in self._items.items() if one not in present and _version(item) <= version}
        self.missed_lists += bool(changes and self._listed_at)
        self._listed_at = max(self._listed_at, version)
        self._deleted_at = {one: at for one, at in self._deleted_at.items() if at > version}
        for one, item in changes.items():
            self._change(one, item)

    def _is_news(self, item: Json, ties: bool = False) -> bool:
        held = self._items.get(key(item))
        known = max(self._listed_at, self._deleted_at.get(key(item), 0), _version(held) if held else 0)
        return _version(item) + ties > known

    def _change(self, one: Key, item: Json | None) -> None:
        before = self._items.pop(one, None)
        if item:
            # A list leaves out each item's kind, and an update needs it.
            item = self._items[one] = item | {"apiVersion": self.kind.api_version, "kind": self.kind.name}
            item["metadata"] = {name: value for name, value in item["metadata"].items() if name != "managedFields"}
        if before or item:
            for listener in self.listeners:
                listener(before, item)
