"""Starts a worker on the transport that its environment asks for."""

import asyncio
import signal

import uvloop

from orca_core import logs
from orca_core.settings import WorkerSettings
from orca_worker import outbound

# A sandbox has no use for the server, so it does not pay for importing it.
lazy from orca_core import serving
lazy from orca_worker import inbound


def main() -> None:
    settings = WorkerSettings()
    logs.configure("worker", settings.log_level)
    if settings.runner_url:
        uvloop.run(_dial_out(settings))
    else:
        serving.run(inbound.serve(settings))


async def _dial_out(settings: WorkerSettings) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    await outbound.serve(settings, stop)
