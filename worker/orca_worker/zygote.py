"""The parent of a laptop's sandboxes. It imports the worker once, and forks it for each.

The runner starts it with an empty environment, so no worker ever shares memory with a secret. It reads JSON lines
(`start` and `stop`), writes one for each sandbox that has ended, and kills them all when its input closes.
"""

import gc
import os
import selectors
import signal
import socket
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module

from orca_core.codec import Json, LineSplitter, line, loads
from orca_worker import main as worker
from orca_worker import runtimes

_RESTARTS = 3


@dataclass
class _Sandbox:
    order: Json
    restarts: int = 0
    stopping: bool = False


class _Zygote:
    def __init__(self) -> None:
        self._sandboxes: dict[str, _Sandbox] = {}
        self._children: dict[int, tuple[str, str]] = {}

    def obey(self, order: Json) -> None:
        if "start" in order:
            self._sandboxes[order["start"]] = _Sandbox(order)
            self._spawn(order["start"], "shell")
            self._spawn(order["start"], "worker")
        else:
            self.stop(order["stop"])

    def stop(self, sandbox_id: str) -> None:
        if sandbox := self._sandboxes.get(sandbox_id):
            sandbox.stopping = True
        for pid, (owner, _) in self._children.items():
            if owner == sandbox_id:
                os.kill(pid, signal.SIGKILL)

    def stop_all(self) -> None:
        for pid in self._children:
            os.kill(pid, signal.SIGKILL)
        for pid in self._children:
            os.waitpid(pid, 0)
            _kill_group(pid)

    def reap(self) -> None:
        """Like a pod, a sandbox restarts a process that fails, but only a few times."""
        while self._children and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            sandbox_id, role = self._children.pop(ended[0])
            _kill_group(ended[0])
            sandbox, code = self._sandboxes[sandbox_id], os.waitstatus_to_exitcode(ended[1])
            if not sandbox.stopping and (code or role == "shell") and sandbox.restarts < _RESTARTS:
                sandbox.restarts += 1
                self._spawn(sandbox_id, role)
                continue
            sandbox.order.setdefault("reason", f"its {role} exited with code {code}")
            self.stop(sandbox_id)
            if all(owner != sandbox_id for owner, _ in self._children.values()):
                del self._sandboxes[sandbox_id]
                os.write(1, line({"ended": sandbox_id, "reason": sandbox.order["reason"]}))

    def _spawn(self, sandbox_id: str, role: str) -> None:
        order = self._sandboxes[sandbox_id].order
        if role == "shell":
            quiet = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0), (os.POSIX_SPAWN_DUP2, 2, 1)]
            pid = os.posix_spawn(order["shell"][0], order["shell"], {}, file_actions=quiet, setpgroup=0)
        elif (pid := os.fork()) == 0:
            _become_worker(order["env"])
        self._children[pid] = sandbox_id, role


def _kill_group(leader: int) -> None:
    """Bubblewrap that is killed as it starts leaves a child which would wait for it for ever."""
    with suppress(OSError):
        os.killpg(leader, signal.SIGKILL)


def _become_worker(env: dict[str, str]) -> None:
    code = 1
    try:
        os.setsid()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        os.environ.update(env)
        os.chdir(env["ORCA_STATE_DIR"])
        worker.main()
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def main() -> None:
    for dialect in sys.argv[1:]:
        import_module(runtimes.DIALECT_MODULES[dialect])
    gc.freeze()
    zygote, orders = _Zygote(), LineSplitter()
    wake, woken = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    waiting = selectors.PollSelector()
    waiting.register(0, selectors.EVENT_READ)
    waiting.register(woken, selectors.EVENT_READ)
    try:
        while True:
            for ready, _ in waiting.select():
                if not (data := os.read(ready.fd, 65536)):
                    return
                if ready.fd == 0:
                    for order in orders.feed(data):
                        zygote.obey(loads(order))
            zygote.reap()
    finally:
        zygote.stop_all()


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        main()
