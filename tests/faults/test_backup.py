"""The procedures of docs/backup.md."""

import sqlite3
from contextlib import closing

from tests.support.model import KEY, call, say, script, seen
from tests.support.waiting import eventually


def copy_database(request, source, target, folder):
    if source.startswith("sqlite"):
        with closing(sqlite3.connect(source.removeprefix("sqlite:///"))) as database:
            database.execute("VACUUM INTO ?", [target.removeprefix("sqlite:///")])
    else:
        postgres, dump = request.getfixturevalue("postgres"), str(folder / "orca.dump")
        postgres.client("pg_dump", "--format=custom", "--file", dump, source)
        postgres.client("pg_restore", "--no-owner", "--single-transaction", "--dbname", target, dump)


def test_a_backup_of_a_live_fleet_restores_runs_sessions_keys_and_secrets(request, new_fleet, new_database, tmp_path):
    restored, env = new_database(), {"ORCA_LEASE_SECONDS": "3"}
    with new_fleet(database_url=new_database(), env=env, shared_worker=False) as fleet:
        key = fleet.api.new_key()["token"]
        fleet.api.ok("POST", "/api/secrets", 201, json={"name": "provider", "plaintext": KEY})
        agent = fleet.api.profile(apiKey="secret://provider")
        done = fleet.api.run(agent, script(call("bash", command="echo kept > f"), note="one"))
        live = fleet.api.submit(agent, script(say("...", gate="never")), done.session)
        fleet.api.until(live, "assistant")

        copy_database(request, fleet.database_url, restored, tmp_path)

    with new_fleet(database_url=restored, env=env, shared_worker=False) as fleet:
        api = fleet.client(key)
        assert api.read(f"/api/runs/{done.id}")["events"] == done.events
        assert api.finish(live).events[-1]["status"] == "interrupted"
        after = api.run(agent, script(call("bash", command="cat f"), note="two"), done.session)
        assert after.outputs[0]["output"] == "kept\n"
        assert [prompt[-3:] for prompt in seen(after.answer)["prompts"]] == ["one", "two"]

        fleet.runners[0].env["ORCA_ENCRYPTION_KEYS"] = "another-key-altogether"
        fleet.runners[0].restart()
        assert "ORCA_ENCRYPTION_KEYS" in api.run(agent, "three").error


def test_a_runner_whose_database_goes_back_in_time_starts_afresh_from_what_is_stored(new_fleet, postgres, tmp_path):
    with new_fleet(database_url=postgres.database(), shared_worker=False) as fleet:
        api, agent, url, dump = fleet.api, fleet.api.profile(), fleet.database_url, tmp_path / "orca.sql"
        first = api.run(agent, "one")
        tables = ["sessions", "state_chunks", "runs", "run_events", "leases", "usage"]
        postgres.client("pg_dump", "--data-only", *(f"--table={name}" for name in tables), "--file", dump, url)
        api.run(agent, "lost in the failover", first.session)

        emptying = "; ".join(f"DELETE FROM {name}" for name in ["leases", *tables])
        postgres.client("psql", "--single-transaction", "-v", "ON_ERROR_STOP=1", "-c", emptying, "-f", dump, url)

        eventually(lambda: "runner" not in api.session(first))
        assert seen(api.run(agent, "two", first.session).answer)["prompts"] == ["one", "two"]
