import json
import stat
from types import SimpleNamespace

import pytest

from orca_cli.rebuild import rebuild
from orca_core.errors import Invalid
from tests.faults.store import rows
from tests.support.model import call, fail, say, script

RUNS = "SELECT id, status FROM runs ORDER BY started_at"


@pytest.fixture(scope="module")
def logged(new_fleet, tmp_path_factory):
    """Two logs, rotated in mid-run, of a runner that was killed in mid-write."""
    log = tmp_path_factory.mktemp("log") / "runs.jsonl"
    with new_fleet(env={"ORCA_RUN_LOG": str(log)}) as fleet:
        api, agent = fleet.api, fleet.api.profile(workerMode="static")
        prompt = script(say("é \u2028 \0", 3, pace=0.06) | call("time_now"), note='odd ,"event": text')
        runs = [api.run(agent, prompt), api.run(agent, script(fail(400)))]
        runs.append(api.submit(agent, script(say("...", gate="never"))))
        api.until(runs[-1], "assistant")
        rotated = log.rename(log.with_suffix(".1"))
        api.delete(f"/api/runs/{runs[-1].id}")
        runs.append(api.submit(agent, script(say("...", gate="never"))))
        api.until(runs[-1], "assistant")
        fleet.runners[0].kill()
        with log.open("ab") as file:
            file.write(b'{"record":"event","runId":"run-')
        fleet.runners[0].start().wait_ready()
        fleet.wait_live()
        runs.append(api.run(agent, "after the crash"))
        for run in runs:
            api.finish(run)
        bodies = [api.get(f"/api/runs/{run.id}").text for run in runs]
        return SimpleNamespace(logs=[log, rotated], runs=runs, bodies=bodies)


def test_the_registry_is_rebuilt_from_the_logs_and_a_second_rebuild_adds_nothing(
    logged, new_fleet, new_database, capsys
):
    url = new_database()

    rebuild(logged.logs, url)
    rebuild(logged.logs * 2, url)

    assert capsys.readouterr().out == "added 5 runs; 0 were already stored\nadded 0 runs; 5 were already stored\n"
    with new_fleet(database_url=url, runners=0) as fleet:
        assert fleet.api.get("/api/runs").headers["X-Total-Count"] == "5"
        for run, body in zip(logged.runs, logged.bodies, strict=True):
            rebuilt = fleet.api.get(f"/api/runs/{run.id}")
            if json.loads(body)["status"] == "interrupted":
                assert (rebuilt.json()["status"], rebuilt.json()["events"][:-1]) == ("interrupted", run.events[:-1])
            else:
                assert rebuilt.text == body


def test_only_its_owner_reads_the_log(logged):
    assert {stat.S_IMODE(log.stat().st_mode) for log in logged.logs} == {0o600}


@pytest.mark.parametrize(
    "resave",
    [lambda data: data[:-20], lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n") + b"\r\n"],
    ids=["torn last line", "BOM and CRLF"],
)
def test_a_log_is_read_however_it_was_left(logged, tmp_path, resave):
    log, url = tmp_path / "log", f"sqlite:///{tmp_path}/orca.db"
    log.write_bytes(resave(logged.logs[1].read_bytes() + logged.logs[0].read_bytes()))

    rebuild([log], url)

    assert [status for _, status in rows(url, RUNS)] == ["ok", "error", "cancelled", "interrupted", "ok"]


def test_runs_that_began_in_a_log_that_is_not_given_are_counted_and_left_out(logged, tmp_path, capsys):
    rebuild(logged.logs[:1], f"sqlite:///{tmp_path}/orca.db")

    assert "added 2 runs" in (printed := capsys.readouterr().out)
    assert "left out 1 runs" in printed


def test_a_damaged_or_missing_log_is_named_and_nothing_is_written(logged, tmp_path):
    lines, log, database = logged.logs[1].read_bytes().split(b"\n"), tmp_path / "log", tmp_path / "orca.db"

    with pytest.raises(Invalid, match=f"cannot read {log}"):
        rebuild([logged.logs[0], log], f"sqlite:///{database}")
    for content, number in ((b"\n".join([lines[0], lines[1][:30], *lines[2:]]), 2), (b"something else", 1)):
        log.write_bytes(content)
        with pytest.raises(Invalid, match=f"{log}, line {number}, is not a record"):
            rebuild([logged.logs[0], log], f"sqlite:///{database}")
    assert not database.exists()


def test_a_runner_that_cannot_write_its_log_does_not_start(new_fleet, tmp_path):
    runner = new_fleet(conductors=1, env={"ORCA_RUN_LOG": str(tmp_path / "no" / "log")})
    with pytest.raises(AssertionError, match="cannot write the run log"), runner:
        pass
