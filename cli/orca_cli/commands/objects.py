"""Commands with kubectl's verbs, and reports."""

from typing import Annotated, Literal

import typer

from orca_cli import kinds, terminal
from orca_cli.commands.options import Files, ListOutput, Output, Recursive, Tenant, completing, connect, names_of
from orca_core.errors import Invalid
lazy from orca_cli import applying, manifests, reports, resources

app = typer.Typer()


def _complete_kind(incomplete: str) -> list[str]:
    return [plural for plural in kinds.PLURALS if plural.startswith(incomplete)]


def _complete_name(ctx: typer.Context, incomplete: str) -> list[str]:
    return names_of(ctx.params.get("kind") or "", ctx, incomplete)


_KIND = typer.Argument(
    metavar="KIND", help=f"One of {', '.join(kinds.PLURALS)}; or KIND/NAME.", autocompletion=_complete_kind
)
Names = Annotated[list[str] | None, typer.Argument(metavar="NAME", autocompletion=_complete_name)]
Limit = Annotated[int | None, typer.Option(min=0, help="How many to list. 0 is all.")]


@app.command()
def apply(
    files: Files = None,
    recursive: Recursive = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check, and say what would change.")] = False,
    tenant: Tenant = None,
) -> None:
    """Create or replace profiles from AgentProfile manifests."""
    if not files:
        raise Invalid("name the manifests with -f FILE, -f FOLDER or -f -")
    applying.apply(connect, manifests.load(files, recursive=recursive, tenant=tenant), dry_run=dry_run)


@app.command()
def get(
    kind: Annotated[str, _KIND],
    names: Names = None,
    profile: Annotated[
        str | None, typer.Option(help="Only this profile's runs or sessions.", autocompletion=completing("profiles"))
    ] = None,
    status: Annotated[str | None, typer.Option(help="Only runs or approvals with this status.")] = None,
    limit: Limit = None,
    tenant: Tenant = None,
    output: ListOutput = "text",
) -> None:
    """List profiles, runs, sessions, runners and more."""
    chosen = kinds.selection([kind, *(names or ())])
    resources.get(connect(tenant), *chosen, output, tenant, limit, profile=profile, status=status)


@app.command()
def describe(kind: Annotated[str, _KIND], names: Names = None, tenant: Tenant = None) -> None:
    """Show one thing in full, with its runs or its transcript."""
    wanted, names = _named([kind, *(names or ())])
    api = connect(tenant)
    for index, name in enumerate(names):
        if index:
            terminal.say("")
        resources.describe(api, wanted, name)


@app.command()
def delete(
    kind: Annotated[str | None, _KIND] = None,
    names: Names = None,
    files: Files = None,
    recursive: Recursive = False,
    ignore_missing: Annotated[bool, typer.Option("--ignore-not-found", help="Pass over what is not there.")] = False,
    tenant: Tenant = None,
) -> None:
    """Delete things by name, or the profiles of manifests."""
    if bool(kind) == bool(files):
        raise Invalid("give either KIND NAME... or -f FILE")
    if kind:
        wanted, names = _named([kind, *(names or ())])
        api = connect(tenant)
        for name in names:
            resources.delete(api, wanted, name, ignore_missing=ignore_missing)
    else:
        loaded = manifests.load(files or [], recursive=recursive, tenant=tenant)
        applying.delete(connect, loaded, ignore_missing=ignore_missing)


def _named(words: list[str]) -> tuple[kinds.Kind, list[str]]:
    kind, names = kinds.selection(words)
    if not names:
        raise Invalid(f"name the {kind.name}: `orcactl get {kind.plural}` lists them")
    return kind, names


@app.command()
def top(
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Show it anew every 2 s.")] = False,
    tenant: Tenant = None,
    output: Output = "text",
) -> None:
    """Show each runner's load, and the live runs."""
    reports.top(connect(tenant), output, watch=watch)


@app.command()
def usage(
    days: Annotated[int, typer.Option(help="How many UTC days, today included.")] = 30,
    by: Annotated[Literal["day", "hour"], typer.Option(help="The length of a period.")] = "day",
    tenant: Tenant = None,
    output: Output = "text",
) -> None:
    """Show runs, tokens and cost, by profile and model."""
    reports.usage(connect(tenant), days, by, output)


@app.command()
def audit(limit: Limit = 50, tenant: Tenant = None, output: Output = "text") -> None:
    """Show who changed what, newest first."""
    resources.get(connect(tenant), kinds.AUDIT, [], output, limit=limit)
