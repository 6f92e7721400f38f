"""What the fleet is doing now, and what it has spent."""

import shutil
import sys
import time
from typing import Any

from orca_cli import formats, kinds, resources, terminal
from orca_client import Client
from orca_core.limits import MIB

_WATCH_SECONDS = 2
_TOKENS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheCreateTokens")


def top(api: Client, output: str, *, watch: bool) -> None:
    while True:
        runners = api.request("GET", "/api/topology")
        runs = api.listing("/api/runs", {"status": "running"}, limit=20)
        if output != "text":
            formats.show({"runners": runners, "runs": runs.items, "running": runs.total}, output)
        else:
            header = [
                "RUNNER",
                "STATE",
                "RUNS",
                "SESSIONS",
                "WARM",
                "BOUND",
                "STARTING",
                "QUEUED",
                "CPU-TIME",
                "MEMORY",
            ]
            screen = f"{terminal.table(header, [_load(runner) for runner in runners])}\n\nRunning: {runs.total}"
            screen += f"\n{resources.tabulate(kinds.RUN, runs.items)}" if runs.items else ""
            if watch and sys.stdout.isatty():
                print("\x1b[H\x1b[2J", end="")
                screen = "\n".join(screen.split("\n")[: shutil.get_terminal_size().lines - 1])
            terminal.say(screen)
        if not watch:
            return
        time.sleep(_WATCH_SECONDS)
        if output == "yaml":
            terminal.say("---")


def _load(runner: dict[str, Any]) -> list[object]:
    sandboxes, process = runner.get("sandboxes") or {}, runner.get("process")
    return [
        runner["hash"],
        runner["state"],
        runner["activeRuns"],
        runner["activeSessions"],
        *(sandboxes.get(state) for state in ("warm", "bound", "starting", "queued")),
        process and formats.span(process["cpuSeconds"]),
        process and f"{process['memory']['rssBytes'] // MIB}Mi",
    ]


def usage(api: Client, days: int, by: str, output: str) -> None:
    periods = api.request("GET", "/api/usage", params={"days": days, "by": by})
    if output != "text":
        formats.show({"items": periods}, output)
    elif not periods:
        terminal.note(f"No run has ended in the last {days} days.")
    else:
        rows = [
            [one["start"][: 10 if by == "day" else 16], one["profile"], one["model"], *_sums([one])] for one in periods
        ]
        header = [
            by.upper(),
            "PROFILE",
            "MODEL",
            "RUNS",
            "ERRORS",
            "INPUT",
            "OUTPUT",
            "CACHE-READ",
            "CACHE-WRITE",
            "USD",
        ]
        terminal.say(terminal.table(header, [*rows, ["total", None, None, *_sums(periods)]]))


def _sums(periods: list[dict[str, Any]]) -> list[object]:
    costs = [one["costUsd"] for one in periods if "costUsd" in one]
    return [
        *(sum(one[count] for one in periods) for count in ("runs", "errors")),
        *(sum(one["usage"][kind] for one in periods) for kind in _TOKENS),
        # A sum that leaves out models with no known price is only a lower bound.
        f"{'>=' if len(costs) < len(periods) else ''}{sum(costs):.4f}" if costs else None,
    ]
