"""Every interface and feature, at a usual size and at ten times it, on both databases.

Each figure is the median wall time of a few calls through the public API, with the tests' mock model. The last
column is the large size's time over the usual one's: for work that should not depend on size, it should be near 1.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks import stocking
from tests.runtimes.model import MODELS, RuntimesModel
from tests.support.api import Api, Run, sse_events, unique
from tests.support.fleet import Fleet
from tests.support.model import call, calls, mock_model, say, script
from tests.support.postgres import postgres_server
from tests.support.waiting import eventually
from tests.tools.mcp_server import mcp_server

Row = tuple[str, float, float | None]
HELLO = script(say("hello"))
HIBERNATING = {"idleTimeout": "1ms"}


def timed(action: Callable[[], object], times: int = 9, before: Callable[[], object] = lambda: None) -> float:
    readings = []
    for _ in range(times):
        before()
        start = time.perf_counter()
        action()
        readings.append(1e3 * (time.perf_counter() - start))
    return statistics.median(readings)


def stream(api: Api, profile: str, prompt: str, session: str | None = None) -> Run:
    task = {"profile": profile, "prompt": prompt, "sessionId": session}
    response = api.post("/api/runs", json=task, headers={"Accept": "text/event-stream"}).raise_for_status()
    run = Run(response.headers["X-Run-Id"], response.headers["X-Session-Id"], list(sse_events(response)))
    assert run.answer
    assert not any(result["isError"] for result in run.of("tool_result")), run.outputs
    return run


def warm(fleet: Fleet) -> None:
    eventually(lambda: fleet.http(fleet.runners[0].url).read("/runner/info")["sandboxes"]["warm"] >= 2)


def runs(fleet: Fleet) -> Iterator[Row]:
    api = fleet.api
    shared, boxed = api.profile(workerMode="static"), api.profile()
    yield "run, shared worker", timed(lambda: stream(api, shared, HELLO), 50), None
    yield (
        "run, new session on a warm sandbox",
        timed(lambda: stream(api, boxed, HELLO), before=lambda: warm(fleet)),
        None,
    )
    session = stream(api, boxed, HELLO).session
    yield "run, later turn in a sandbox", timed(lambda: stream(api, boxed, HELLO, session), 30), None

    def with_prompt(size: int) -> float:
        return timed(lambda: stream(api, shared, script(say("hello"), note="x" * size)))

    yield "prompt of 100 kB | 1 MB", with_prompt(10**5), with_prompt(10**6)


def long_sessions(fleet: Fleet) -> Iterator[Row]:
    api, turn = fleet.api, script(say("word " * 100), note="question " * 20)
    agent, later, resumed = api.profile(), [], []
    session = stream(api, agent, turn).session
    for turns in (40, 435):
        for _ in range(turns):
            stream(api, agent, turn, session)
        later.append(timed(lambda: stream(api, agent, turn, session), 5))
        resumed.append(timed(lambda: stream(api, agent, turn, session), 5, lambda: _evict(fleet, session)))
    yield "turn 50 | 500 of a session", *later
    yield "resume at turn 50 | 500", *resumed


def _evict(fleet: Fleet, session: str) -> None:
    """As a node drain does."""
    run = Run(session, session)
    fleet.worker_of(run).terminate()
    eventually(lambda: "runner" not in fleet.api.session(run))
    warm(fleet)


def workspaces(fleet: Fleet) -> Iterator[Row]:
    api, agent = fleet.api, fleet.api.profile()

    def at(megabytes: int) -> tuple[float, ...]:
        fill = f"head -c {megabytes}M /dev/urandom | split -b 20k -a 4"
        session = stream(api, agent, script(call("bash", command="true"))).session

        def bash(command: str) -> Run:
            return stream(api, agent, script(call("bash", command=command), say("done")), session)

        stored = timed(lambda: bash(fill), 3)
        return stored, timed(lambda: bash("date > now")), timed(lambda: bash("true"), 3, lambda: _evict(fleet, session))

    titles = ("write and store", "bash that changes one file in", "resume and bash in")
    for title, usual, large in zip(titles, at(5), at(50), strict=True):
        yield f"{title} a workspace of 5 | 50 MB", usual, large


def tools(fleet: Fleet) -> Iterator[Row]:
    api = fleet.api
    with mcp_server() as server:
        agent = api.profile(workerMode="static", mcpServers=[{"name": "ext", "url": server.url}])
        session = stream(api, agent, script(call("bash", command="true"))).session

        def calling(name: str, arguments: dict[str, Any], count: int) -> float:
            return timed(
                lambda: stream(api, agent, script(calls(*[(name, arguments)] * count), say("done")), session), 5
            )

        for name, arguments in [("time_now", {}), ("bash", {"command": "true"}), ("mcp__ext__echo", {"text": "hi"})]:
            yield f"run with 1 | 10 calls of {name}", calling(name, arguments, 1), calling(name, arguments, 10)


def runtimes(fleet: Fleet) -> Iterator[Row]:
    for runtime, model in MODELS.items():
        agent = fleet.api.profile(runtime=runtime, model=model, workerMode="static")

        def of(pieces: int, agent: str = agent) -> float:
            return timed(lambda: stream(fleet.api, agent, script(call("time_now"), say("word ", pieces))), 5)

        yield f"{runtime} runtime, a tool and 200 | 2,000 tokens", of(200), of(2000)


def doors(fleet: Fleet) -> Iterator[Row]:
    api, agent = fleet.api, fleet.api.profile(workerMode="static")
    api.ok("POST", f"/api/profiles/{agent}/publish", 201, json={"rateLimitRpm": 10**6})
    public = fleet.client(api.ok("POST", f"/api/profiles/{agent}/keys", 201, json={})["token"])
    accept = {"Accept": "application/json, text/event-stream"}

    def rpc(method: str, **params: object) -> dict[str, object]:
        return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}

    def a2a(text: str) -> dict[str, object]:
        return rpc("SendMessage", message={"messageId": unique("m"), "role": "ROLE_USER", "parts": [{"text": text}]})

    asks: dict[str, Callable[[str], Any]] = {
        "REST": lambda text: api.post(
            "/api/runs", json={"profile": agent, "prompt": text}, headers={"Accept": "text/event-stream"}
        ),
        "chat gateway": lambda text: public.post(f"/v1/chat/default/{agent}", json={"message": text}),
        "Chat Completions": lambda text: api.post(
            "/v1/chat/completions", json={"model": agent, "messages": [{"role": "user", "content": text}]}
        ),
        "Responses": lambda text: api.post("/v1/responses", json={"model": agent, "input": text}),
        "MCP": lambda text: api.post(
            "/mcp", json=rpc("tools/call", name=agent, arguments={"prompt": text}), headers=accept
        ),
        "A2A": lambda text: api.post(f"/a2a/{agent}", json=a2a(text), headers={"A2A-Version": "1.0"}),
    }
    for name, ask in asks.items():

        def of(pieces: int, ask: Callable[[str], Any] = ask) -> float:
            def answered() -> None:
                text = ask(script(say("word ", pieces))).text
                assert text.count("word") >= pieces, text[:500]

            return timed(answered)

        yield f"{name}, 200 | 2,000 tokens", of(200), of(2000)


def memories(fleet: Fleet) -> Iterator[Row]:
    def at(count: int) -> tuple[float, ...]:
        agent = fleet.api.profile(workerMode="static", tools=["@memory"])
        stocking.memories(fleet.database_url, agent, count)
        found = timed(
            lambda: fleet.api.read(f"/api/profiles/{agent}/memories/search", q=stocking.QUESTION)["results"][0]
        )
        return found, timed(lambda: stream(fleet.api, agent, script(say("hello"), note=stocking.QUESTION)))

    for title, usual, large in zip(("search", "run with recall"), at(10_000), at(100_000), strict=True):
        yield f"{title} in 10,000 | 100,000 memories", usual, large


def archives(fleet: Fleet) -> Iterator[Row]:
    api = fleet.client(tenant="big")
    agent = api.profile(workerMode="static", sandbox=HIBERNATING)
    run = stream(api, agent, HELLO)

    def hibernated() -> None:
        eventually(lambda: "runner" not in api.session(run))

    def with_more(numbers: range) -> dict[str, float]:
        stocking.runs(fleet.database_url, numbers)
        return {
            "list runs": timed(lambda: api.read("/api/runs")),
            "list a profile's failed runs": timed(lambda: api.read("/api/runs", profile="usual", status="error")),
            "list sessions": timed(lambda: api.read("/api/sessions")),
            "search sessions": timed(lambda: api.read("/api/sessions", q="no such text"), 3),
            "resume a session": timed(lambda: stream(api, agent, HELLO, run.session), 3, hibernated),
        }

    usual, large = with_more(range(100_000)), with_more(range(100_000, 1_000_000))
    for title in usual:
        yield f"{title}, of 100,000 | 1,000,000", usual[title], large[title]


def command_line(fleet: Fleet) -> Iterator[Row]:
    env = os.environ | {"ORCA_API_URL": fleet.conductors[0].url, "ORCA_API_KEY": fleet.api.key}
    agent = fleet.api.profile(workerMode="static")
    for arguments in (["--help"], ["get", "profiles"], ["run", agent, "hello"]):
        command = [sys.executable, "-m", "orca_cli", *arguments]
        seconds = timed(lambda command=command: subprocess.run(command, env=env, check=True, capture_output=True), 5)
        yield f"orcactl {arguments[0]}", seconds, None


GROUPS = {
    group.__name__: group
    for group in (runs, long_sessions, workspaces, tools, runtimes, doors, command_line, memories, archives)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", action="append", choices=["sqlite", "postgresql"])
    parser.add_argument("--group", action="append", choices=GROUPS)
    options = parser.parse_args()
    for database in options.database or ["sqlite", "postgresql"]:
        with ExitStack() as held:
            folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
            url = held.enter_context(postgres_server()).database() if database == "postgresql" else None
            model = held.enter_context(mock_model(model=RuntimesModel()))
            policy = {"allowedHosts": ["127.0.0.1"], "sandboxes": {"warm": 2}}
            env = model.anthropic_env | {"ORCA_LOG_LEVEL": "warning"}
            fleet = held.enter_context(Fleet(folder, model, url, policy=policy, env=env))
            print(f"{database:58}{'ms':>9}{'ms':>9}{'ratio':>7}")
            for name in options.group or GROUPS:
                for title, usual, large in GROUPS[name](fleet):
                    print(
                        f"{title:58}{usual:9.1f}" + (f"{large:9.1f}{large / usual:7.1f}" if large else ""), flush=True
                    )


if __name__ == "__main__":
    main()
