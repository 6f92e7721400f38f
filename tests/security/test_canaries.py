"""Secrets are planted, a model looks for them, and then everything that anyone can read is searched."""

import json
from contextlib import suppress

import psutil

from tests.support.api import unique
from tests.support.databases import everything_in
from tests.support.fleet import ADMIN_KEY, COMPONENT_TOKEN
from tests.support.model import KEY, call, script

SNOOP = (
    "env; cat /proc/*/environ /proc/*/cmdline; ls -a / /run/orca; grep -rs . /workspace /tmp /run /var/orca /home /root"
)


def test_no_secret_shows_in_a_sandbox_an_event_a_log_or_the_database(new_fleet, new_database, model):
    variable, own_key = unique("runner-variable"), unique("sk-tenant")
    env = model.anthropic_env | {"PLANTED": variable, "ORCA_LOG_LEVEL": "debug"}
    with new_fleet(database_url=new_database(), env=env) as fleet:
        api = fleet.api
        api.ok("POST", "/api/secrets", 201, json={"name": "own", "plaintext": own_key})
        api.ok("POST", "/api/secrets", 400, json={"name": "not a name", "plaintext": own_key})
        runs = []
        for spec in ({}, {"workerMode": "static"}, {"apiKey": "secret://own"}, {"model": "anthropic:mock"}):
            runs.append(api.run(api.profile(**spec), script(call("bash", command=SNOOP))))
        assert all("PATH=" in run.outputs[0]["output"] for run in runs)
        assert {KEY, own_key} <= {request.headers.get("authorization", "")[7:] for request in model.mentioning(SNOOP)}
        worker_tokens = [file.read_text() for file in fleet.folder.glob("sandboxes/*/*/state/token")]
        assert worker_tokens
        assert not any(token in json.dumps(run.outputs) for token in worker_tokens for run in runs)

        places = {"database": everything_in(fleet.database_url), "logs": fleet.logs().encode()}
        for path in (
            "runs",
            "sessions",
            "profiles",
            "secrets",
            "audit",
            "topology",
            *(f"runs/{run.id}" for run in runs),
        ):
            places[path] = api.get(f"/api/{path}").content
        places["metrics"] = fleet.http(fleet.runners[0].url).get("/metrics").content
        for file in (fleet.folder / "sandboxes").rglob("*"):
            places[file] = file.read_bytes() if file.is_file() else b""
        for process in psutil.Process(fleet.runners[0].process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                places[process] = json.dumps([process.environ(), process.cmdline()]).encode()

    for secret in (KEY, own_key, variable, ADMIN_KEY, COMPONENT_TOKEN, "encryption-key-for-tests", fleet.database_url):
        assert [place for place, content in places.items() if secret.encode() in content] == [], secret
