"""The two places behind the file tools: the sandbox's /workspace, and durable storage. Paths are absolute."""

import asyncio
import base64
from contextlib import suppress
from functools import partial
from typing import Protocol
from weakref import WeakKeyDictionary

from orca_core import paths
from orca_core.codec import Json
from orca_core.errors import Invalid, NotFound, TooLarge
from orca_core.limits import MIB, mebibytes
from orca_core.paths import WORKSPACE
from orca_core.shell.files import LISTED_FILES, MATCHES, edited, lines_with, wanted
from orca_core.shell.request import Refused
from orca_core.store import files
from orca_core.store.quota import Space
from orca_runner import workspace
from orca_runner.access import Access
from orca_runner.run import Run
from orca_runner.session import Session

_WALKED_FILES = 1000
_SEARCHED_BYTES = 64 * MIB
# Whole files pass through the runner's memory, so each session handles one at a time.
_turns = WeakKeyDictionary[Session, asyncio.Lock]()


class Volume(Protocol):
    async def read(self, path: str, offset: int, limit: int) -> tuple[bytes, int]:
        """Some of the file's bytes, and its whole size."""

    async def write(self, path: str, data: bytes) -> None: ...

    async def edit(self, path: str, old: str, new: str, *, everywhere: bool) -> None: ...

    async def delete(self, path: str) -> None: ...

    async def find(self, folder: str, glob: str | None, text: str | None, after: str) -> tuple[list[Json], str | None]:
        """The files past `after`, or their lines that have `text`. If there may be more, also where to go on from."""


def space_of(session: Session) -> Space:
    return Space(session.tenant, session.metadata["scope"] or "")


def turn_of(session: Session) -> asyncio.Lock:
    return _turns.setdefault(session, asyncio.Lock())


def at(run: Run, path: str) -> Volume:
    return Workspace(run) if paths.within(path, WORKSPACE) else Storage(run)


async def copy(run: Run, origin: Volume, source: str, destination: str) -> int:
    async with turn_of(run.session):
        data, size = await origin.read(source, 0, files.FILE_BYTES)
        if size > files.FILE_BYTES:
            raise TooLarge(f"{source} is over the limit of {mebibytes(files.FILE_BYTES)} for a copy")
        await at(run, destination).write(destination, data)
    return len(data)


class Workspace:
    def __init__(self, run: Run) -> None:
        self._run = run

    async def _ask(self, op: str, path: str, **fields: object) -> Json:
        return await workspace.shell(self._run, {"op": op, "path": "." + path.removeprefix(WORKSPACE), **fields})

    async def read(self, path: str, offset: int, limit: int) -> tuple[bytes, int]:
        answer = await self._ask("read", path, offset=offset, limit=limit)
        return base64.b64decode(answer["data"])[:limit], int(answer["size"])

    async def write(self, path: str, data: bytes) -> None:
        await self._ask("write", path, data=base64.b64encode(data).decode())

    async def edit(self, path: str, old: str, new: str, *, everywhere: bool) -> None:
        await self._ask("edit", path, old=old, new=new, everywhere=everywhere)

    async def delete(self, path: str) -> None:
        await self._ask("delete", path)

    async def find(self, folder: str, glob: str | None, text: str | None, after: str) -> tuple[list[Json], str | None]:
        answer, access = (
            await self._ask("find", folder, glob=glob, text=text, after=after),
            Access(self._run.session.profile),
        )
        return [one for one in answer["found"][:LISTED_FILES] if not access.denies(one["path"])], answer["next"]


class Storage:
    def __init__(self, run: Run) -> None:
        self._session = run.session
        self._store = run.runner.store
        self._space = space_of(run.session)

    async def read(self, path: str, offset: int, limit: int) -> tuple[bytes, int]:
        return await self._store.read(files.read, self._space, paths.key_of(path), offset, limit)

    async def write(self, path: str, data: bytes) -> None:
        await self._store.write(files.write, self._space, paths.key_of(path), data)

    async def edit(self, path: str, old: str, new: str, *, everywhere: bool) -> None:
        change = partial(edited, old=old, new=new, everywhere=everywhere)
        try:
            async with turn_of(self._session):
                await self._store.write(files.edit, self._space, paths.key_of(path), change)
        except Refused as refusal:
            raise Invalid(str(refusal)) from None

    async def delete(self, path: str) -> None:
        await self._store.write(files.delete, self._space, paths.key_of(path))

    async def find(self, folder: str, glob: str | None, text: str | None, after: str) -> tuple[list[Json], str | None]:
        access = Access(self._session.profile)
        roots = [root[1:] for root in access.readable_roots(folder)]
        walked = await self._store.read(files.visible, self._space, roots, after[1:], _WALKED_FILES)

        def choose() -> list[Json]:
            facts = ((f"/{key}", size) for key, size in walked)
            chosen = ((path, size) for path, size in facts if wanted(path, folder, glob))
            return [{"path": path, "size": size} for path, size in chosen if access.allows("read", path)]

        chosen, rest = await asyncio.to_thread(choose), f"/{walked[-1][0]}" if len(walked) == _WALKED_FILES else None
        if text is not None:
            matches, stopped_at = await self._search(chosen, text)
            return matches, stopped_at or rest
        return chosen[:LISTED_FILES], chosen[LISTED_FILES - 1]["path"] if len(chosen) > LISTED_FILES else rest

    async def _search(self, chosen: list[Json], text: str) -> tuple[list[Json], str | None]:
        matches: list[Json] = []
        searched = 0
        async with turn_of(self._session):
            for file in chosen:
                with suppress(NotFound):
                    data, _ = await self.read(file["path"], 0, files.FILE_BYTES)
                    matches += await asyncio.to_thread(lines_with, data, text, file["path"])
                searched += file["size"]
                if (len(matches) >= MATCHES or searched > _SEARCHED_BYTES) and file is not chosen[-1]:
                    return matches, file["path"]
        return matches, None
