"""The commands and their options. Their imports are lazy, so that all of them start quickly."""

import os
from typing import Annotated
lazy from importlib import metadata

import typer

from orca_cli.commands import access, local, objects, runs, skills
from orca_cli.commands.options import Tenant

app = typer.Typer(
    help="Run AI agents on Kubernetes, or on this machine.",
    epilog="Client commands talk to ORCA_API_URL with ORCA_API_KEY, or else to the stack that `orcactl up` started.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for topic in (local, runs, objects, access, skills):
    app.add_typer(topic.app)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"orcactl {metadata.version('orca-fleet')}")
        raise typer.Exit


@app.callback()
def before_any(
    tenant: Tenant = None,
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    # As with kubectl, -n may come before the command, whose own option then finds it here.
    if tenant:
        os.environ["ORCA_TENANT"] = tenant
