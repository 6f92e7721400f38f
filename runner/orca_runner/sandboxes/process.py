"""Sandboxes on a laptop: a worker forked from a preloaded parent, and a shell under bubblewrap."""

import asyncio
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from orca_core import ids, shell
from orca_core.codec import Json, line, loads
from orca_core.errors import OrcaError
from orca_core.policy import RunnerPolicy, SandboxTemplate
from orca_core.settings import RunnerSettings
from orca_core.tasks import Tasks
from orca_runner.sandboxes.backend import PolicyListener, SandboxListener

log = logging.getLogger(__name__)
# Version managers reach a Python through links, and in the jail it looks for its library beside its real path.
_PYTHON, _LIBRARY = os.path.realpath(sys.executable), f"{os.path.realpath(sys.base_prefix)}/lib"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", _LIBRARY)
_INHERITED = ("PATH", "LANG", "ORCA_LOG_LEVEL", "AGENT_WORKER_ALLOW_HOST_TOOLS", "AGENT_ORC_CODEX_HOME")


def _jail(bubblewrap: str) -> list[str]:
    """No network, no other process, and of the machine's files only its programs."""
    # No --new-session: there is no terminal to reach, and it would hide the shell from the kill of its process group.
    arguments = [bubblewrap, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    for path in _SYSTEM:
        arguments += ["--ro-bind-try", path, path]
    arguments += ["--ro-bind", _PYTHON, _PYTHON, "--symlink", _PYTHON, "/opt/orca/bin/python3"]
    arguments += [
        "--proc",
        "/proc",
        "--remount-ro",
        "/proc",
        "--dev",
        "/dev",
        "--tmpfs",
        "/tmp",
        "--hostname",
        "sandbox",
    ]
    return [*arguments, "--setenv", "PATH", "/opt/orca/bin:/usr/local/bin:/usr/bin:/bin", "--setenv", "LANG", "C.UTF-8"]


class ProcessBackend:
    def __init__(self, settings: RunnerSettings, dialects: list[str]) -> None:
        self._settings = settings
        self._dialects = dialects
        self._jail: list[str] = []
        self._zygote: asyncio.subprocess.Process | None = None
        self._started = asyncio.Event()
        self._ended: dict[str, asyncio.Event] = {}

    @asynccontextmanager
    async def running(self, sandboxes: SandboxListener, on_policy: PolicyListener) -> AsyncIterator[None]:
        if earlier := self._settings.sandbox_dir and self._settings.sandbox_dir / ids.runner_hash(
            self._settings.base_url
        ):
            _erase(earlier)
            earlier.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._jail = await _working_jail()
        # Sockets get a folder of their own, since their paths must be short.
        with tempfile.TemporaryDirectory(prefix="orca-", ignore_cleanup_errors=True) as sockets:
            self._sockets, self._root = Path(sockets), (earlier or Path(sockets, "sandboxes")).absolute()
            async with Tasks() as tasks:
                tasks.start(self._keep_zygote(sandboxes))
                on_policy(RunnerPolicy.model_validate_json(self._settings.runner_policy), self._settings.runner_labels)
                yield
            _erase(self._root)

    async def _keep_zygote(self, sandboxes: SandboxListener) -> None:
        while True:
            self._zygote = zygote = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "orca_worker.zygote", *self._dialects),
                env={name: os.environ[name] for name in _INHERITED if name in os.environ},
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                start_new_session=True,
            )
            assert zygote.stdin
            assert zygote.stdout
            self._started.set()
            try:
                async for report in zygote.stdout:
                    ended = loads(report)
                    self._end(sandboxes, ended["ended"], ended["reason"])
            finally:
                self._started.clear()
                zygote.stdin.close()
                with suppress(TimeoutError):
                    await asyncio.wait_for(zygote.wait(), 10)
            for sandbox_id in list(self._ended):
                self._end(sandboxes, sandbox_id, "the parent process of all sandboxes exited")
            await asyncio.sleep(1)

    def _end(self, sandboxes: SandboxListener, sandbox_id: str, reason: str) -> None:
        if ended := self._ended.pop(sandbox_id, None):
            ended.set()
        sandboxes.lost(sandbox_id, reason)

    def _order(self, order: Json) -> None:
        if self._started.is_set() and self._zygote and self._zygote.stdin:
            self._zygote.stdin.write(line(order))

    async def create(self, sandbox_id: str, token: str, template: SandboxTemplate) -> None:
        await self._started.wait()
        workspace, state, sockets = (
            self._root / sandbox_id / "workspace",
            self._root / sandbox_id / "state",
            self._sockets / sandbox_id,
        )
        try:
            for folder in (workspace, state, sockets):
                folder.mkdir(parents=True)
        except OSError as error:
            raise OrcaError(f"its folders could not be made: {error}") from None
        if self._jail:
            mounts = ["--bind", str(workspace), "/workspace", "--bind", str(sockets), "/run/orca"]
            mounts += ["--ro-bind", shell.FOLDER, f"/opt/orca/{shell.PLACE}"]
            command = [*self._jail, *mounts, *shell.command(_PYTHON, "/opt/orca", "/run/orca/shell.sock", "/workspace")]
        else:
            command = [*shell.command(_PYTHON, shell.ROOT, str(sockets / "shell.sock"), str(workspace)), "--no-exec"]
        env = {
            "ORCA_RUNNER_URL": self._settings.worker_url,
            "ORCA_WORKER_TOKEN": token,
            "ORCA_SANDBOX_ID": sandbox_id,
            "ORCA_STATE_DIR": str(state),
            "ORCA_SHELL_SOCKET": str(sockets / "shell.sock"),
            "HOME": str(state),
        }
        self._ended[sandbox_id] = asyncio.Event()
        self._order({"start": sandbox_id, "shell": command, "env": env})

    async def bound(self, sandbox_id: str, tenant: str, profile: str, session_id: str) -> None:
        log.debug("sandbox %s serves session %s of %s/%s", sandbox_id, session_id, tenant, profile)

    async def delete(self, sandbox_id: str) -> None:
        if ended := self._ended.get(sandbox_id):
            self._order({"stop": sandbox_id})
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), 30)
        for folder in (self._root, self._sockets):
            await asyncio.to_thread(_erase, folder / sandbox_id)

    async def is_being_removed(self) -> bool:
        return False


async def _working_jail() -> list[str]:
    if bubblewrap := shutil.which("bwrap"):
        jail = _jail(bubblewrap)
        probe = await asyncio.create_subprocess_exec(
            *jail, _PYTHON, "-ISc", "", env={}, stderr=asyncio.subprocess.DEVNULL
        )
        if await probe.wait() == 0:
            return jail
    log.warning("the bash tool is off: it needs bubblewrap (bwrap) on Linux, with user namespaces allowed")
    return []


def _erase(folder: Path) -> None:
    """Commands may have left folders that even their owner cannot write."""
    for parent, children, _ in os.walk(folder):
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink():
                with suppress(OSError):
                    child.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
