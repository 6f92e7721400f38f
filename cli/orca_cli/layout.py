"""The local stack on paper: its keys, its ports, and the environment of each component."""

import json
import os
import secrets
import socket
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from orca_cli.manifests import Manifests, Runner
from orca_client.context import Context
from orca_core import ids
from orca_core.errors import Conflict, Invalid
from orca_core.resources import API_VERSION, RUNNER_LABEL

KEY_VARIABLES = ("ORCA_API_KEY", "ORCA_COMPONENT_TOKEN", "ORCA_HASH_KEY", "ORCA_ENCRYPTION_KEYS")
_WORKER_VARIABLES = (
    "PATH",
    "LANG",
    "TMPDIR",
    "ORCA_LOG_LEVEL",
    "AGENT_WORKER_ALLOW_HOST_TOOLS",
    "AGENT_ORC_CODEX_HOME",
)
# With no Runner manifest, whatever a profile asks of its pod is accepted: there is no pod here.
_LOCAL_RUNNER = {
    "apiVersion": API_VERSION,
    "kind": "Runner",
    "metadata": {"name": "default"},
    "spec": {
        "sandboxes": {
            "allowedImages": ["*"],
            "allowedEgress": {"internet": True, "cidrs": ["0.0.0.0/0", "::/0"]},
            "maxResources": {},
        }
    },
}


class Part(NamedTuple):
    component: str
    port: int
    env: dict[str, str]


class Layout(NamedTuple):
    context: Context
    parts: list[Part]
    """In the order of starting. They stop in reverse, so a runner goes before its worker and its conductor."""


def write_private(path: Path, value: object) -> None:
    """Whole or not at all, and for the owner's eyes only."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    partial = path.with_suffix(f".{os.getpid()}.partial")
    partial.touch(mode=0o600)
    with partial.open("w") as file:
        json.dump(value, file, indent=2)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def plan(port: int, data_dir: Path, manifests: Manifests, allowed_hosts: list[str]) -> Layout:
    runners, keys = manifests.runners or [Runner.model_validate(_LOCAL_RUNNER)], _keys(data_dir)
    port, internal_port, *ports = _ports(port, data_dir, 1 + 3 * len(runners))
    given = {name: value for name, value in os.environ.items() if value or not name.startswith("ORCA_")}
    shared = {"ORCA_LOG_LEVEL": "warning", "ORCA_DATABASE_URL": f"sqlite:///{data_dir / 'orca.db'}"} | given | keys
    parts, urls = [], []
    for runner in runners:
        control_port, worker_port, shared_port, *ports = ports
        policy, token = runner.spec.policy, ids.new_token()
        policy.allowed_hosts = [*policy.allowed_hosts, *allowed_hosts]
        urls.append(f"http://127.0.0.1:{control_port}")
        state = str(data_dir / "workers" / runner.metadata.name)
        env = {name: shared[name] for name in _WORKER_VARIABLES if name in shared}
        parts.append(
            Part("worker", shared_port, env | {"ORCA_WORKER_TOKEN": token, "ORCA_STATE_DIR": state, "HOME": state})
        )
        env = {variable.name: variable.value for variable in runner.spec.env if variable.value is not None} | {
            "RUNNER_BASE_URL": urls[-1],
            "ORCA_WORKER_PORT": str(worker_port),
            "ORCA_CONDUCTOR_URL": f"http://127.0.0.1:{internal_port}",
            "ORCA_SHARED_WORKER_URL": f"http://127.0.0.1:{shared_port}",
            "ORCA_SHARED_WORKER_TOKEN": token,
            "ORCA_SANDBOX_DIR": str(data_dir / "sandboxes"),
            "ORCA_RUNNER_POLICY": policy.model_dump_json(),
            "ORCA_RUNNER_LABELS": json.dumps(runner.metadata.labels | {RUNNER_LABEL: runner.metadata.name}),
        }
        parts.append(Part("runner", control_port, {"ORCA_STOP_GRACE_SECONDS": "5"} | shared | env))
    write_private(
        data_dir / "profiles.json",
        [{"tenant": one.tenant, "name": one.metadata.name, "spec": one.spec.to_wire()} for one in manifests.profiles],
    )
    env = {
        "ORCA_INTERNAL_PORT": str(internal_port),
        "RUNNER_URLS": ",".join(urls),
        "ORCA_PROFILES_FILE": str(data_dir / "profiles.json"),
    }
    context = Context(f"http://127.0.0.1:{port}", keys["ORCA_API_KEY"])
    return Layout(context, [Part("conductor", port, shared | env), *parts])


def _keys(data_dir: Path) -> dict[str, str]:
    """Made once and kept beside the database, which cannot be used without them. The environment's take their place."""
    file = data_dir / "keys.json"
    if not file.exists():
        made = {name: secrets.token_urlsafe(32) for name in KEY_VARIABLES}
        write_private(file, made | {"ORCA_API_KEY": ids.new_api_key("local")})
    try:
        kept = json.loads(file.read_bytes())
        return {name: os.environ.get(name, "").strip() or kept[name] for name in KEY_VARIABLES}
    except ValueError, KeyError, TypeError:
        remedy = "restore it, or delete it and lose the stored API keys and secrets"
        raise Invalid(f"{file} is damaged: {remedy}") from None


def _ports(public: int, data_dir: Path, count: int) -> list[int]:
    """The last start's ports if they are free: a runner with its old URL takes over from its earlier life at once."""
    file, earlier = data_dir / "ports.json", []
    with suppress(FileNotFoundError, ValueError):
        earlier = json.loads(file.read_bytes())
    with ExitStack() as probes:

        def bind(port: int) -> int:
            return int(probes.enter_context(socket.create_server(("127.0.0.1", port))).getsockname()[1])

        try:
            ports = [bind(public)]
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise Conflict(f"port {public} cannot be used ({cause}): choose another with --port") from None
        for wanted in (earlier + [0] * count)[:count]:
            try:
                ports.append(bind(wanted))
            except OSError:
                ports.append(bind(0))
    write_private(file, ports[1:])
    return ports
