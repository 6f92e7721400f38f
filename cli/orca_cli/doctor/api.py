"""What the API says of itself and of its runners."""

from collections.abc import Iterator
from typing import Any

from orca_cli.doctor import Finding
from orca_client import Client
from orca_core.errors import Forbidden, OrcaError, Unauthorized

_START = (
    "start a local stack with `orcactl up`, or set ORCA_API_URL and ORCA_API_KEY (`helm get notes` shows a cluster's)"
)
_LOG = "read its log: the output of `orcactl up`, or `kubectl logs -l orcafleet.dev/component=runner --all-containers`"


def findings(tenant: str | None) -> Iterator[Finding]:
    try:
        with Client(tenant=tenant, retry_seconds=2) as api:
            me = api.request("GET", "/api/whoami")
            yield Finding("ok", "api", f"{api.url} knows this key as {me['role']} of tenant {me['tenantId']}")
            # This reads the store, which the admin key needs for neither of the other two.
            api.listing("/api/profiles", limit=1)
            runners = api.request("GET", "/api/topology")
    except (Unauthorized, Forbidden) as error:
        remedy = "set ORCA_API_KEY to a valid key (`orcactl keys create`), or unset it to use the local stack's"
        yield Finding("fail", "api", str(error), remedy)
        return
    except OrcaError as error:
        yield Finding("fail", "api", str(error), _START)
        return
    if not any(runner["state"] == "live" for runner in runners):
        remedy = "apply a Runner with replicas above 0 and drain off, or restart `orcactl up`"
        yield Finding("fail", "runners", "none is live, so no run can start", remedy)
    for runner in runners:
        yield from _runner(runner)


def _runner(runner: dict[str, Any]) -> Iterator[Finding]:
    subject, sandboxes = f"runner {runner['hash']}", runner.get("sandboxes") or {}
    if runner["state"] == "unreachable":
        yield Finding("fail", subject, f"unreachable: {runner.get('error') or 'it has not answered yet'}", _LOG)
        return
    if runner["state"] == "draining":
        yield Finding("warn", subject, "it takes no new sessions", "wait for the rollout, or unset the Runner's drain")
    else:
        offer = f"live, with {sandboxes.get('warm', 0)} warm sandboxes, for {', '.join(runner['capabilities'])}"
        yield Finding("ok", subject, offer)
    if problem := sandboxes.get("problem"):
        remedy = "correct the Runner's `sandboxes`; in a cluster, `kubectl get sandboxes -o wide` says more"
        yield Finding("fail", subject, f"sandboxes do not start: {problem}", remedy)
    if queued := sandboxes.get("queued"):
        yield Finding("warn", subject, f"{queued} runs wait for a sandbox", "raise the Runner's sandboxes.max, or warm")
    for sidecar in runner["sidecars"]:
        if sidecar["state"] in ("degraded", "unreachable"):
            yield Finding("warn", subject, f"its shared {sidecar['runtime']} worker is {sidecar['state']}", _LOG)
