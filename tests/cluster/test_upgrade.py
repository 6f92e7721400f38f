import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from tests.support.api import TERMINAL, Api, Run, unique
from tests.support.model import call, say, script, seen
from tests.support.waiting import eventually

SESSIONS = 20
MOST_TURNS = 500
CRD = "runners.orcafleet.dev"


def submit(api, body):
    """A connection that breaks is tried again under the same key. Any answer but 202 fails the test."""
    headers = {"Idempotency-Key": unique("key")}

    def attempt():
        with suppress(httpx.TransportError):
            return api.ok("POST", "/api/runs", 202, json=body, headers=headers)

    accepted = eventually(attempt)
    return Run(accepted["runId"], accepted["sessionId"])


def follow(api, run):
    def read_on():
        with (
            suppress(httpx.TransportError),
            api.following(run, run.events[-1]["seq"] if run.events else None) as events,
        ):
            for event in events:
                run.events.append(event)
        return run.events and run.events[-1]["type"] in TERMINAL

    eventually(read_on, 300)
    return run


def test_an_upgrade_that_replaces_every_pod_fails_no_run_and_loses_no_event(release, api, agent):
    stop, conversations = threading.Event(), [[] for _ in range(SESSIONS)]
    steps = say("word ", times=8, pace=0.25) | call("bash", command="echo turn >> turns"), say("done")

    def converse(runs):
        with Api(release.url, api.key) as client:
            for turn in itertools.takewhile(lambda _: not stop.is_set(), range(MOST_TURNS)):
                body = {
                    "profile": agent,
                    "prompt": script(*steps, note=str(turn)),
                    "sessionId": (runs and runs[0].session) or None,
                }
                run = follow(client, submit(client, body))
                assert run.answer.endswith("done")
                runs.append(run)

    def uids(*components):
        return {pod["metadata"]["uid"] for component in components for pod in release.pods(component)}

    def secrets():
        return [release.secret(f"{release.prefix}-{name}") for name in ("admin", "keys")]

    def each_has_run_again(clients):
        counts = [len(runs) for runs in conversations]
        eventually(
            lambda: (
                any(client.done() for client in clients)
                or all(len(runs) > count for runs, count in zip(conversations, counts, strict=True))
            ),
            240,
        )

    old_keys, database = secrets(), uids("postgres")
    release.cluster.kubectl("patch", "crd", CRD, "--type=merge", "-p", '{"spec": {"names": {"shortNames": ["older"]}}}')
    with ThreadPoolExecutor(SESSIONS) as pool:
        clients = [pool.submit(converse, runs) for runs in conversations]
        try:
            each_has_run_again(clients)
            old_pods = uids("operator", "conductor", "runner", "sandbox")
            release.upgrade({"image": {"tag": release.cluster.retag("next")}})
            eventually(lambda: not old_pods & uids("operator", "conductor", "runner", "sandbox"), 400)
            release.settle()
            each_has_run_again(clients)
        finally:
            stop.set()
        for client in clients:
            client.result()

    for runs in conversations:
        for run in runs:
            assert run.events == api.finish(Run(run.id, run.session)).events
        last = seen(api.run(agent, script(call("bash", command="wc -l < turns"), note="last"), runs[0].session).answer)
        assert last["prompts"] == [*map(str, range(len(runs))), "last"]
        assert json.loads(last["results"][-1])["output"].strip() == str(len(runs))
    assert (secrets(), uids("postgres")) == (old_keys, database)
    assert release.get("crd", CRD)["spec"]["names"]["shortNames"] == ["rnr"]
