"""The local stack: a conductor, runners and their shared workers, as child processes on loopback."""

import fcntl
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from orca_cli.context import Context, write_private
from orca_cli.manifests import Manifests, Runner
from orca_core import ids
from orca_core.errors import Conflict, OrcaError
from orca_core.policy import PodOptions, RunnerPolicy

_START_SECONDS = 120
_STOP_SECONDS = 20
_WORKER_VARIABLES = (
    "PATH",
    "LANG",
    "TMPDIR",
    "ORCA_LOG_LEVEL",
    "AGENT_WORKER_ALLOW_HOST_TOOLS",
    "AGENT_ORC_CODEX_HOME",
)
# With no Runner manifest, whatever a profile asks of its pod is accepted: there is no pod here.
_LOCAL_SANDBOXES = {
    "allowedImages": ["*"],
    "allowedEgress": {"internet": True, "cidrs": ["0.0.0.0/0", "::/0"]},
    "maxResources": {},
}
_LOCAL_RUNNER = {"kind": "Runner", "metadata": {"name": "default"}, "spec": {"sandboxes": _LOCAL_SANDBOXES}}


class _Child:
    def __init__(self, component: str, port: int, env: dict[str, str]) -> None:
        self.component = component
        self.port = port
        self._env = env | {"PORT": str(port), "ORCA_HOST": "127.0.0.1"}

    def start(self) -> None:
        # In a session of its own it does not see Ctrl-C, so the components can be stopped in order.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "orca_cli", "serve", self.component, "--supervised"],
            env=self._env,
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def wait_until_listening(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1):
                return
            time.sleep(0.02)
        raise OrcaError(f"the {self.component} did not start: its log is above")

    def stop(self) -> None:
        with self.process:
            self.process.terminate()
            try:
                self.process.wait(_STOP_SECONDS)
            except (subprocess.TimeoutExpired, KeyboardInterrupt):
                self.process.kill()


class Stack:
    def __init__(self, context: Context, children: list[_Child]) -> None:
        self.context = context
        self._children = children

    def supervise(self) -> None:
        """Restarts a component that dies, as Kubernetes would, until Ctrl-C or SIGTERM."""
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(0.5)
                for child in self._children:
                    if child.process.poll() is not None:
                        print(
                            f"the {child.component} exited with code {child.process.returncode}: restarting it",
                            file=sys.stderr,
                        )
                        child.stop()
                        child.start()
                        child.wait_until_listening()


@contextmanager
def running(port: int, data_dir: Path, manifests: Manifests, allowed_hosts: list[str]) -> Iterator[Stack]:
    """Port 0 takes a free one."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    data_dir = data_dir.absolute()
    data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    with ExitStack() as held:
        try:
            fcntl.flock(held.enter_context((data_dir / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(f"another stack is using {data_dir}: stop it, or give this one its own --data-dir") from None
        if ignored := cluster_only_fields(manifests):
            print(f"these fields apply only in a cluster: {', '.join(ignored)}", file=sys.stderr)
        keys = _keys(data_dir)
        children = _plan(port, data_dir, keys, manifests, allowed_hosts)
        for child in children:
            child.start()
            held.callback(child.stop)
        for child in children:
            child.wait_until_listening()
        yield Stack(Context(f"http://127.0.0.1:{children[0].port}", keys["ORCA_API_KEY"]), children)


def cluster_only_fields(manifests: Manifests) -> list[str]:
    fields = []
    for profile in manifests.profiles:
        given = profile.spec.sandbox.to_wire() if profile.spec.sandbox else {}
        fields += [
            f"{profile.metadata.name}.sandbox.{name}" for name in ("image", "resources", "egress") if name in given
        ]
    for runner in manifests.runners:
        spec, name = runner.spec, runner.metadata.name
        of_pods = spec.model_fields_set - {*RunnerPolicy.model_fields, "env", "shared_worker"}
        fields += [f"{name}.{one}" for one in spec.model_dump(include=of_pods)]
        of_sandboxes = spec.sandboxes.model_fields_set & PodOptions.model_fields.keys()
        fields += [f"{name}.sandboxes.{one}" for one in spec.sandboxes.model_dump(include=of_sandboxes)]
        fields += [f"{name}.env.{variable.name}.valueFrom" for variable in spec.env if variable.value_from]
    return fields


def _keys(data_dir: Path) -> dict[str, str]:
    """Made once and kept beside the database, which cannot be used without them. The environment's take their place."""
    file = data_dir / "keys.json"
    if not file.exists():
        made = {
            name: secrets.token_urlsafe(32)
            for name in ("ORCA_COMPONENT_TOKEN", "ORCA_HASH_KEY", "ORCA_ENCRYPTION_KEYS")
        }
        write_private(file, json.dumps({"ORCA_API_KEY": ids.new_api_key("local"), **made}, indent=2))
    return {name: os.environ.get(name) or value for name, value in json.loads(file.read_text()).items()}


def _plan(
    port: int, data_dir: Path, keys: dict[str, str], manifests: Manifests, allowed_hosts: list[str]
) -> list[_Child]:
    """In the order of starting. They stop in reverse, so a runner goes before its worker and its conductor."""
    runners = manifests.runners or [Runner.model_validate(_LOCAL_RUNNER)]
    port, internal_port, *ports = _ports(port, data_dir, 1 + 3 * len(runners))
    quiet = {"ORCA_LOG_LEVEL": "warning"}
    shared = {**quiet, "ORCA_DATABASE_URL": f"sqlite:///{data_dir / 'orca.db'}", **os.environ, **keys}
    children, urls = [], []
    for runner in runners:
        control_port, worker_port, shared_port, *ports = ports
        policy, token = runner.spec.policy, ids.new_token()
        policy.allowed_hosts += allowed_hosts
        urls.append(f"http://127.0.0.1:{control_port}")
        state = str(data_dir / "workers" / runner.metadata.name)
        inherited = {name: shared[name] for name in _WORKER_VARIABLES if name in shared}
        children.append(
            _Child(
                "worker", shared_port, inherited | {"ORCA_WORKER_TOKEN": token, "ORCA_STATE_DIR": state, "HOME": state}
            )
        )
        env = {variable.name: variable.value for variable in runner.spec.env if variable.value is not None} | {
            "RUNNER_BASE_URL": urls[-1],
            "ORCA_WORKER_PORT": str(worker_port),
            "ORCA_CONDUCTOR_URL": f"http://127.0.0.1:{internal_port}",
            "ORCA_SHARED_WORKER_URL": f"http://127.0.0.1:{shared_port}",
            "ORCA_SHARED_WORKER_TOKEN": token,
            "ORCA_SANDBOX_DIR": str(data_dir / "sandboxes"),
            "ORCA_RUNNER_POLICY": policy.model_dump_json(),
            "ORCA_RUNNER_LABELS": json.dumps(runner.metadata.labels | {"orcafleet.dev/runner": runner.metadata.name}),
        }
        children.append(_Child("runner", control_port, {"ORCA_STOP_GRACE_SECONDS": "5"} | shared | env))
    declared = [
        {"tenant": one.tenant, "name": one.metadata.name, "spec": one.spec.to_wire()} for one in manifests.profiles
    ]
    write_private(data_dir / "profiles.json", json.dumps(declared))
    env = {
        "ORCA_INTERNAL_PORT": str(internal_port),
        "RUNNER_URLS": ",".join(urls),
        "ORCA_PROFILES_FILE": str(data_dir / "profiles.json"),
    }
    return [_Child("conductor", port, shared | env), *children]


def _ports(public: int, data_dir: Path, count: int) -> list[int]:
    """The last start's ports if they are free: a runner with its old URL takes over from its earlier life at once."""
    file = data_dir / "ports.json"
    earlier = json.loads(file.read_text()) if file.exists() else []
    with ExitStack() as probes:

        def bind(port: int) -> int:
            return int(probes.enter_context(socket.create_server(("127.0.0.1", port))).getsockname()[1])

        try:
            ports = [bind(public)]
        except OSError as error:
            raise Conflict(
                f"port {public} cannot be used ({os.strerror(error.errno or 0)}): choose another with --port"
            ) from None
        for wanted in (earlier + [0] * count)[:count]:
            try:
                ports.append(bind(wanted))
            except OSError:
                ports.append(bind(0))
    file.write_text(json.dumps(ports[1:]))
    return ports
