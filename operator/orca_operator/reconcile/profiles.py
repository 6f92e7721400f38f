"""AgentProfile: its Ready condition is the conductor's verdict on the generation that was sent."""

from orca_core.codec import Json
from orca_core.resources import ProfileStatus
from orca_operator import metrics
from orca_operator.backlog import Backlog
from orca_operator.cache import Key, key
from orca_operator.cluster import Cluster, reason_of
from orca_operator.findings import Finding
from orca_operator.reconcile.fleet import Fleet, Revision, revision


class Profiles:
    def __init__(self, cluster: Cluster, fleet: Fleet) -> None:
        self._cluster, self._fleet = cluster, fleet
        self._verdicts: dict[Key, tuple[Revision, Finding]] = {}
        self._outage: Finding | None = None
        self.backlog = Backlog("AgentProfile", self._reconcile, workers=8)
        cluster.profiles.listeners.append(lambda before, item: self.backlog.add(key(item or before or {})))
        cluster.namespaces.listeners.append(self._namespace_changed)
        fleet.listeners.append(self._heard)

    def _namespace_changed(self, before: Json | None, item: Json | None) -> None:
        name = key(item or before or {})[1]
        for subject in map(key, self._cluster.profiles):
            if subject[0] == name:
                self.backlog.add(subject)

    def _heard(self) -> None:
        verdicts, outage = self._fleet.verdicts, self._fleet.outage
        for subject in map(key, self._cluster.profiles):
            if outage != self._outage or verdicts.get(subject) != self._verdicts.get(subject):
                self.backlog.add(subject)
        self._verdicts, self._outage = verdicts, outage
        ready = sum(bool(finding.holds) for _, finding in verdicts.values())
        metrics.PROFILES.labels("true").set(ready)
        metrics.PROFILES.labels("false").set(len(verdicts) - ready)

    async def _reconcile(self, subject: Key) -> None:
        profile = self._cluster.profiles.get(subject[1], subject[0])
        if profile and (finding := self._finding(profile)):
            status, before = ProfileStatus(served_by=self._cluster.settings.namespace), reason_of(profile)
            await self._cluster.report(self._cluster.profiles, profile, status, Ready=finding)
            # A profile that is ready from the start is no news.
            if before != finding.reason and (before or not finding.holds):
                await self._cluster.announce(profile, finding, warning=not finding.holds)

    def _finding(self, profile: Json) -> Finding | None:
        settings, namespace = self._cluster.settings, profile["metadata"]["namespace"]
        if self._fleet.serves(namespace):
            judged, verdict = self._fleet.verdicts.get(key(profile), (None, None))
            return self._fleet.outage or (verdict if judged == revision(profile) else None)
        # Another release may serve the namespace, and then the status is that one's to write.
        if profile.get("status", {}).get("servedBy", settings.namespace) != settings.namespace:
            return None
        if not self._cluster.namespaces.get(namespace):
            return None
        remedy = f"kubectl label namespace {namespace} {settings.tenant_label}=true"
        return Finding(False, "NamespaceNotServed", f"namespace {namespace} is not a tenant: run `{remedy}`")
