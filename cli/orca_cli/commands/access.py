"""Commands for API keys, secrets and tenants."""

import re
import sys
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal
lazy from getpass import getpass

import typer

from orca_cli import formats, kinds, terminal
from orca_cli.commands.options import ListOutput, Output, Tenant, completing, connect, piped
from orca_core.errors import Invalid
lazy from orca_cli import resources
lazy from orca_client.client import route

app = typer.Typer()
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


def group(parent: typer.Typer, kind: kinds.Kind, summary: str) -> typer.Typer:
    """A command named for the kind, with `list` below it."""
    commands = typer.Typer(help=summary, no_args_is_help=True)
    parent.add_typer(commands, name=kind.plural)

    @commands.command("list", help=f"List the {kind.plural}.")
    def listing(tenant: Tenant = None, output: ListOutput = "text") -> None:
        resources.get(connect(tenant), kind, [], output)

    return commands


def removal(commands: typer.Typer, kind: kinds.Kind, verb: str, summary: str) -> None:
    argument = typer.Argument(metavar=kind.key.upper(), autocompletion=completing(kind.plural))

    @commands.command(verb, help=summary)
    def remove(names: Annotated[list[str], argument], tenant: Tenant = None) -> None:
        api = connect(tenant)
        for name in names:
            resources.delete(api, kind, name.removeprefix(f"{kind.name}/"))


keys = group(app, kinds.KEY, "Create, list and revoke API keys.")
removal(keys, kinds.KEY, "revoke", "Refuse these keys from now on.")
secrets = group(app, kinds.SECRET, "Store the values that profiles name as secret://NAME.")
removal(secrets, kinds.SECRET, "delete", "Delete secrets.")
tenants = group(app, kinds.TENANT, "List, limit and purge tenants, with the admin key.")
TenantName = Annotated[str, typer.Argument(metavar="TENANT", autocompletion=completing("tenants"))]


@keys.command("create")
def create_key(
    name: Annotated[str, typer.Argument(help="What the key is for.")] = "",
    role: Annotated[Literal["viewer", "member", "admin", "owner"], typer.Option(help="At most your own.")] = "member",
    expires_in: Annotated[str | None, typer.Option(help="Such as 90m, 12h or 30d. Omitted, never.")] = None,
    tenant: Tenant = None,
    output: Output = "text",
) -> None:
    """Create a key, and print it this once."""
    wanted = {"name": name, "role": role}
    if expires_in is not None:
        if not (span := re.fullmatch(r"([0-9]{1,6})([mhd])", expires_in)):
            raise Invalid(f"--expires-in takes minutes, hours or days, such as 30d, and not {expires_in!r}")
        wanted["expiresAt"] = (datetime.now(UTC) + timedelta(**{_UNITS[span[2]]: int(span[1])})).isoformat()
    key = connect(tenant).request("POST", "/api/api-keys", json=wanted)
    if output == "text":
        terminal.note(f"key/{key['id']} created, as {role} of tenant {key['tenantId']}. It is not shown again.")
        terminal.say(key["token"])
    else:
        formats.show(key, output)


@secrets.command("set")
def set_secret(
    name: str, description: Annotated[str | None, typer.Option(help="What it is for.")] = None, tenant: Tenant = None
) -> None:
    """Store a value from stdin, or ask for it. As an argument it would stay in the shell's history."""
    api = connect(tenant)
    value = (getpass(f"Value of {name}: ") if sys.stdin.isatty() else piped("value")).rstrip("\r\n")
    if not value:
        raise Invalid("the value is empty: pipe it in, as in `orcactl secrets set NAME <FILE`")
    if description is None:
        description = next(
            (one.get("description") for one in api.listing("/api/secrets").items if one["name"] == name), None
        )
    created = api.put("secrets", name, {"plaintext": value, "description": description})
    terminal.say(f"secret/{name} {'created' if created else 'configured'}")


@secrets.command("rotate")
def rotate_secrets() -> None:
    """Encrypt every tenant's secrets under the first of ORCA_ENCRYPTION_KEYS."""
    if unreadable := connect(None).request("POST", "/api/secret-rotations")["unreadable"]:
        raise Invalid(f"no key opens {', '.join(unreadable)}: put the old key back in the list, or set them anew")
    terminal.say("Every secret is under the first key, and the others may be dropped.")


def _amount(counted: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="N|none", help=counted)
    return option


@tenants.command("limit")
def limit_tenant(
    name: TenantName,
    runs: Annotated[str | None, _amount("Runs at once.")] = None,
    sandboxes: Annotated[str | None, _amount("Sandboxes at once.")] = None,
    tokens_per_day: Annotated[str | None, _amount("Tokens in a UTC day.")] = None,
) -> None:
    """Change a tenant's limits. Those that are not named stay."""
    given = {"maxConcurrentRuns": runs, "maxSandboxes": sandboxes, "maxTokensPerDay": tokens_per_day}
    asked = {field: amount for field, amount in given.items() if amount is not None}
    if not asked or not all(re.fullmatch(r"none|[0-9]{1,18}", amount) for amount in asked.values()):
        raise Invalid("give --runs, --sandboxes or --tokens-per-day, each with a whole number or `none`")
    api = connect(None)
    limits = {one["id"]: one.get("limits") for one in api.listing("/api/tenants").items}.get(name) or {}
    limits |= {field: None if amount == "none" else int(amount) for field, amount in asked.items()}
    api.request("PUT", route("tenants", name, "limits"), json=limits)
    terminal.say(f"tenant/{name} configured")


@tenants.command("adopt")
def adopt_tenant(name: TenantName) -> None:
    """Give a namespace that was made again the earlier one's data."""
    connect(None).request("POST", route("tenants", name, "adopt"))
    terminal.say(f"tenant/{name} adopted")


@tenants.command("purge")
def purge_tenant(name: TenantName, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False) -> None:
    """End a tenant's sessions, and delete all that it has stored."""
    if not yes and not (sys.stdin.isatty() and typer.confirm(f"Delete all of {name}'s data, for good?", err=True)):
        raise Invalid(f"tenant {name} was not purged: confirm with --yes")
    connect(None).request("DELETE", route("tenants", name))
    terminal.say(f"tenant/{name} purged")
