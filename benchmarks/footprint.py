"""What the local stack costs at rest, and with a thousand streams open."""

import asyncio
import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks import driving, processes
from benchmarks.processes import Server
from tests.support.postgres import postgres_server

STREAMS = 1000
TOKENS = 300
IDLE_SECONDS = 30
COMPONENTS = ("conductor", "runner", "worker")


def at_rest(stack: Server) -> None:
    time.sleep(10)
    before = stack.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    print(f"idle stack: {100 * (stack.cpu_seconds() - before) / IDLE_SECONDS:.2f}% of a core")
    for name in COMPONENTS:
        print(f"idle {name}: {stack.component(name).memory_info().rss / 2**20:.0f} MiB")


async def under_streams(stack: Server, database: Server | None) -> None:
    """Each stream has 300 tokens, 100 ms apart, so all of them are open at once for many seconds."""
    components = {name: stack.component(name) for name in COMPONENTS}
    working = {name: Server("", process) for name, process in components.items()}
    working |= {"PostgreSQL": database} if database else {}
    async with driving.client(stack.url) as http:
        await driving.one_run(http, "orca", "1 20 0")
        before = {name: process.memory_info().rss for name, process in components.items()}
        peak, spent = dict(before), {name: one.cpu_seconds() for name, one in working.items()}
        runs = asyncio.gather(
            *(driving.one_run(http, "orca", f"0 {TOKENS} 100") for _ in range(STREAMS)), return_exceptions=True
        )
        while not runs.done():
            peak = {name: max(peak[name], process.memory_info().rss) for name, process in components.items()}
            await asyncio.sleep(0.2)
    errors = [result for result in runs.result() if isinstance(result, BaseException)]
    print(f"{STREAMS} paced streams on {'PostgreSQL' if database else 'SQLite'}: {len(errors)} errors", *errors[:1])
    for name, one in working.items():
        memory = f", {(peak[name] - before[name]) / STREAMS / 1024:.0f} KiB a stream" if name in peak else ""
        print(f"  {name}: {1e6 * (one.cpu_seconds() - spent[name]) / STREAMS / TOKENS:.0f} µs a token{memory}")


@contextmanager
def local_stack(env: dict[str, str]) -> Iterator[Server]:
    with (
        tempfile.TemporaryDirectory() as home,
        processes.mock_provider(None, Path(home)) as provider,
        processes.orca(None, Path(home), provider | env) as stack,
    ):
        yield stack


def main() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with local_stack({}) as stack:
        at_rest(stack)
        asyncio.run(under_streams(stack, None))
    with postgres_server() as postgres, local_stack({"ORCA_DATABASE_URL": postgres.database()}) as stack:
        asyncio.run(under_streams(stack, Server("", psutil.Process(postgres.pid))))


if __name__ == "__main__":
    main()
