"""Running a component: its event loop, its listeners and its stop signal."""

import asyncio
import gc
import resource
import signal
import socket
from collections.abc import AsyncIterator, Coroutine, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import uvicorn
import uvloop
from starlette.types import ASGIApp, Receive, Scope, Send

from orca_core.errors import Invalid
from orca_core.tasks import Signal


def run(main: Coroutine[Any, Any, None]) -> None:
    # Each stream holds up to four sockets, and the usual soft limit is 1024.
    with suppress(ValueError):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    uvloop.run(main)


def stop_requested() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self._exiting = Signal()

    def exit(self) -> None:
        self.should_exit = True
        self._exiting.notify()

    async def main_loop(self) -> None:
        """Each tick renews the Date header. uvicorn's own ten a second would be half of an idle component's CPU."""
        while not await self.on_tick(0):
            await self._exiting.wait(1)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The component decides when its listeners close: a stopping runner still serves its runs."""
        yield


@asynccontextmanager
async def listening(host: str, apps: Mapping[int, ASGIApp], grace_seconds: int = 1) -> AsyncIterator[None]:
    """Serves each app on its port. On the way out, requests under way get `grace_seconds` to finish."""

    async def by_port(scope: Scope, receive: Receive, send: Send) -> None:
        await apps[scope["server"][1]](scope, receive, send)

    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        sockets = [socket.create_server((host, port), family=family) for port in apps]
    except OSError as error:
        raise Invalid(f"cannot listen: {error.strerror}") from None
    server = _Server(
        uvicorn.Config(
            by_port,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=4096,
            # Longer than any client's idle time, so that no request races the closing of its connection.
            timeout_keep_alive=120,
            timeout_graceful_shutdown=grace_seconds,
        )
    )
    serving = asyncio.create_task(server.serve(sockets))
    # What is loaded by now lives for good, and the collector need not walk it again.
    gc.freeze()
    gc.set_threshold(20_000)
    try:
        yield
    finally:
        server.exit()
        await serving
