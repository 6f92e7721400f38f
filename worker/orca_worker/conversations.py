"""The conversations that a worker has at hand: in memory and, in a sandbox, on disk."""

import asyncio
import logging
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path

from orca_core.codec import line, loads
from orca_core.errors import Invalid
from orca_core.limits import MIB
from orca_worker.turn import Unrestorable

log = logging.getLogger(__name__)
_FORMAT = 1
_CACHE_BYTES = 64 * MIB
_ENTRY_OVERHEAD = 2048


def header(shape: str) -> bytes:
    """A stored conversation's first line. `shape` names the runtime's own format of the lines after it."""
    return line({"format": _FORMAT, "shape": shape})


def verify(bundle: bytes, shape: str) -> None:
    if not bundle.startswith(header(shape)):
        raise Unrestorable("it has a format that this runtime does not read")
    try:
        *lines, rest = bundle.split(b"\n")
        if rest or not all(isinstance(loads(one), dict) for one in lines):
            raise Unrestorable("it is cut short or damaged")
    except Invalid:
        raise Unrestorable("it is damaged") from None


class Conversations:
    """Each is kept under its checkpoint's name, so one that the runner never committed is never used."""

    def __init__(self, file: Path | None = None) -> None:
        self._file = file
        self._writing = asyncio.Lock()
        self._kept: OrderedDict[str, tuple[str, bytes]] = OrderedDict()
        self._size = 0
        if file:
            with suppress(OSError, ValueError, Invalid, Unrestorable):
                names, _, bundle = file.read_bytes().partition(b"\n")
                session_id, checkpoint, shape = loads(names)
                verify(bundle, shape)
                self.keep(session_id, checkpoint, bundle)

    def get(self, session_id: str, checkpoint: str) -> bytes | None:
        kept_as, bundle = self._kept.get(session_id, (None, b""))
        return bundle if kept_as == checkpoint else None

    def keep(self, session_id: str, checkpoint: str, bundle: bytes) -> None:
        if session_id in self._kept:
            self._drop(session_id)
        self._kept[session_id] = checkpoint, bundle
        self._size += len(bundle) + _ENTRY_OVERHEAD
        while self._size > _CACHE_BYTES:
            self._drop(next(iter(self._kept)))

    async def checkpoint(self) -> None:
        """Best effort: the runner has the durable copy."""
        if self._file and self._kept:
            async with self._writing:
                session_id, (checkpoint, bundle) = next(reversed(self._kept.items()))
                names = line([session_id, checkpoint, loads(bundle.partition(b"\n")[0])["shape"]])
                try:
                    await asyncio.to_thread(write_atomically, self._file, names + bundle)
                except OSError as error:
                    log.warning("the conversation was not checkpointed to disk: %s", error)

    def _drop(self, session_id: str) -> None:
        self._size -= len(self._kept.pop(session_id)[1]) + _ENTRY_OVERHEAD


def write_atomically(file: Path, data: bytes) -> None:
    partial = file.with_suffix(".partial")
    partial.write_bytes(data)
    partial.replace(file)
