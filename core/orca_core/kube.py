"""The Kubernetes API, from inside a pod. Objects are plain JSON, and a failure is an OrcaError."""

import os
import ssl
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import aiohttp
from yarl import URL

from orca_core.codec import Json, dumps, line_batches, loads
from orca_core.errors import Invalid, NotFound, OrcaError, Unavailable
from orca_core.resources import API_VERSION

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
REQUEST_SECONDS = 10
LIST_SECONDS = 40
# The server ends each watch after this long. One that outlasts it is on a dead connection, and is dropped.
WATCH_SECONDS = 15
STALLED_WATCH_SECONDS = WATCH_SECONDS + 5


class Kind(NamedTuple):
    api_version: str
    name: str
    plural: str

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = namespace and f"namespaces/{namespace}"
        return "/" + "/".join(filter(None, (root, self.api_version, scope, self.plural, name)))

    def path_of(self, item: Json) -> str:
        return self.path(item["metadata"].get("namespace"), item["metadata"]["name"])

    def new(self, metadata: Json, **fields: Any) -> Json:
        return {"apiVersion": self.api_version, "kind": self.name, "metadata": metadata, **fields}

    def owner(self, name: str, uid: str) -> Json:
        return {"apiVersion": self.api_version, "kind": self.name, "name": name, "uid": uid, "controller": True}


PROFILE = Kind(API_VERSION, "AgentProfile", "agentprofiles")
RUNNER = Kind(API_VERSION, "Runner", "runners")
SANDBOX = Kind(API_VERSION, "Sandbox", "sandboxes")
BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
DEFINITION = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
EVENT = Kind("v1", "Event", "events")
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
NAMESPACE = Kind("v1", "Namespace", "namespaces")
NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies")
POD = Kind("v1", "Pod", "pods")
SECRET = Kind("v1", "Secret", "secrets")
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets")


def server() -> str:
    host = os.environ.get("KUBERNETES_SERVICE_HOST")
    if not host:
        raise Invalid("KUBERNETES_SERVICE_HOST is not set: this component runs in a pod, so install the chart")
    return str(URL.build(scheme="https", host=host, port=int(os.environ["KUBERNETES_SERVICE_PORT"])))


def token() -> str:
    """Read anew each time, since the kubelet replaces it."""
    return (ACCOUNT / "token").read_text()


class Kube:
    def __init__(self) -> None:
        self._http = aiohttp.ClientSession(
            server(),
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=ACCOUNT / "ca.crt")),
            skip_auto_headers=("Accept-Encoding",),
            headers={"User-Agent": "orca-fleet"},
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.close()

    async def get(self, path: str) -> Json | None:
        with suppress(NotFound):
            return await self._call("GET", path)
        return None

    async def list(self, path: str, **selectors: str) -> Json:
        return await self._call("GET", path, seconds=LIST_SECONDS, **selectors)

    async def create(self, kind: Kind, item: Json) -> Json:
        return await self._call("POST", kind.path(item["metadata"].get("namespace")), item)

    async def replace(self, path: str, item: Json) -> Json:
        """Conflict if the object has changed since the `resourceVersion` in `item`."""
        return await self._call("PUT", path, item)

    async def patch(self, path: str, changes: Json) -> Json:
        return await self._call("PATCH", path, changes, "application/merge-patch+json")

    async def delete(self, path: str, grace_seconds: int | None = None, **selectors: str) -> None:
        options = {"propagationPolicy": "Background", "gracePeriodSeconds": grace_seconds}
        with suppress(NotFound):
            await self._call(
                "DELETE", path, options, seconds=LIST_SECONDS if selectors else REQUEST_SECONDS, **selectors
            )

    async def watch(self, path: str, version: str, **selectors: str) -> AsyncGenerator[Json]:
        """The events after `version`, for about WATCH_SECONDS."""
        query = {"watch": "1", "allowWatchBookmarks": "1", "timeoutSeconds": str(WATCH_SECONDS)}
        query |= {"resourceVersion": version, **selectors}
        async with self._request("GET", path, None, {}, STALLED_WATCH_SECONDS, query) as response:
            async for lines in line_batches(response.content.iter_any()):
                for event in map(loads, lines):
                    if event["type"] == "ERROR":
                        raise Unavailable(event["object"]["message"])
                    yield event

    async def _call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        media_type: str = "application/json",
        /,
        seconds: Any = REQUEST_SECONDS,
        **query: str,
    ) -> Json:
        data = None if body is None else dumps(body)
        async with self._request(method, path, data, {"Content-Type": media_type}, seconds, query) as response:
            answer: Json = loads(await response.read())
            return answer

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, data: bytes | None, headers: dict[str, str], seconds: float, query: dict[str, str]
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        headers["Authorization"] = f"Bearer {token()}"
        timeout = aiohttp.ClientTimeout(total=seconds, sock_connect=5)
        try:
            async with self._http.request(
                method, path, data=data, headers=headers, params=query, timeout=timeout
            ) as response:
                if response.status >= 400:
                    raise await _failure(response)
                yield response
        except (TimeoutError, aiohttp.ClientError) as error:
            raise Unavailable(f"the Kubernetes API did not answer {method} {path}: {error!r}") from None


async def _failure(response: aiohttp.ClientResponse) -> OrcaError:
    """Unavailable is what may work if it is tried again."""
    message = f"the Kubernetes API answered {response.status}"
    with suppress(Invalid, KeyError):
        message = loads(await response.read())["message"]
    if response.status >= 500 or response.status == 429:
        return Unavailable(message)
    return OrcaError.of(Invalid.status if response.status == 422 else response.status, message)
