"""What a session keeps across hibernation, and what happens when it cannot."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.api import unique
from tests.support.model import MockModel, call, mock_model, script, seen
from tests.support.waiting import eventually

SLEEPY = {"idleTimeout": "1ms"}


@pytest.fixture(scope="module")
def fleet(new_fleet):
    with (
        mock_model(model=MockModel()) as model,
        new_fleet(model=model, runners=2, env={"ORCA_WORKSPACE_LIMIT_MB": "16"}) as fleet,
    ):
        yield fleet


def hibernated(api, run):
    eventually(lambda: "runner" not in api.session(run))
    return run.session


def query(fleet, statement, *values):
    with closing(sqlite3.connect(fleet.folder / "orca.db", timeout=30)) as database, database:
        return database.execute(statement, values).fetchall()


def bash(command, note=""):
    return script(call("bash", command=command), note=note)


@pytest.mark.parametrize("mode", ["static", "sandbox"])
def test_a_session_that_hibernates_five_times_keeps_its_conversation_files_and_profile(fleet, mode):
    api, session, runners, system = fleet.api, None, set(), unique("system")
    agent = api.profile(workerMode=mode, sandbox=SLEEPY, systemPrompt=system)
    for number in range(6):
        notes = [str(earlier) for earlier in range(number + 1)]

        run = api.run(agent, bash(f"echo {number} | tee f{number} >> all; cat f* all", str(number)), session)

        assert (run.outputs[0]["output"].split(), seen(run.answer)["prompts"]) == (notes * 2, notes)
        api.ok("PUT", f"/api/profiles/{agent}", json={"model": "openai:mock", "tools": []})
        runners.add(fleet.runner_of(run))
        session = hibernated(api, run)
    assert len(runners) == 2
    assert len(fleet.model.mentioning(system)) == 12
    assert api.session(run).items() >= {"id": session, "stateRev": 6, "runCount": 6}.items()


@pytest.mark.parametrize("part", ["conversation", "workspace"])
@pytest.mark.parametrize("harm", ["missing", "damaged"])
def test_a_run_goes_on_without_state_that_cannot_be_restored_and_says_so(fleet, part, harm):
    api, agent = fleet.api, fleet.api.profile(sandbox=SLEEPY)
    session = hibernated(api, api.run(agent, bash("touch old", "one")))
    change = "DELETE FROM state_chunks" if harm == "missing" else "UPDATE state_chunks SET data = x'0badbeef'"
    query(fleet, f"{change} WHERE session_id = ? AND part = ?", session, part)

    second = api.run(agent, bash("touch new", "two"), session)

    assert f"the session's {part} could not be restored" in second.progress
    third = api.run(agent, bash("ls", "three"), hibernated(api, second))
    assert third.outputs[0]["output"].split() == ["new", "old"][: 1 if part == "workspace" else 2]
    assert seen(third.answer)["prompts"] == ["one", "two", "three"][part == "conversation" :]
    kept = query(fleet, "SELECT data FROM state_chunks WHERE session_id = ? AND part LIKE '%unreadable%'", session)
    assert kept == [(b"\x0b\xad\xbe\xef",)] * (harm == "damaged")


def test_a_workspace_over_the_limit_fails_its_run_and_its_loss_is_announced(fleet):
    api, agent = fleet.api, fleet.api.profile(sandbox=SLEEPY)
    first = api.run(agent, bash("touch small", "one"))

    second = api.run(agent, bash("truncate -s 17M big", "two"), first.session)

    assert "the answer is complete, but the workspace was not stored" in second.error
    assert "over the limit of 16 MiB" in second.error
    third = api.run(agent, bash("ls", "three"), hibernated(api, second))
    assert "the workspace is as it was at its last checkpoint" in third.progress
    assert (third.outputs[0]["output"], seen(third.answer)["prompts"]) == ("small\n", ["one", "two", "three"])


def test_only_changed_files_are_stored_and_a_large_workspace_comes_back_exactly(fleet):
    api, agent = fleet.api, fleet.api.profile(sandbox=SLEEPY)
    size = "SELECT sum(length(data)) FROM state_chunks WHERE session_id = ? AND part = 'workspace'"
    first = api.run(agent, bash("head -c 12000000 /dev/urandom > big; sha256sum big"))
    [(before,)] = query(fleet, size, hibernated(api, first))

    second = api.run(agent, bash("touch small; sha256sum big"), first.session)

    assert second.outputs == first.outputs
    assert 12_000_000 < before < query(fleet, size, first.session)[0][0] < before + 1000


def test_a_long_conversation_is_stored_in_one_piece_when_it_hibernates(fleet):
    api, agent, session = fleet.api, fleet.api.profile(), None
    notes = [str(number) for number in range(70)]
    for note in notes:
        run = api.run(agent, script({"say": "ok", "times": 1, "pace": 0}, note=note), session)
        session = run.session

    fleet.worker_of(run).terminate()

    assert query(fleet, "SELECT count(*) FROM state_chunks WHERE session_id = ?", hibernated(api, run)) == [(1,)]
    assert seen(api.run(agent, "last", session).answer)["prompts"] == [*notes, "last"]


def test_a_conversation_that_outgrows_the_context_drops_its_oldest_exchanges_and_goes_on(fleet):
    api, agent, session = fleet.api, fleet.api.profile(workerMode="static"), None
    for number in range(4):
        session = api.run(
            agent, script(call("time_now"), {"say": "x", "times": 500, "pace": 0}, note=str(number)), session
        ).session
    fleet.model.context_characters = 2000
    try:
        trimmed = api.run(agent, "4", session)
        too_long = api.run(agent, "y" * 3000, session)
        after = api.run(agent, "5", session)
    finally:
        fleet.model.context_characters = None

    assert "its 2 oldest exchanges were dropped" in trimmed.progress
    assert "do not fit the model's context window" in too_long.error
    assert seen(after.answer)["prompts"] == ["2", "3", "4", "5"]
