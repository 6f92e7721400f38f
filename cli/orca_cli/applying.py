"""Storing manifests through the API, for a stack with no operator, or a user with no rights in the cluster."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

from orca_cli import kinds, resources, terminal
from orca_cli.manifests import Manifests
from orca_client import Client
from orca_client.client import route
from orca_core.errors import Conflict, Forbidden, Invalid, NotFound, OrcaError

Connect = Callable[[str | None], Client]


def apply(connect: Connect, manifests: Manifests, *, dry_run: bool = False) -> None:
    connect = cache(connect)
    _skip_runners(manifests)
    # Reading comes first, so that a wrong key or a forbidden tenant stops everything before any change.
    plan = []
    for manifest in manifests.profiles:
        api, profile, verb = connect(manifest.metadata.namespace), manifest.profile, "created"
        with suppress(NotFound):
            verb = (
                "unchanged"
                if api.request("GET", route("profiles", profile.name)) == profile.to_wire()
                else "configured"
            )
        plan.append((api, profile, verb))
    profiles_only = Manifests(manifests.profiles)
    if profiles_only.cluster_only_fields() and _is_local(plan[0][0]):
        profiles_only.warn_of_cluster_only_fields()
    refusals: list[OrcaError] = []
    for api, profile, verb in plan:
        try:
            if verb != "unchanged" and not dry_run:
                api.put_profile(profile)
        except (Conflict, Forbidden, Invalid) as error:
            refusals.append(type(error)(f"agentprofile/{profile.name} was refused: {error}"))
        else:
            terminal.say(f"agentprofile/{profile.name} {verb}{' (dry run)' if dry_run else ''}")
    if refusals:
        raise type(refusals[0])("\n  ".join(map(str, refusals)))


def delete(connect: Connect, manifests: Manifests, *, ignore_missing: bool) -> None:
    connect = cache(connect)
    _skip_runners(manifests)
    for one in manifests.profiles:
        resources.delete(
            connect(one.metadata.namespace), kinds.PROFILE, one.metadata.name, ignore_missing=ignore_missing
        )


def _skip_runners(manifests: Manifests) -> None:
    remedy = "the API does not manage Runners, so give it to `kubectl apply` or `orcactl up -f`"
    for runner in manifests.runners:
        terminal.warn(f"Runner {runner.metadata.name!r} is skipped: {remedy}")
    if not manifests.profiles:
        raise Invalid("there is no AgentProfile among the manifests")


def _is_local(api: Client) -> bool:
    """In a cluster, every runner belongs to a Runner resource."""
    return any(not runner.get("runner") for runner in api.request("GET", "/api/topology"))
