"""kopf's part: it watches, and each event goes into a cache, whose listeners ask for reconciles.

Only event handlers are used. They add no finalizer, so nothing is ever stuck because the operator is gone.
"""

import asyncio
import itertools
from collections.abc import Collection
from typing import Any

import kopf

from orca_core import kube
from orca_operator.cache import Cache


async def watch(caches: list[Cache]) -> list[asyncio.Task[Any]]:
    """One kopf operator for each scope, so that the roles can be as narrow as the caches."""
    tasks: list[asyncio.Task[Any]] = []
    for namespace in {cache.namespace for cache in caches}:
        tasks += await _watch_scope(namespace, [cache for cache in caches if cache.namespace == namespace])
    return tasks


async def _watch_scope(namespace: str | None, caches: list[Cache]) -> Collection[asyncio.Task[Any]]:
    registry, settings = kopf.OperatorRegistry(), kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.watching.server_timeout = kube.WATCH_SECONDS
    settings.watching.client_timeout = kube.STALLED_WATCH_SECONDS
    settings.networking.connect_timeout = 5
    settings.networking.request_timeout = kube.LIST_SECONDS
    # When its retries run out, kopf drops the watch for good.
    settings.networking.error_backoffs = itertools.repeat(2)
    settings.queueing.exit_timeout = 0.1
    kopf.on.login(registry=registry)(_login)
    for cache in caches:
        group, _, version = cache.kind.api_version.rpartition("/")
        kopf.on.event(group, version, cache.kind.plural, id=cache.kind.plural, param=cache, registry=registry)(_heard)
        if cache.label:
            settings.watching.label_selectors[group, version, cache.kind.plural] = cache.label
    return await kopf.spawn_tasks(
        registry=registry,
        settings=settings,
        standalone=True,
        clusterwide=namespace is None,
        namespaces=[namespace] if namespace else [],
    )


async def _login(**_: Any) -> kopf.ConnectionInfo:
    return kopf.ConnectionInfo(server=kube.server(), ca_path=str(kube.ACCOUNT / "ca.crt"), token=kube.token())


async def _heard(*, event: kopf.RawEvent, param: Any = None, **_: Any) -> None:
    param.hear(dict(event["object"]), deleted=event["type"] == "DELETED")
