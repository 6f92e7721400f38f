"""Running a command, and ending all that it started."""

from __future__ import annotations

import ctypes
import os
import selectors
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from typing import IO, Any

from orca_core.shell.request import Request

PR_SET_CHILD_SUBREAPER = 36


def op_exec(request: Request, argv: list[str], env: dict[str, str], seconds: float, limit: int) -> dict[str, Any]:
    request.require_isolation()
    # Orphans become our children, so that even a daemon can be found and ended.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if argv[0] == "bash" and not shutil.which("bash"):
        argv[0] = "sh"
    process = subprocess.Popen(
        argv,
        cwd=request.root,
        env={**os.environ, "HOME": request.root, **env},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout
    output, deadline = Excerpt(limit), time.monotonic() + seconds
    with selectors.DefaultSelector() as waiting:
        waiting.register(process.stdout, selectors.EVENT_READ)
        waiting.register(request.connection, selectors.EVENT_READ)
        pause, stopped = 0.05, False
        while not stopped and process.poll() is None:
            for ready, _ in waiting.select(pause):
                if ready.fileobj is request.connection:
                    stopped = True
                elif not output.read(process.stdout):
                    waiting.unregister(process.stdout)
                    pause = 0.0005
            pause = min(2 * pause, 0.05)
            reap_orphans(process.pid)
            stopped = stopped or time.monotonic() > deadline
        if stopped:
            kill_descendants()
        waiting.unregister(request.connection)
        for _ in range(32):
            if not (waiting.select(0) and output.read(process.stdout)):
                break
    request.open_pipes.append(process.stdout)
    code = process.wait()
    return {"exitCode": code if code >= 0 else 128 - code, "output": output.text(), "timedOut": stopped}


class Excerpt:
    """The start and the end of a command's output."""

    def __init__(self, limit: int) -> None:
        self.half, self.total, self.kept = limit // 2, 0, bytearray()

    def read(self, pipe: IO[bytes]) -> bool:
        data = os.read(pipe.fileno(), 65536)
        self.total += len(data)
        self.kept += data
        del self.kept[self.half : -self.half]
        return bool(data)

    def text(self) -> str:
        left_out = self.total - len(self.kept)
        gap = f"\n[{left_out} bytes left out]\n".encode() if left_out else b""
        return (self.kept[: self.half] + gap + self.kept[self.half :]).decode(errors="replace")


def reap_orphans(command: int) -> None:
    """Until it is reaped, a daemon that has ended looks alive to a script that waits for it."""
    while True:
        ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if ended is None or ended.si_pid == command:
            return
        os.waitpid(ended.si_pid, 0)


def kill_descendants() -> None:
    """Kills our children until none is left alive: their children become ours in turn."""
    for _ in range(1000):
        children = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as file:
                state, parent, group = file.read().rpartition(b")")[2].split()[:3]
                if int(parent) == os.getpid() and state != b"Z":
                    children.append((int(pid), int(group)))
        if not children:
            return
        for child, child_group in children:
            with suppress(OSError):
                os.kill(child, signal.SIGKILL)
                os.killpg(child_group, signal.SIGKILL)
        time.sleep(0.005)
