"""Sandboxes as pods. The runner writes Sandbox resources, and the operator makes and reports on their pods."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress

from pydantic import ValidationError

from orca_core.codec import Json
from orca_core.errors import Conflict, Forbidden, NotFound, OrcaError, Unauthorized, Unavailable, describe_invalid
from orca_core.kube import NAMESPACE, POD, RUNNER, SANDBOX, Kube
from orca_core.policy import SandboxTemplate
from orca_core.resources import (
    RUNNER_LABEL,
    RUNNER_POD_LABEL,
    STOP_MARGIN_SECONDS,
    Binding,
    RunnerSpec,
    SandboxSpec,
)
from orca_core.settings import RunnerSettings, Settings
from orca_core.tasks import Tasks
from orca_runner.sandboxes.backend import PolicyListener, SandboxListener

log = logging.getLogger(__name__)
_CREATE_ATTEMPTS = 3
_RETRY_SECONDS = 1
_OPERATOR_SECONDS = 5
_START_SECONDS = 45


class PodSettings(Settings):
    """What the operator tells a runner about its pod."""

    namespace: str
    """The release's namespace."""
    pod_name: str
    """The runner pod's name."""
    pod_uid: str
    """The runner pod's uid. The pod owns its Sandboxes, so they go when it goes."""
    runner_name: str
    """The Runner resource to follow."""
    worker_image: str
    """The image that this runner runs, and so its workers too."""


class KubernetesBackend:
    def __init__(self, settings: RunnerSettings) -> None:
        self._pod = PodSettings()
        self._runner_url = settings.worker_url
        self._path = SANDBOX.path(self._pod.namespace)
        self._mine = f"{RUNNER_POD_LABEL}={self._pod.pod_name}"
        self._runner: tuple[RunnerSpec, dict[str, str]] | None = None
        self._has_policy = asyncio.Event()
        self._unanswered: dict[str, asyncio.TimerHandle] = {}

    @asynccontextmanager
    async def running(self, sandboxes: SandboxListener, on_policy: PolicyListener) -> AsyncIterator[None]:
        self._sandboxes, self._on_policy = sandboxes, on_policy
        async with Kube() as self._kube, Tasks() as tasks:
            try:
                # Nothing looks at SIGTERM until this has ended, and the pod's grace is as long as a run.
                async with asyncio.timeout(_START_SECONDS):
                    await self._begin(tasks)
            except TimeoutError:
                raise Unavailable(f"Runner {self._pod.runner_name} is invalid or cannot be read") from None
            try:
                yield
            finally:
                # One try is enough: what is left goes with this pod, or when it starts again.
                with suppress(OrcaError):
                    await self._kube.delete(self._path, labelSelector=self._mine)

    async def _begin(self, tasks: Tasks) -> None:
        await self._remove(self._path, labelSelector=self._mine)
        runners, own_runner = RUNNER.path(self._pod.namespace), f"metadata.name={self._pod.runner_name}"
        if not (await self._kube.list(runners, fieldSelector=own_runner))["items"]:
            raise Unavailable(f"Runner {self._pod.runner_name} has been deleted")
        tasks.start(self._follow(runners, self._runner_changed, fieldSelector=own_runner))
        tasks.start(self._follow(self._path, self._sandbox_changed, labelSelector=self._mine))
        await self._has_policy.wait()

    async def create(self, sandbox_id: str, token: str, template: SandboxTemplate) -> None:
        assert self._runner
        metadata = {
            "name": sandbox_id,
            "namespace": self._pod.namespace,
            "labels": {RUNNER_LABEL: self._pod.runner_name, RUNNER_POD_LABEL: self._pod.pod_name},
            "ownerReferences": [POD.owner(self._pod.pod_name, self._pod.pod_uid)],
        }
        spec = SandboxSpec(
            runner_url=self._runner_url,
            token=token,
            worker_image=self._pod.worker_image,
            grace_seconds=self._runner[0].max_run_seconds + STOP_MARGIN_SECONDS,
            template=template,
        )
        for attempt in range(1, _CREATE_ATTEMPTS + 1):
            try:
                # A conflict means that an earlier attempt went through.
                with suppress(Conflict):
                    await self._kube.create(SANDBOX, SANDBOX.new(metadata, spec=spec.to_wire()))
                return
            except OrcaError as error:
                if attempt == _CREATE_ATTEMPTS or not isinstance(error, Unavailable):
                    raise Unavailable(f"cannot create a Sandbox: {error}") from None
            await asyncio.sleep(_RETRY_SECONDS)

    async def bound(self, sandbox_id: str, tenant: str, profile: str, session_id: str) -> None:
        session = Binding(tenant=tenant, profile=profile, id=session_id).to_wire()
        try:
            await self._kube.patch(f"{self._path}/{sandbox_id}", {"spec": {"session": session}})
        except NotFound:
            pass
        except OrcaError as error:
            log.warning("Sandbox %s does not show its session: %s", sandbox_id, error)

    async def delete(self, sandbox_id: str) -> None:
        await self._remove(f"{self._path}/{sandbox_id}")

    async def is_being_removed(self) -> bool:
        try:
            namespace = await self._kube.get(NAMESPACE.path(name=self._pod.namespace))
        except OrcaError as error:
            # The runner's role and account go with the release.
            return isinstance(error, Forbidden | Unauthorized)
        return namespace is None or "deletionTimestamp" in namespace["metadata"]

    async def _remove(self, path: str, **selectors: str) -> None:
        while True:
            try:
                return await self._kube.delete(path, None, **selectors)
            except Unavailable as error:
                log.warning("deleting %s will be tried again: %s", path, error)
                await asyncio.sleep(_RETRY_SECONDS)
            except OrcaError as error:
                # The runner's role is gone, as when its namespace is being deleted. The pod's end will do it.
                return log.warning("cannot delete %s: %s", path, error)

    async def _follow(self, path: str, changed: Callable[[str, Json | None], None], **selectors: str) -> None:
        """Reports each object as it is and as it changes, and None when it goes, also if that was in an outage."""
        known: set[str] = set()
        while True:
            try:
                listed = await self._kube.list(path, **selectors)
                present = {item["metadata"]["name"]: item for item in listed["items"]}
                for name in known | present.keys():
                    changed(name, present.get(name))
                known, version = set(present), listed["metadata"]["resourceVersion"]
                while True:
                    async with aclosing(self._kube.watch(path, version, **selectors)) as events:
                        async for event in events:
                            metadata = event["object"]["metadata"]
                            version = metadata["resourceVersion"]
                            if event["type"] == "DELETED":
                                known.discard(metadata["name"])
                                changed(metadata["name"], None)
                            elif event["type"] != "BOOKMARK":
                                known.add(metadata["name"])
                                changed(metadata["name"], event["object"])
            except OrcaError as error:
                log.warning("watching %s will start again: %s", path, error)
            except Exception:
                log.exception("watching %s failed", path)
            await asyncio.sleep(_RETRY_SECONDS)

    def _runner_changed(self, name: str, runner: Json | None) -> None:
        # A deleted Runner's pods are about to get SIGTERM, and keep their policy until then.
        if runner is None:
            return
        try:
            current = RunnerSpec.model_validate(runner["spec"]), runner["metadata"].get("labels", {})
        except ValidationError as error:
            log.error("Runner %s is not applied: %s", name, describe_invalid(error.errors()))
            return
        if current != self._runner:
            self._runner = current
            self._on_policy(current[0].policy, current[1])
            self._has_policy.set()

    def _sandbox_changed(self, name: str, sandbox: Json | None) -> None:
        if unanswered := self._unanswered.pop(name, None):
            unanswered.cancel()
        if sandbox is None:
            self._sandboxes.lost(name, "the Sandbox was deleted")
        elif not (status := sandbox.get("status")):
            self._unanswered[name] = asyncio.get_running_loop().call_later(
                _OPERATOR_SECONDS, self._sandboxes.pending, name, "the operator has not made its pod: is it running?"
            )
        else:
            ready = status["conditions"][0]
            reason = f"{ready['reason']}: {ready['message']}"
            if status["phase"] in ("Failed", "Finished"):
                self._sandboxes.lost(name, reason)
            elif status["phase"] == "Pending" and ready["reason"] != "Starting":
                self._sandboxes.pending(name, reason)
