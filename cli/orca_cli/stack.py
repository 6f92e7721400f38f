"""The local stack: a conductor, runners and their shared workers, as child processes on loopback."""

import fcntl
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from orca_cli import layout, terminal
from orca_cli.manifests import Manifests
from orca_cli.servers import ORPHAN_SECONDS
from orca_client import Client, context
from orca_core.errors import Conflict, Invalid, OrcaError

_START_SECONDS = 120
_STOP_SECONDS = 20


class _Child:
    def __init__(self, part: layout.Part, lock: IO[str]) -> None:
        self.part = part
        self._lock = lock

    def start(self) -> None:
        # In a session of its own it does not see Ctrl-C, so the components can be stopped in order.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "orca_cli", "serve", self.part.component, "--supervised"],
            env=self.part.env | {"PORT": str(self.part.port), "ORCA_HOST": "127.0.0.1"},
            stdin=subprocess.PIPE,
            start_new_session=True,
            pass_fds=[self._lock.fileno()],
        )

    def wait_until_listening(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.part.port), 1):
                return
            time.sleep(0.02)
        raise OrcaError(f"the {self.part.component} did not start: its log is above")

    def stop(self) -> None:
        with self.process:
            self.process.terminate()
            try:
                self.process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired, KeyboardInterrupt:
                self.process.kill()


class Stack:
    def __init__(self, api: Client, children: list[_Child]) -> None:
        self.api = api
        self._children = children

    def wait_until_ready(self) -> None:
        for child in self._children:
            child.wait_until_listening()
        deadline = time.monotonic() + _START_SECONDS
        while down := [one for one in self.api.request("GET", "/api/topology") if one["state"] == "unreachable"]:
            if time.monotonic() > deadline or any(child.process.poll() is not None for child in self._children):
                raise OrcaError(f"the runner did not start ({down[0]['error']}): its log is above")
            time.sleep(0.05)

    def supervise(self) -> None:
        """Restarts a component that dies, as Kubernetes would, until it is interrupted."""
        while True:
            time.sleep(0.5)
            for child in self._children:
                if (code := child.process.poll()) is not None:
                    terminal.warn(f"the {child.part.component} exited with code {code}: restarting it")
                    child.stop()
                    child.start()
                    child.wait_until_listening()


@contextmanager
def running(
    port: int, data_dir: Path, manifests: Manifests, allowed_hosts: list[str], *, save_context: bool = False
) -> Iterator[Stack]:
    """Port 0 takes a free one. SIGTERM and a closed terminal raise KeyboardInterrupt, as Ctrl-C does."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    data_dir = data_dir.absolute()
    with ExitStack() as held:
        try:
            data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
            lock = _claim(data_dir, held)
            planned = layout.plan(port, data_dir, manifests, allowed_hosts)
        except OSError as error:
            raise Invalid(f"{error.filename} cannot be used ({error.strerror}): choose another --data-dir") from None
        manifests.warn_of_cluster_only_fields()
        # Before /healthz can answer, since scripts take that as the sign that client commands work.
        if save_context:
            _save(planned.context)
        _take_turns()
        children = [_Child(part, lock) for part in planned.parts]
        for child in children:
            child.start()
            held.callback(child.stop)
        stack = Stack(held.enter_context(Client(*planned.context)), children)
        stack.wait_until_ready()
        yield stack


def _take_turns() -> None:
    """Components that share a core would otherwise stop each other at every write, and never work in batches."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _save(local: context.Context) -> None:
    try:
        layout.write_private(context.file(), local._asdict())
    except OSError as error:
        remedy = "client commands need ORCA_API_URL, and ORCA_API_KEY from keys.json in the data folder"
        terminal.warn(f"{context.file()} cannot be written ({error.strerror}): {remedy}")


def _claim(data_dir: Path, held: ExitStack) -> IO[str]:
    """Gives the lock that components inherit. Those of a stack that was killed hold it until they have stopped."""
    own, inherited = (held.enter_context((data_dir / name).open("w")) for name in ("lock", "components.lock"))
    deadline = time.monotonic() + ORPHAN_SECONDS + 5
    if _locked(own):
        while time.monotonic() < deadline:
            if _locked(inherited):
                return inherited
            time.sleep(0.1)
    raise Conflict(f"another stack is using {data_dir}: stop it, or give this one its own --data-dir")


def _locked(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
