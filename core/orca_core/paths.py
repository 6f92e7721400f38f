"""The paths of stored files, and the globs that a profile's `fs` policy matches them with."""

import re
from fnmatch import fnmatchcase

from orca_core.errors import Invalid

WORKSPACE = "/workspace"
_KEY_BYTES = 1024
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


def key_of(path: str) -> str:
    """`a/b` for `/a/b` or `a/b`. A key has one spelling, so that a policy cannot be passed by another."""
    key = path.removeprefix("/")
    if len(key.encode()) > _KEY_BYTES:
        raise Invalid(f"a path is over the limit of {_KEY_BYTES} bytes")
    if _CONTROL.search(key) or not {"", ".", ".."}.isdisjoint(key.split("/")):
        raise Invalid(f"{path!r} is not a file's path: it must have no control character and no empty, . or .. part")
    return key


def within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


class Glob:
    """`*`, `?` and `[…]` match within one name, and `**` matches any number of folders. It never backtracks."""

    def __init__(self, pattern: str) -> None:
        self._parts = [part for part in pattern.split("/") if part]
        if pattern.endswith("/"):
            self._parts.append("**")
        fixed = next((at for at, part in enumerate(self._parts) if re.search(r"[*?\[]", part)), len(self._parts))
        self.root = "/" + "/".join(self._parts[:fixed])
        """Everything that matches is this path, or is below it."""

    def matches(self, path: str) -> bool:
        if not within(path, self.root):
            return False
        names = path[1:].split("/")
        consumed = [0]
        for part in self._parts:
            if part == "**":
                consumed = list(range(consumed[0], len(names) + 1))
            else:
                consumed = [at + 1 for at in consumed if at < len(names) and fnmatchcase(names[at], part)]
            if not consumed:
                return False
        return consumed[-1] == len(names)
