"""Rebuilding the run registry from runners' run logs."""

import asyncio
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection

from orca_core import events
from orca_core.codec import Json
from orca_core.errors import Invalid
from orca_core.limits import MIB
from orca_core.store import ledger, sql, tenants
from orca_core.store.database import open_database
from orca_core.store.runs import event_row
from orca_core.store.schema import run_events, runs

_BATCH_RUNS = 200
_BATCH_BYTES = 16 * MIB
_EVENTS_IN_A_ROW = 16
_EVENT_FIELD = b',"event":'
_CUT_SHORT = "the run was interrupted: the run log does not hold its end"


class _Run(NamedTuple):
    row: Json
    events: list[bytes]


def rebuild(logs: list[Path], database_url: str) -> None:
    """Stores each logged run that the database lacks. Nothing is written unless every log can be read."""
    # Runs interleave, and span rotated files. A temporary database sorts them in bounded memory.
    with closing(sqlite3.connect("")) as index:
        index.execute("CREATE TABLE records (run, kind, place, line, PRIMARY KEY (run, kind, place))")
        for log in logs:
            index.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)", _records(log))
        logged = index.execute("SELECT count(DISTINCT run) FROM records").fetchone()[0]
        found, added = asyncio.run(_store(_runs(index), database_url))
    print(f"added {added} runs; {found - added} were already stored")
    if logged > found:
        print(f"left out {logged - found} runs that began in a log that was not given")


def _records(log: Path) -> Iterator[tuple[str, str, int, bytes]]:
    unreadable = None
    try:
        with log.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not (line := line.removeprefix(b"\xef\xbb\xbf").strip()):
                    continue
                if line == b'{"record":"resumed"}':
                    unreadable = None
                    continue
                if unreadable:
                    raise _damaged(log, unreadable)
                try:
                    yield _keyed(json.loads(line), line)
                except ValueError, KeyError, TypeError:
                    # Torn, if the file ends here or a runner resumed it.
                    if not b'{"record":"'.startswith(line[:11].rstrip(b"\0")):
                        raise _damaged(log, number) from None
                    unreadable = number
    except OSError as error:
        raise Invalid(f"cannot read {log}: {error.strerror}") from None


def _damaged(log: Path, number: int) -> Invalid:
    return Invalid(f"{log}, line {number}, is not a record of a run log: mend or delete that line")


def _keyed(record: Any, line: bytes) -> tuple[str, str, int, bytes]:
    run_id, kind = record["runId"], record["record"]
    if kind == "event":
        # As bytes, so that it is replayed exactly as clients saw it.
        return run_id, kind, record["event"]["seq"], line[line.index(_EVENT_FIELD) + len(_EVENT_FIELD) : -1]
    row = record["row"]
    return run_id, kind, row["turns"] if row["status"] == "running" else 2**62, line


def _runs(index: sqlite3.Connection) -> Iterator[_Run]:
    ordered = index.execute("SELECT * FROM records ORDER BY run, kind, place")
    for _, records in groupby(ordered, lambda record: record[0]):
        run = _Run({}, [])
        for _, kind, place, line in records:
            if kind != "event":
                run.row.update(json.loads(line)["row"])
            elif place == len(run.events) + 1:
                run.events.append(line)
        if "id" in run.row:
            _close(run)
            yield run


def _close(run: _Run) -> None:
    """A run whose runner died was ended by someone else, and so is not ended in any log."""
    last = json.loads(run.events[-1]) if run.events else None
    if last and events.is_terminal(run.events[-1]):
        status = last.get("status", "ok")
    else:
        status = "interrupted"
        run.events.append(events.encode("error", len(run.events) + 1, message=_CUT_SHORT, status=status))
    last_heard = datetime.fromisoformat(last["ts"]).timestamp() if last else run.row["started_at"]
    run.row.update(status=status, finished_at=run.row["finished_at"] or last_heard)


async def _store(logged: Iterator[_Run], database_url: str) -> tuple[int, int]:
    found = added = size = 0
    batch: list[_Run] = []
    async with open_database(database_url, patience_seconds=5) as store:
        for run in logged:
            batch.append(run)
            found, size = found + 1, size + sum(map(len, run.events)) + len(run.row["task"]["prompt"])
            if len(batch) >= _BATCH_RUNS or size >= _BATCH_BYTES:
                added, batch, size = added + await store.write(_insert, batch), [], 0
        return found, added + await store.write(_insert, batch)


def _insert(connection: Connection, batch: list[_Run]) -> int:
    new = [run for run in batch if sql.insert_new(connection, runs, **run.row)]
    if not new:
        return 0
    for tenant in {run.row["tenant"] for run in new}:
        tenants.ensure(connection, tenant)
    connection.execute(run_events.insert(), [row for run in new for row in _event_rows(run)])
    stored = connection.execute(runs.select().where(runs.c.id.in_([run.row["id"] for run in new])))
    ledger.record(connection, [ledger.Ended.of(row) for row in stored])
    return len(new)


def _event_rows(run: _Run) -> Iterator[Json]:
    for start in range(0, len(run.events), _EVENTS_IN_A_ROW):
        lines = run.events[start : start + _EVENTS_IN_A_ROW]
        yield event_row(run.row["tenant"], run.row["id"], start + len(lines), lines)
