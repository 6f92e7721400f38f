"""Starting the servers under test, and reading what they use."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil

from tests.support.ports import free_port

HERE = Path(__file__).resolve().parent
KEY = "ao_test_benchbenchbenchbenchbe"
_PROFILE = """{apiVersion: orcafleet.dev/v1alpha1, kind: AgentProfile, metadata: {name: bench},
  spec: {runtime: general, model: "openai:mock", tools: [time_now], workerMode: static}}"""


class Server(NamedTuple):
    url: str
    process: psutil.Process

    def tree(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self) -> float:
        """Of the whole process tree, children that have ended included."""
        total = 0.0
        for process in self.tree():
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def component(self, name: str) -> psutil.Process:
        return next(process for process in self.process.children() if name in process.cmdline())


@contextmanager
def serving(
    command: Sequence[object], port: int, core: int | None, home: Path, env: dict[str, str]
) -> Iterator[Server]:
    """With a core, the whole process tree is held to it."""
    pinned = ["taskset", "-c", core] * (core is not None)
    env = env | {"PATH": os.environ["PATH"], "HOME": str(home)}
    process = subprocess.Popen(
        [str(part) for part in (*pinned, *command)],
        cwd=home,
        env=env,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        url = f"http://127.0.0.1:{port}"
        _wait_for(url, process)
        yield Server(url, psutil.Process(process.pid))
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(60)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _wait_for(url: str, process: subprocess.Popen[bytes]) -> None:
    for _ in range(1200):
        with suppress(httpx.TransportError):
            httpx.get(url, trust_env=False)
            return
        if process.poll() is not None:
            break
        time.sleep(0.1)
    raise RuntimeError(f"{process.args!r} did not start")


@contextmanager
def mock_provider(core: int | None, home: Path) -> Iterator[dict[str, str]]:
    """Gives the variables that point a server at it."""
    port = free_port()
    with serving([sys.executable, HERE / "mock_model.py", port], port, core, home, {}) as mock:
        yield {"OPENAI_BASE_URL": f"{mock.url}/v1", "OPENAI_API_KEY": "mock"}


@contextmanager
def orca(core: int | None, home: Path, provider: dict[str, str]) -> Iterator[Server]:
    """The local stack on its default settings, with the profile `bench`."""
    port = free_port()
    (home / "profile.yaml").write_text(_PROFILE)
    command = [sys.executable, "-m", "orca_cli", "up", "--port", port, "--data-dir", "data", "-f", "profile.yaml"]
    with serving(command, port, core, home, provider | {"ORCA_API_KEY": KEY}) as server:
        yield server


@contextmanager
def agno(python: Path, core: int, home: Path, provider: dict[str, str]) -> Iterator[Server]:
    port = free_port()
    command = [python.absolute(), "-B", "-m", "uvicorn", "agno_app:app", "--app-dir", HERE / "peer", "--port", port]
    with serving(
        [*command, "--log-level", "warning"], port, core, home, provider | {"AGNO_TELEMETRY": "false"}
    ) as server:
        yield server
