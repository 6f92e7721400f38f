"""A vendor's CLI that dies, has no room, or cannot go on with its own conversation."""

import sqlite3
from contextlib import closing

from tests.runtimes.agents import cli_in, homes, profile
from tests.support.api import unique
from tests.support.model import say, script, seen
from tests.support.waiting import eventually


def test_a_cli_that_is_killed_fails_its_run_and_spares_the_conversation(fleet, api, vendor):
    agent = profile(api, vendor)
    first = api.run(agent, "first")
    run = api.submit(agent, script(say("...", gate=unique("never"))), first.session)
    api.until(run, "assistant")

    cli_in(fleet.folder).kill()

    assert f"the {vendor.title()} CLI failed" in api.finish(run).error
    assert homes(fleet.folder) == []
    assert seen(api.run(agent, "next", run.session).answer)["prompts"] == ["first", "next"]


def test_a_conversation_that_the_cli_cannot_resume_is_set_aside_with_a_notice(fleet, api, vendor):
    agent = profile(api, vendor, "sandbox", sandbox={"idleTimeout": "50ms"})
    first = api.run(agent, "first")
    eventually(lambda: "runner" not in api.session(first))
    with closing(sqlite3.connect(fleet.folder / "orca.db", timeout=30)) as database, database:
        where, key = "WHERE session_id = ? AND part = 'conversation'", first.session
        [[bundle]] = database.execute(f"SELECT data FROM state_chunks {where}", [key])
        header = bundle.splitlines(keepends=True)[0]
        database.execute(f"UPDATE state_chunks SET data = ? {where}", [header + b'{"from": "elsewhere"}\n', key])

    second = api.run(agent, "second", first.session)

    assert f"could not be restored (the {vendor.title()} CLI" in second.progress
    assert seen(api.run(agent, "third", first.session).answer)["prompts"] == ["second", "third"]


def test_when_codex_does_not_understand_that_its_context_is_full_the_run_starts_over(api, model):
    agent = profile(api, "codex")
    first = api.run(agent, script(say("a" * 2000), note="first"))

    # This refuses with a 400, as self-hosted servers do.
    model.context_characters = 1000
    try:
        second = api.run(agent, "second", first.session)
    finally:
        model.context_characters = None

    assert "could not be summarised, so it was dropped" in second.progress
    assert seen(api.run(agent, "third", first.session).answer)["prompts"] == ["second", "third"]


def test_a_shared_worker_holds_back_the_runs_that_it_has_no_room_for(fleet, api, model):
    agent, gate = profile(api, "codex"), unique("gate")
    runs = [api.submit(agent, script(say("...", gate=gate))) for _ in range(16)]
    for run in runs:
        api.until(run, "assistant")

    runs.append(api.submit(agent, script(say("..."))))

    try:
        assert "waiting for one of the shared worker's 16" in api.until(runs[-1], "progress")["message"]
        assert len(homes(fleet.folder)) == 16
    finally:
        model.open(gate)
    assert [api.finish(run).answer for run in runs] == ["..."] * 17
