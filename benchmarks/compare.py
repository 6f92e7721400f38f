"""Orca Fleet beside Agno AgentOS: the same mock model, the same one core, persistence on, a new session per run.

The two take turns, round after round, so that a change in the machine's speed touches both. A ratio is the median
of the rounds' own ratios.
"""

import argparse
import asyncio
import os
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path
from time import perf_counter

from benchmarks import driving, processes
from benchmarks.processes import Server

# Each is the mock model's prompt, and how many clients send it at once.
PHASES = {
    "single": ("0 20 0", 1),
    "short": ("0 20 0", 32),
    "tool": ("1 20 0", 32),
    "long": ("0 2000 0", 1),
    "paced": ("0 100 20", 32),
}


async def phase(name: str, server: Server, prompt: str, clients: int, seconds: float) -> dict[str, float]:
    firsts: list[float] = []
    before, start = server.cpu_seconds(), perf_counter()
    async with driving.client(server.url) as http:

        async def keep_running() -> None:
            while perf_counter() - start < seconds:
                firsts.append(await driving.one_run(http, name, prompt))

        await asyncio.gather(*(keep_running() for _ in range(clients)))
    # Work that is done just after a stream closes counts too.
    await asyncio.sleep(0.2)
    cpu = (server.cpu_seconds() - before) / len(firsts)
    return {"CPU ms per run": 1e3 * cpu, "first token ms": 1e3 * statistics.median(firsts)}


async def compare(servers: dict[str, Server], options: argparse.Namespace) -> None:
    for name, server in servers.items():
        await phase(name, server, "1 20 0", 4, 2)
    print(f"{'':26}{'Agno':>9}{'Orca':>9}{'ratio':>8}  range")
    for title in options.phase or PHASES:
        readings: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for _ in range(options.rounds):
            for name, server in servers.items():
                for measure, value in (await phase(name, server, *PHASES[title], options.seconds)).items():
                    readings[measure][name].append(value)
        for measure, values in readings.items():
            peer, ours = statistics.median(values["agno"]), statistics.median(values["orca"])
            ratios = [one / other for one, other in zip(values["orca"], values["agno"], strict=True)]
            figures = f"{peer:9.1f}{ours:9.1f}{statistics.median(ratios):8.2f}  {min(ratios):.2f} to {max(ratios):.2f}"
            print(f"{f'{title}: {measure}':26}{figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", type=Path, required=True, help="a Python that has peer/requirements.txt")
    parser.add_argument("--phase", action="append", choices=PHASES)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    server_core, driver_core = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, {driver_core})
    with (
        tempfile.TemporaryDirectory() as home,
        processes.mock_provider(driver_core, Path(home)) as provider,
        processes.agno(options.peer_python, server_core, Path(home), provider) as agno,
        processes.orca(server_core, Path(home), provider) as orca,
    ):
        asyncio.run(compare({"agno": agno, "orca": orca}, options))


if __name__ == "__main__":
    main()
