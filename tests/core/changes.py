"""The changes that a runner commits, made without a runner."""

import time

from orca_core import events
from orca_core.store import ledger, runs
from orca_core.store.commits import Change
from orca_core.wire import Usage

TENANT = "default"


def _columns(owner, run_id=None):
    return {"owner": owner, "run_id": run_id, "status": "running" if run_id else "idle"}


def _run_columns(status, finished_at=None):
    return {"status": status, "finished_at": finished_at, "turns": 0, **Usage().__dict__}


def new_session(session_id, owner):
    row = {"id": session_id, "tenant": TENANT, "profile": "agent", "snapshot": {}, "epoch": 1, "sandboxed": False}
    times = {"created_at": time.time(), "last_used_at": time.time()}
    return Change(session_id, 1, new_session=row | times | _columns(owner) | {"metadata": {"unsettledRuns": []}})


def start_run(session_id, epoch, owner, run_id):
    row = {"id": run_id, "tenant": TENANT, "session_id": session_id, "profile": "agent", "model": "m", "task": {}}
    row |= _run_columns("running") | {"started_at": time.time()}
    return Change(session_id, epoch, session=_columns(owner, run_id), new_run=row)


def add_event(session_id, epoch, run_id, seq, kind="assistant"):
    return Change(session_id, epoch, events=runs.event_row(TENANT, run_id, seq, [events.encode(kind, seq)]))


def finish_run(session_id, epoch, owner, run_id, seq):
    change, now = add_event(session_id, epoch, run_id, seq, "result"), time.time()
    change.session, change.run = _columns(owner), _run_columns("ok", now) | {"key": run_id}
    change.ended = ledger.Ended(run_id, TENANT, "agent", "m", "ok", now, now, Usage())
    return change


def hibernate(session_id, epoch):
    return Change(session_id, epoch, session=_columns(None))
