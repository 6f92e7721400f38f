"""Which paths a profile's `fs` policy opens."""

import posixpath
from typing import Literal

from orca_core import paths
from orca_core.errors import Forbidden
from orca_core.paths import WORKSPACE, Glob
from orca_core.profiles import FsPolicy, Profile

Action = Literal["read", "write", "delete"]


class Access:
    def __init__(self, profile: Profile) -> None:
        self._name = profile.name
        self._homes = (WORKSPACE, f"/agents/{profile.name}")
        self._globs = {
            action: [Glob(self._own(pattern)) for pattern in patterns or ()]
            for action, patterns in profile.fs or FsPolicy()
        }

    def _own(self, text: str) -> str:
        return text.replace("{self}", self._name)

    def locate(self, path: str) -> str:
        """The one absolute spelling of a path that a model wrote."""
        absolute = "/" + posixpath.normpath(posixpath.join(WORKSPACE, self._own(path))).lstrip("/")
        return absolute if absolute == "/" else "/" + paths.key_of(absolute)

    def denies(self, path: str) -> bool:
        home = next((home for home in self._homes if paths.within(path, home)), None)
        return any(glob.matches(path) and not (home and _blankets(glob, home)) for glob in self._globs["deny"])

    def allows(self, action: Action, path: str) -> bool:
        at_home = any(paths.within(path, home) for home in self._homes)
        return (at_home or any(glob.matches(path) for glob in self._globs[action])) and not self.denies(path)

    def require(self, action: Action, path: str) -> None:
        if self.denies(path):
            raise Forbidden(f"the profile's fs.deny refuses {path}")
        if not self.allows(action, path):
            raise Forbidden(
                f"the profile's fs.{action} does not cover {path}: use {' or '.join(self._homes)}, or add it there"
            )

    def readable_roots(self, folder: str) -> list[str]:
        """The parts of a stored folder that may hold something readable, so that the rest need not be walked."""
        roots = {self._homes[1], *(glob.root for glob in self._globs["read"])}
        if any(paths.within(folder, root) for root in roots):
            return [folder]
        return [root for root in roots if paths.within(root, folder)]


def _blankets(glob: Glob, home: str) -> bool:
    """A glob such as `/agents/**` is about other agents' folders, and spares the agent's own."""
    return not paths.within(glob.root, home) and glob.matches(f"{home}/\0/\0")
