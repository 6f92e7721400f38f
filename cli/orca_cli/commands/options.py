"""What several commands take alike, and how those options become a client or a prompt."""

import atexit
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

from orca_core.errors import Invalid, OrcaError
from orca_core.limits import REQUEST_BYTES, mebibytes
lazy from orca_cli import kinds
lazy from orca_client import Client

Tenant = Annotated[
    str | None, typer.Option("--namespace", "-n", envvar="ORCA_TENANT", help="The tenant, for the admin key.")
]
Output = Annotated[Literal["text", "json", "yaml"], typer.Option("--output", "-o", help="The format.")]
ListOutput = Annotated[Literal["text", "json", "yaml", "name"], typer.Option("--output", "-o", help="The format.")]
Files = Annotated[
    list[Path] | None, typer.Option("--filename", "-f", help="A manifest, a folder of them, or - for stdin.")
]
Recursive = Annotated[bool, typer.Option("--recursive", "-R", help="Also read the folders inside a folder.")]


def connect(tenant: str | None, retry_seconds: float = 10) -> Client:
    try:
        api = Client(tenant=tenant, retry_seconds=retry_seconds)
    except (ImportError, OSError, ValueError) as error:
        raise Invalid(f"the proxy variables or SSL_CERT_FILE cannot be used: {error}") from None
    atexit.register(api.close)
    return api


def piped(what: str) -> str:
    """All of standard input."""
    data = sys.stdin.buffer.read(REQUEST_BYTES + 1)
    if len(data) > REQUEST_BYTES:
        raise Invalid(f"the {what} on standard input is over the limit of {mebibytes(REQUEST_BYTES)}")
    try:
        return data.decode("utf-8-sig")
    except UnicodeError:
        raise Invalid(f"the {what} on standard input is not UTF-8 text") from None


def names_of(kind: str, context: typer.Context, start: str) -> list[str]:
    """For the shell's completion, which should offer nothing rather than wait or complain."""
    try:
        wanted = kinds.named(kind)
        tenant = context.params.get("tenant") or context.find_root().params.get("tenant")
        api = connect(tenant or os.environ.get("ORCA_TENANT"), retry_seconds=0)
        items = api.listing(f"/api/{wanted.collection}", limit=200).items
    except OrcaError:
        return []
    return [item[wanted.key] for item in items if item[wanted.key].startswith(start)]


def completing(kind: str) -> Callable[[typer.Context, str], list[str]]:
    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        return names_of(kind, ctx, incomplete)

    return complete


ProfileName = Annotated[str, typer.Argument(metavar="PROFILE", autocompletion=completing("profiles"))]
