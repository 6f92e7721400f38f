"""The optional run log: each committed run and event as a line of JSON. docs/backup.md gives the format."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from orca_core.codec import dumps, line
from orca_core.errors import Invalid
from orca_core.store.commits import Change

log = logging.getLogger(__name__)
# Ends a torn line, and tells a reader that it was torn by a crash and not damaged later.
_RESUMED = b'\n{"record":"resumed"}\n'


class RunLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._failing = False
        try:
            self._append(b"")
        except OSError as error:
            raise Invalid(f"cannot write the run log {path}: {error.strerror}: check ORCA_RUN_LOG") from None

    def record(self, changes: list[Change]) -> None:
        """The store has these changes already, so a log that cannot be written stops no run."""
        if not (data := b"".join(record for change in changes for record in _records(change))):
            return
        try:
            self._append(data)
            self._failing = False
        except OSError as error:
            if not self._failing:
                log.error("the run log %s is missing records from here on: %s", self._path, error.strerror)
            self._failing = True

    def _append(self, data: bytes) -> None:
        # Opened each time, so that the file can be rotated by renaming it.
        with open(self._path, "ab+", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            size = file.tell()
            torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write(_RESUMED + data if torn else data)


def _records(change: Change) -> Iterator[bytes]:
    if change.new_run:
        yield line({"record": "started", "runId": change.new_run["id"], "row": change.new_run})
    if change.events:
        run_id = dumps(change.events["run_id"])
        for event in change.events["lines"].split(b"\n"):
            yield b'{"record":"event","runId":%s,"event":%s}\n' % (run_id, event)
    if change.run:
        row = dict(change.run)
        yield line({"record": "updated", "runId": row.pop("key"), "row": row})
