from orca_core.store import runs
from tests.faults.store import rows, write
from tests.support.model import call, say, script
from tests.support.waiting import eventually

TWO_SECONDS = str(2 / 86400)


def test_retention_deletes_only_what_is_configured_and_has_ended(new_fleet, new_database):
    with new_fleet(database_url=new_database(), conductors=2, shared_worker=False) as fleet:
        api, url = fleet.api, fleet.database_url
        sleepy, awake = api.profile(sandbox={"idleTimeout": "1ms"}), api.profile()
        old = api.run(sleepy, script(call("bash", command="touch f")))
        resident, live = api.run(awake, "hello"), api.submit(awake, script(say("...", gate="never")))
        write(url, runs.settle, "default", "run-00000000-longago", 0)
        usage = api.read("/api/usage")

        def restart(**env):
            for conductor in fleet.conductors:
                conductor.env |= env
                conductor.stop()
                conductor.start()
            for conductor in fleet.conductors:
                conductor.wait_ready()

        restart(ORCA_RUN_RETENTION_DAYS=TWO_SECONDS)

        eventually(lambda: rows(url, "SELECT id FROM runs") == [(live.id,)])
        assert set(rows(url, "SELECT run_id FROM run_events")) <= {(live.id,)}
        assert api.get("/api/runs").headers["X-Total-Count"] == "1"
        assert api.ok("GET", f"/api/runs/{old.id}", 404)
        assert api.read("/api/usage") == usage
        assert len(api.read("/api/sessions")) == 3

        restart(ORCA_SESSION_RETENTION_DAYS=TWO_SECONDS)

        eventually(lambda: {session["id"] for session in api.read("/api/sessions")} == {resident.session, live.session})
        assert rows(url, "SELECT DISTINCT session_id FROM state_chunks") == [(resident.session,)]
        assert api.run(awake, "again", resident.session).answer
