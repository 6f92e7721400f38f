"""The chart's hooks: `python -m orca_operator.hooks prepare|remove NAMESPACE RELEASE [SECONDS]`."""

import asyncio
import base64
import sys
import time

from orca_core import ids
from orca_core.errors import NotFound, OrcaError
from orca_core.kube import DEFINITION, DEPLOYMENT, LEASE, POD, SANDBOX, SECRET, STATEFUL_SET, Kube
from orca_core.resources import COMPONENT_LABEL
from orca_operator import definitions
from orca_operator.render.pods import MANAGED_LABEL, MANAGER

_KEYS = ("component-token", "hash-key", "encryption-keys", "shared-worker-token", "postgres-password")
_OURS = f"{MANAGED_LABEL}={MANAGER}"
_POLL_SECONDS = 0.3
_EXIT_SECONDS = 30


async def prepare(kube: Kube, namespace: str, release: str) -> None:
    """Helm installs definitions but never updates them. And a key made in a template would change with each render."""
    for definition in definitions.all_of_them():
        path = DEFINITION.path_of(definition)
        if found := await kube.get(path):
            await kube.replace(path, found | {"spec": definition["spec"]})
    await _fill(kube, namespace, f"{release}-admin", {"api-key": ids.new_api_key()})
    await _fill(kube, namespace, f"{release}-keys", {name: ids.new_token() for name in _KEYS})


async def _fill(kube: Kube, namespace: str, name: str, values: dict[str, str]) -> None:
    """Adds the keys that the Secret lacks, and never changes one that it has."""
    data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
    path = SECRET.path(namespace, name)
    if not (found := await kube.get(path)):
        metadata = {"name": name, "namespace": namespace, "labels": {"app.kubernetes.io/name": "orca"}}
        await kube.create(SECRET, SECRET.new(metadata, data=data))
    elif data.keys() - found.get("data", {}).keys():
        await kube.replace(path, found | {"data": data | found.get("data", {})})


async def remove(kube: Kube, namespace: str, release: str, seconds: str) -> None:
    """Stops the runners while the database is still there, so that they can store their sessions."""
    try:
        await kube.patch(f"{DEPLOYMENT.path(namespace, f'{release}-operator')}/scale", {"spec": {"replicas": 0}})
    except NotFound:
        pass
    else:
        await _until_gone(kube, namespace, f"{COMPONENT_LABEL}=operator", _EXIT_SECONDS)
    await kube.delete(STATEFUL_SET.path(namespace), labelSelector=_OURS)
    await _until_gone(kube, namespace, f"{_OURS},{COMPONENT_LABEL}=runner", float(seconds))
    await kube.delete(POD.path(namespace), 1, labelSelector=_OURS)
    # With the operator gone, this is what tells the runners that the runs which are left have lost their pods.
    await kube.delete(SANDBOX.path(namespace))
    await _until_gone(kube, namespace, _OURS, _EXIT_SECONDS)
    await kube.delete(LEASE.path(namespace, MANAGER))


async def _until_gone(kube: Kube, namespace: str, label: str, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while (await kube.list(POD.path(namespace), labelSelector=label))["items"] and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)


async def _main(hook: str, *arguments: str) -> None:
    async with Kube() as kube:
        await (prepare(kube, *arguments) if hook == "prepare" else remove(kube, *arguments))


if __name__ == "__main__":
    try:
        asyncio.run(_main(*sys.argv[1:]))
    except OrcaError as error:
        sys.exit(str(error))
