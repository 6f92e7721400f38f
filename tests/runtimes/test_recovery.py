"""A vendor's CLI that dies, or cannot read its own conversation."""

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
