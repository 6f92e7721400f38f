"""Whether a runner may serve a profile. Placement, hydration, each run and the Ready condition all ask here."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from ipaddress import ip_network
from typing import NamedTuple

from orca_core import toolsets
from orca_core.fleet import Offer
from orca_core.policy import SandboxPolicy
from orca_core.profiles import ProfileSpec, SandboxOptions
from orca_core.providers import PROVIDERS


class Refusal(NamedTuple):
    reason: str
    message: str


# From the coarsest mismatch to the finest: of several runners' refusals, the finest is the one worth fixing.
_REASONS = ("NoCapableRunner", "NotAllowed", "UnknownTool", "MissingKey")


def refusal(profile: ProfileSpec, tenant: str, offer: Offer) -> Refusal | None:
    return next(_refusals(profile, tenant, offer), None)


def most_telling(refusals: Iterable[Refusal]) -> Refusal:
    return max(refusals, key=lambda one: _REASONS.index(one.reason))


def matches(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


def _refusals(profile: ProfileSpec, tenant: str, offer: Offer) -> Iterator[Refusal]:
    policy = offer.policy
    if policy.allowed_tenants is not None and not matches(tenant, policy.allowed_tenants):
        yield Refusal("NoCapableRunner", f"no runner serves tenant {tenant!r}: add it to a Runner's allowedTenants")
    if not (profile.runner_selector or {}).items() <= offer.labels.items():
        yield Refusal("NoCapableRunner", f"no runner has the labels {profile.runner_selector} of runnerSelector")
    if profile.runtime not in offer.runtimes:
        yield Refusal(
            "NoCapableRunner",
            f"no runner has the {profile.runtime} runtime: add it to a Runner's capabilities, with its SDK installed",
        )
    if profile.worker_mode == "static" and profile.runtime not in offer.shared_runtimes:
        yield Refusal(
            "NoCapableRunner",
            f"no runner has a shared {profile.runtime} worker for workerMode static: set sharedWorker on a Runner",
        )
    if profile.limits.timeout_seconds > policy.max_run_seconds:
        yield Refusal(
            "NotAllowed",
            f"limits.timeoutSeconds is {profile.limits.timeout_seconds}, "
            f"above the Runner's maxRunSeconds of {policy.max_run_seconds}",
        )
    if profile.sandbox:
        yield from (Refusal("NotAllowed", message) for message in _excesses(profile.sandbox, policy.sandboxes))
    # An external server's tools are not known before it is reached, so selectors for them pass.
    external = tuple(f"{toolsets.EXTERNAL_PREFIX}{server.name}__" for server in profile.mcp_servers or ())
    for selector in (*profile.tools, *(profile.approvals or ())):
        if selector in offer.tools or selector in offer.bundles or selector.startswith(external):
            continue
        if not toolsets.select([selector], [*offer.tools, *external], offer.bundles):
            known = ", ".join((*offer.bundles, *offer.tools))
            yield Refusal("UnknownTool", f"unknown tool {selector!r}: the runner has {known}")
    provider = profile.provider_and_model[0]
    if provider not in offer.providers and not (profile.api_key or profile.base_url):
        variable = PROVIDERS[provider].key_variable
        yield Refusal("MissingKey", f"no key for provider {provider}: set {variable} on the runner")


def _excesses(asked: SandboxOptions, policy: SandboxPolicy) -> Iterator[str]:
    if asked.image and asked.image != policy.image and not matches(asked.image, policy.allowed_images):
        yield f"image {asked.image} is not in the Runner's sandboxes.allowedImages"
    ceilings = policy.max_resources.to_wire()
    for name, amount in (asked.resources.to_wire() if asked.resources else {}).items():
        if amount > ceilings.get(name, amount):
            yield f"sandbox.resources.{name} is above the Runner's sandboxes.maxResources of {ceilings[name]}"
    if asked.egress:
        if asked.egress.internet and not policy.allowed_egress.internet:
            yield "egress to the internet is not in the Runner's sandboxes.allowedEgress"
        allowed = [ip_network(cidr) for cidr in policy.allowed_egress.cidrs]
        for network in map(ip_network, asked.egress.cidrs):
            if not any(network.network_address in wider and network.broadcast_address in wider for wider in allowed):
                yield f"egress to {network} is not in the Runner's sandboxes.allowedEgress"
