import json
from copy import deepcopy

import pytest

from tests.faults.checker import violations
from tests.faults.soak import soak
from tests.support.model import seen

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def history(model, tmp_path_factory):
    return soak(tmp_path_factory.mktemp("soak"), model, seed=1, runs=300, faults=7)


def test_no_invariant_breaks_under_a_short_storm_of_faults(history):
    assert violations(history) == []
    assert (len(history.runs), len(history.faults)) == (300, 7)
    assert {"ok", "cancelled"} <= {run.summary["status"] for run in history.runs}
    assert {"error", "interrupted"} & {run.summary["status"] for run in history.runs}, "no fault hit a run"


def good_run(history, kind):
    """One that ended ok, after another of its kind in its session that did."""
    sessions = set()
    for run in history.runs:
        if (run.summary["status"], run.kind) == ("ok", kind) and not any('"isError":true' in e for e in run.replays[0]):
            if run.session in sessions:
                return run
            sessions.add(run.session)
    raise AssertionError(f"no session has two good {kind} runs")


def rewrite(run, change):
    """Changes the run's events everywhere alike, so that only a check of their meaning can notice."""
    events = change([json.loads(line) for line in run.replays[0]])
    lines = [json.dumps(event | {"seq": seq}) for seq, event in enumerate(events, 1)]
    run.replays, run.seen = [lines, lines], [[seq, line] for seq, line in enumerate(lines, 1)]


def with_notes(change):
    def changed(event):
        if event["type"] == "tool_result":
            event["output"]["output"] = "\n".join(change(event["output"]["output"].split()))
        return event

    return lambda run: rewrite(run, lambda events: map(changed, events))


def forget_conversation(run):
    answer = json.dumps({"prompts": seen(json.loads(run.replays[0][-1])["message"])["prompts"][1:]})
    ending = [{"type": "assistant", "message": answer}, {"type": "result", "message": answer}]
    rewrite(run, lambda events: [event for event in events[:-1] if event["type"] != "assistant"] + ending)


def cancel_unasked(run):
    rewrite(run, lambda events: [*events[:-1], {"type": "error", "message": "", "status": "cancelled"}])
    run.summary["status"], run.status_at_end, run.asked_to_cancel = "cancelled", "cancelled", False


HARMS = {
    "no end": (lambda run: rewrite(run, lambda events: events[:-1]), "exactly one terminal event"),
    "two ends": (lambda run: rewrite(run, lambda events: events + events[-1:]), "exactly one terminal event"),
    "an event seen twice": (lambda run: run.seen.insert(0, run.seen[0]), "its client saw other events"),
    "conductors disagree": (lambda run: run.replays[1].pop(0), "replay it differently"),
    "a late status": (lambda run: setattr(run, "status_at_end", "running"), "showed with the status running"),
    "a busy session": (lambda run: setattr(run, "busy_after_end", True), "was busy after"),
    "an overlap": (lambda run: run.summary.update(startedAt="2000"), "overlaps"),
    "a cancel that nobody sent": (cancel_unasked, "nobody asked"),
    "a lost exchange": (forget_conversation, "was shown the conversation"),
    "a lost file": (with_notes(lambda notes: notes[-1:]), "the workspace lost a write"),
    "a repeated tool": (with_notes(lambda notes: notes + notes[-1:]), "a tool ran twice"),
    "another session's file": (with_notes(lambda notes: [*notes, "stranger"]), "with no tool_call"),
}


@pytest.mark.parametrize("harm", HARMS)
def test_the_checker_catches_a_broken_history(history, harm):
    broken, (do_harm, finding) = deepcopy(history), HARMS[harm]

    do_harm(good_run(broken, "bash"))

    assert any(finding in violation for violation in violations(broken))
