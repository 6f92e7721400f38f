"""What the local stack costs at rest, and with a thousand streams open."""

import asyncio
import resource
import tempfile
import time
from pathlib import Path

from benchmarks import driving, processes
from benchmarks.processes import Server

STREAMS = 1000
IDLE_SECONDS = 30
COMPONENTS = ("conductor", "runner", "worker")


def at_rest(stack: Server) -> None:
    time.sleep(10)
    before = stack.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    print(f"idle stack: {100 * (stack.cpu_seconds() - before) / IDLE_SECONDS:.2f}% of a core")
    for name in COMPONENTS:
        print(f"idle {name}: {stack.component(name).memory_info().rss / 2**20:.0f} MiB")


async def under_streams(stack: Server) -> None:
    """Each stream has 300 tokens, 100 ms apart, so all of them are open at once for many seconds."""
    components = {name: stack.component(name) for name in COMPONENTS}
    async with driving.client(stack.url) as http:
        await driving.one_run(http, "orca", "1 20 0")
        before = {name: process.memory_info().rss for name, process in components.items()}
        peak, cpu, start = dict(before), stack.cpu_seconds(), time.monotonic()
        runs = asyncio.gather(
            *(driving.one_run(http, "orca", "0 300 100") for _ in range(STREAMS)), return_exceptions=True
        )
        while not runs.done():
            peak = {name: max(peak[name], process.memory_info().rss) for name, process in components.items()}
            await asyncio.sleep(0.2)
    errors = [result for result in runs.result() if isinstance(result, BaseException)]
    cores = (stack.cpu_seconds() - cpu) / (time.monotonic() - start)
    print(f"{STREAMS} paced streams: {len(errors)} errors, {cores:.2f} cores", *errors[:1])
    for name in COMPONENTS:
        print(f"{name}: {(peak[name] - before[name]) / STREAMS / 1024:.0f} KiB a stream")


def main() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with (
        tempfile.TemporaryDirectory() as home,
        processes.mock_provider(None, Path(home)) as provider,
        processes.orca(None, Path(home), provider) as stack,
    ):
        at_rest(stack)
        asyncio.run(under_streams(stack))


if __name__ == "__main__":
    main()
