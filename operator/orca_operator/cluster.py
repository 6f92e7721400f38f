"""The operator's caches, and the two ways in which it writes: owned objects and status."""

import logging
import time
from contextlib import suppress

from orca_core.codec import Json, timestamp
from orca_core.errors import Forbidden, OrcaError
from orca_core.kube import (
    BUDGET,
    EVENT,
    NAMESPACE,
    NETWORK_POLICY,
    POD,
    PROFILE,
    RUNNER,
    SANDBOX,
    SECRET,
    STATEFUL_SET,
    Kube,
)
from orca_core.resources import GROUP, Condition, Status
from orca_operator.cache import Cache
from orca_operator.findings import Finding
from orca_operator.render.pods import MANAGED_LABEL, MANAGER, digest
from orca_operator.settings import OperatorSettings

log = logging.getLogger(__name__)
SECRET_LABEL = f"{GROUP}/secret"


class Cluster:
    def __init__(self, settings: OperatorSettings, kube: Kube) -> None:
        self.settings, self.kube = settings, kube
        home, ours = settings.namespace, f"{MANAGED_LABEL}={MANAGER}"
        self.namespaces = Cache(NAMESPACE)
        self.profiles = Cache(PROFILE)
        self.runners = Cache(RUNNER, home)
        self.sandboxes = Cache(SANDBOX, home)
        self.pods = Cache(POD, home, ours)
        self.stateful_sets = Cache(STATEFUL_SET, home, ours)
        self.budgets = Cache(BUDGET, home, ours)
        self.network_policies = Cache(NETWORK_POLICY, home, ours)
        self.secrets = [Cache(SECRET, name, f"{SECRET_LABEL}=true") for name in set(settings.secret_namespaces)]
        self.owned = [self.stateful_sets, self.budgets, self.network_policies]
        self.caches = [self.namespaces, self.profiles, self.runners, self.sandboxes, self.pods, *self.owned]
        self.caches += self.secrets
        # By uid: what was last asked of an owned object, and the generation that this gave it.
        self._written: dict[str, tuple[str, int]] = {}
        for cache in self.owned:
            cache.listeners.append(self._forget)

    async def relist(self, cache: Cache) -> None:
        try:
            listed = await self.kube.list(cache.kind.path(cache.namespace), labelSelector=cache.label)
        except Forbidden as error:
            if cache.kind != SECRET:
                raise
            # One tenant's missing role must not stop the others, and withdraws that tenant's Secrets.
            log.warning("the Secrets of namespace %s are not used: %s", cache.namespace, error)
            for secret in cache:
                cache.hear(secret, deleted=True)
        else:
            cache.replace(listed["items"], int(listed["metadata"]["resourceVersion"]))

    async def ensure(self, cache: Cache, wanted: Json) -> Json:
        """Creates an owned object, or replaces it if it or what is wanted of it has changed."""
        path, metadata, wish = cache.kind.path_of(wanted), wanted["metadata"], digest(wanted)
        found = cache.get(metadata["name"])
        if found and self._written.get(found["metadata"]["uid"]) == (wish, found["metadata"]["generation"]):
            return found
        # The watch does not show an object whose label was removed.
        found = found or await self.kube.get(path)
        if found:
            owners = [one["uid"] for one in found["metadata"].get("ownerReferences", ())]
            if metadata["ownerReferences"][0]["uid"] not in owners and (owners or not cache.get(metadata["name"])):
                raise OrcaError(f"{cache.kind.name} {metadata['name']} belongs to something else: remove it")
            # A replacement, unlike a patch, also undoes what others have added to the spec.
            labels = found["metadata"].get("labels", {}) | metadata["labels"]
            written = await self.kube.replace(
                path, wanted | {"metadata": found["metadata"] | metadata | {"labels": labels}}
            )
        else:
            written = await self.kube.create(cache.kind, wanted)
        self._written[written["metadata"]["uid"]] = wish, written["metadata"]["generation"]
        cache.put(written)
        return written

    async def report(self, cache: Cache, item: Json, status: Status, **findings: Finding) -> Json:
        """Writes the status if it differs, with a condition for each finding. Conflict if `item` is out of date."""
        generation, old = item["metadata"]["generation"], item.get("status", {})
        before = {condition["type"]: condition for condition in old.get("conditions", ())}
        status.observed_generation = generation
        status.conditions = [_condition(name, found, generation, before.get(name)) for name, found in findings.items()]
        if status.to_wire() == old:
            return item
        written = await self.kube.replace(f"{cache.kind.path_of(item)}/status", item | {"status": status.to_wire()})
        cache.put(written)
        return written

    async def announce(self, item: Json, finding: Finding, warning: bool) -> None:
        """Posts an Event. Nothing depends on one, so a failure is let go."""
        metadata, now = item["metadata"], timestamp(time.time())
        subject = {name: metadata[name] for name in ("name", "namespace", "uid")}
        event = EVENT.new(
            {"generateName": f"{item['kind'].lower()}-", "namespace": metadata["namespace"]},
            involvedObject={"apiVersion": item["apiVersion"], "kind": item["kind"], **subject},
            type="Warning" if warning else "Normal",
            reason=finding.reason,
            message=finding.message[:1000],
            source={"component": MANAGER},
            firstTimestamp=now,
            lastTimestamp=now,
            count=1,
        )
        with suppress(OrcaError):
            await self.kube.create(EVENT, event)

    def _forget(self, before: Json | None, item: Json | None) -> None:
        if before and (
            not item or item["metadata"].get("ownerReferences") != before["metadata"].get("ownerReferences")
        ):
            self._written.pop(before["metadata"]["uid"], None)


def reason_of(item: Json, condition: str = "Ready") -> str | None:
    conditions = item.get("status", {}).get("conditions", ())
    return next((one["reason"] for one in conditions if one["type"] == condition), None)


def _condition(name: str, finding: Finding, generation: int, before: Json | None) -> Condition:
    state = "Unknown" if finding.holds is None else "True" if finding.holds else "False"
    since = before["lastTransitionTime"] if before and before["status"] == state else timestamp(time.time())[:-5] + "Z"
    return Condition(
        type=name,
        status=state,
        reason=finding.reason,
        message=finding.message,
        observed_generation=generation,
        last_transition_time=since,
    )
