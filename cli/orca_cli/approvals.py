"""Deciding on tool calls that wait for a person."""

from typing import Any

from orca_cli import formats, terminal
from orca_client import Client
from orca_core.errors import Invalid, NotFound


def pending(api: Client, approval_or_run: str) -> list[dict[str, Any]]:
    return [one for one in api.listing("/api/approvals").items if approval_or_run in (one["id"], one["runId"])]


def decide(api: Client, approval_or_run: str, *, approve: bool, reason: str | None) -> None:
    found = pending(api, approval_or_run)
    if not found:
        raise NotFound(f"no approval is pending for {approval_or_run!r}: list them with `orcactl get approvals`")
    if len(found) > 1:
        choices = ", ".join(f"{one['id']} ({one['toolName']})" for one in found)
        raise Invalid(f"{len(found)} calls of that run are waiting, so name one: {choices}")
    one = found[0]
    api.decide(one["runId"], one["id"], approve=approve, reason=reason)
    call = terminal.one_line(f"{one['toolName']} {formats.as_json(one['input'])}", 200)
    terminal.say(f"approval/{one['id']} {'approved' if approve else 'denied'}: {call}")
