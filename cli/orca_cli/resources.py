"""Listing, describing and deleting what the API holds."""

from typing import Any

from orca_cli import formats, kinds, terminal
from orca_cli.kinds import Item, Kind
from orca_cli.transcript import Transcript
from orca_client import Client, Listing
from orca_client.client import route
from orca_core.errors import Invalid, NotFound
lazy from orca_core.resources import API_VERSION

_NEWEST = 50


def fetch(api: Client, kind: Kind, name: str) -> Item:
    if kind.readable:
        item: Item = api.request("GET", route(kind.collection, name))
        return item
    for item in api.listing(route(kind.collection)).items:
        if item[kind.key] == name:
            return item
    raise NotFound(f"no {kind.name} {name!r}: list them with `orcactl get {kind.plural}`")


def get(
    api: Client,
    kind: Kind,
    names: list[str],
    output: str,
    tenant: str | None = None,
    limit: int | None = None,
    **filters: str | None,
) -> None:
    for name in (name for name, value in filters.items() if value):
        if names or name not in kind.filters:
            raise Invalid(f"--{name} does not apply to {'named ' if names else ''}{kind.plural}")
    if names:
        found = Listing([fetch(api, kind, name) for name in names], len(names))
    else:
        found = api.listing(route(kind.collection), filters, limit=_NEWEST if limit is None and kind.endless else limit)
    if output in ("json", "yaml"):
        items = [_manifest(item, tenant) if kind is kinds.PROFILE else item for item in found.items]
        formats.show(items[0] if len(names) == 1 else {"apiVersion": "v1", "kind": "List", "items": items}, output)
    elif output == "name":
        for item in found.items:
            terminal.say(f"{kind.name}/{terminal.one_line(item[kind.key])}")
    elif found.items:
        terminal.say(tabulate(kind, found.items))
    else:
        terminal.note(f"No {kind.plural} found.")
    if len(found.items) < found.total:
        terminal.note(f"Showing {len(found.items)} of {found.total}. --limit 0 shows all.")


def tabulate(kind: Kind, items: list[Item]) -> str:
    columns = [kind.key, *kind.columns.values()]
    rows = [[column(item) if callable(column) else item.get(column) for column in columns] for item in items]
    return terminal.table([kind.key.upper(), *kind.columns], rows)


def _manifest(profile: Item, tenant: str | None) -> Item:
    """What both `orcactl apply` and `kubectl apply` take back."""
    spec = dict(profile)
    metadata = {"name": spec.pop("name")} | ({"namespace": tenant} if tenant else {})
    return {"apiVersion": API_VERSION, "kind": "AgentProfile", "metadata": metadata, "spec": spec}


def describe(api: Client, kind: Kind, name: str) -> None:
    item = fetch(api, kind, name)
    events: list[Any] = item.pop("events", [])
    terminal.say(formats.as_yaml({kind.key: name} | item))
    if kind is kinds.RUN:
        terminal.say("\nTranscript:", "bold")
        with Transcript(whole=True) as transcript:
            for event in events:
                transcript.show(event)
    elif kind in (kinds.PROFILE, kinds.SESSION):
        runs = api.listing(route(kind.collection, name, "runs"), limit=10)
        terminal.say(f"\nRuns: {runs.total}", "bold")
        if runs.items:
            terminal.say(tabulate(kinds.RUN, runs.items))


def delete(api: Client, kind: Kind, name: str, *, ignore_missing: bool = False) -> None:
    if kind.kept:
        raise Invalid(f"{kind.plural} cannot be deleted here: {kind.kept}")
    try:
        api.request("DELETE", route(kind.collection, name))
    except NotFound:
        if not ignore_missing:
            raise
    else:
        terminal.say(f"{kind.name}/{name} {'revoked' if kind is kinds.KEY else 'deleted'}")
