"""Commands that start servers, and those that look after an installation."""

import os
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from orca_cli import servers, terminal
from orca_cli.commands.options import Files, Output, Recursive, Tenant, connect
from orca_core.errors import OrcaError
lazy from orca_cli import manifests, stack
lazy from orca_cli.demo import show as show_demo
lazy from orca_cli.doctor import api, machine, report
lazy from orca_cli.doctor.cluster import findings
lazy from orca_cli.rebuild import rebuild as rebuild_history
lazy from orca_client import Client, context

app = typer.Typer()


@app.command()
def demo(
    prompt: Annotated[str | None, typer.Argument(help="What to ask. Omitted, a tour of the tools.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar="PROVIDER:MODEL", help="A real model, whose key is in the environment.")
    ] = None,
) -> None:
    """Start a throwaway stack, stream one run, and stop."""
    show_demo(model, prompt)


@app.command()
def up(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The API's port. 0 takes a free one.")] = 8080,
    data_dir: Annotated[Path | None, typer.Option(help="Where the database and the keys are kept.")] = None,
    files: Files = None,
    recursive: Recursive = False,
    allow_host: Annotated[list[str] | None, typer.Option(help="A private host that agents may reach.")] = None,
    tenant: Tenant = None,
) -> None:
    """Run the whole stack on this machine, in the foreground."""
    loaded, folder = manifests.load(files or [], recursive=recursive, tenant=tenant), context.home() / "data"
    with (
        suppress(KeyboardInterrupt),
        stack.running(port, data_dir or folder, loaded, allow_host or [], save_context=True) as local,
    ):
        first = next((one.metadata.name for one in loaded.profiles if one.tenant == "default"), "demo")
        try:
            link = f"{_sign_in_link(local.api)} (signs in once)"
        except OrcaError as error:
            link = f"{local.api.url} (no sign-in link, since {error})"
        terminal.say(
            f"Orca Fleet is at {local.api.url}. Ctrl-C stops it.\n"
            f"  Dashboard: {link}\n"
            f"  Data:      {data_dir or folder}\n"
            f"  Try:       {terminal.program()} run {first} 'What time is it?'"
        )
        local.supervise()


@app.command()
def dashboard(tenant: Tenant = None) -> None:
    """Print a link that signs in to the dashboard, once."""
    terminal.say(_sign_in_link(connect(tenant)))


def _sign_in_link(api: Client) -> str:
    return f"{api.url}{api.request('POST', '/api/sign-in-links')['path']}"


@app.command()
def doctor(
    cluster: Annotated[bool, typer.Option("--cluster", help="Check the cluster, in place of this machine.")] = False,
    context: Annotated[str | None, typer.Option(help="The kubeconfig's context. It implies --cluster.")] = None,
    tenant: Tenant = None,
    output: Output = "text",
) -> None:
    """Check an installation, and say how to put right what is wrong."""
    if cluster or context:
        # The saved context is the local stack's, which says nothing of the cluster.
        report(chain(findings(context), api.findings(tenant) if os.environ.get("ORCA_API_URL") else ()), output)
    else:
        report(chain(machine.findings(), api.findings(tenant)), output)


@app.command()
def serve(
    component: servers.Component,
    supervised: Annotated[bool, typer.Option(hidden=True, help="Stop when standard input closes.")] = False,
) -> None:
    """Run one component, configured by its environment."""
    servers.serve(component, supervised=supervised)


@app.command()
def rebuild(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG", help="Files that ORCA_RUN_LOG made.")],
    database_url: Annotated[str, typer.Option(metavar="URL", envvar="ORCA_DATABASE_URL", help="The store to fill.")],
) -> None:
    """Restore the history of runs from runners' run logs."""
    rebuild_history(logs, database_url)
