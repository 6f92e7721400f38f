"""Tests a recorded history against the invariants of docs/failure-modes.md."""

import json
from collections import defaultdict
from itertools import pairwise

from tests.support.api import TERMINAL
from tests.support.model import seen

_HONEST_REFUSALS = {"409", "429", "503"}


def violations(history):
    found = [f"{run.id}: {problem}" for run in history.runs for problem in _of_run(run)]
    if not found:
        sessions = defaultdict(list)
        for run in sorted(history.runs, key=lambda run: (run.summary["startedAt"], run.summary["finishedAt"])):
            sessions[run.session].append(run)
        found += [f"{session}: {problem}" for session, runs in sessions.items() for problem in _of_session(runs)]
    if history.stored_runs != len(history.runs):
        found.append(f"{len(history.runs)} runs were accepted, and {history.stored_runs} are stored")
    found += [f"a request was answered {status}" for status in history.refusals.keys() - _HONEST_REFUSALS]
    found += [f"{log} has a traceback" for log in history.tracebacks]
    return found + [f"left over: {one}" for one in history.leftovers]


def _events(run, kind=None):
    return [event for event in map(json.loads, run.replays[0]) if kind in (None, event["type"])]


def _of_run(run):
    events, status = _events(run), run.summary["status"]
    if [event["type"] in TERMINAL for event in events] != [False] * (len(events) - 1) + [True]:
        yield "it does not end with exactly one terminal event"
        return
    if [event["seq"] for event in events] != list(range(1, len(events) + 1)):
        yield "its events are not numbered 1, 2, 3"
    if any(replay != run.replays[0] for replay in run.replays):
        yield "conductors replay it differently"
    if run.seen != [[number, data] for number, data in enumerate(run.replays[0], 1)]:
        yield "its client saw other events than are replayed"
    if {status, run.status_at_end} != {events[-1].get("status", "ok")}:
        yield f"its terminal event showed with the status {run.status_at_end}, and it is now {status}"
    if run.busy_after_end:
        yield "its session was busy after its terminal event"
    if status == "cancelled" and not run.asked_to_cancel:
        yield "it is recorded as cancelled, and nobody asked"
    if status == "ok":
        if "".join(event["message"] for event in _events(run, "assistant")) != events[-1]["message"]:
            yield "its pieces of text do not add up to its answer"
        if sum(event["usage"]["inputTokens"] for event in _events(run, "usage")) != run.summary["usage"]["inputTokens"]:
            yield "its usage events do not add up to its stored usage"


def _of_session(runs):
    for earlier, later in pairwise(runs):
        if later.summary["startedAt"] < earlier.summary["finishedAt"]:
            yield f"{later.id} overlaps {earlier.id}"
    if len({bool(_events(run, "tool_call")) for run in runs if run.kind == "clock" and _is_ok(run)}) > 1:
        yield "its toolkit changed"
    yield from _of_conversation(runs)
    yield from _of_workspace(runs)


def _is_ok(run):
    return run.summary["status"] == "ok"


def _of_conversation(runs):
    kept = []
    for run in runs:
        message = _events(run)[-1]["message"]
        if _is_ok(run) or message.startswith("the answer is complete"):
            kept.append(run.note)
        if _is_ok(run) and (shown := [prompt.rpartition("\n")[2] for prompt in seen(message)["prompts"]]) != kept:
            yield f"in {run.id} the model was shown the conversation {shown}, not {kept}"


def _of_workspace(runs):
    must, may = [], set()
    for run in (run for run in runs if run.kind == "bash" and _events(run, "tool_call")):
        may.add(run.note)
        for result in _events(run, "tool_result"):
            if result["isError"] or result["output"]["exitCode"]:
                continue
            lines = result["output"]["output"].split()
            if len(set(lines)) < len(lines):
                yield f"a tool ran twice: {run.id} found {lines}"
            if [line for line in lines if line in must] != must:
                yield f"the workspace lost a write: {run.id} found {lines}, not all of {must}"
            if not may.issuperset(lines):
                yield f"a tool ran with no tool_call in this session: {run.id} found {lines}"
            must += [run.note] * _is_ok(run)
