"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from orca_core.errors import OrcaError

app = typer.Typer(
    help="Run AI agents on Kubernetes, or on this machine.", no_args_is_help=True, pretty_exceptions_enable=False
)
Files = Annotated[list[Path] | None, typer.Option("--filename", "-f", help="A manifest, or a folder of them.")]


class Component(StrEnum):
    conductor = "conductor"
    runner = "runner"
    worker = "worker"
    operator = "operator"


@app.command()
def up(
    port: Annotated[int, typer.Option(help="The API's port.")] = 8080,
    data_dir: Annotated[Path | None, typer.Option(help="Where the database and the keys are kept.")] = None,
    files: Files = None,
    allow_host: Annotated[list[str] | None, typer.Option(help="A private host that agents may reach.")] = None,
) -> None:
    """Run the whole stack on this machine, in the foreground."""
    from orca_cli import context, manifests, stack

    with stack.running(
        port, data_dir or context.home() / "data", manifests.load(files or []), allow_host or []
    ) as local:
        context.save(local.context)
        print(f"Orca Fleet is at {local.context.url}. Ctrl-C stops it.", flush=True)
        local.supervise()


@app.command()
def demo() -> None:
    """Start a throwaway stack, stream one run of the offline model, and stop."""
    from orca_cli import demo

    demo.show()


@app.command()
def run(
    profile: str,
    prompt: str,
    session: Annotated[str | None, typer.Option(help="The session to continue.")] = None,
) -> None:
    """Submit a run and stream its answer."""
    from orca_cli import context, requests

    requests.run(context.current(), profile, prompt, session)


@app.command()
def apply(files: Files = None) -> None:
    """Create or replace the profiles in AgentProfile manifests."""
    from orca_cli import context, manifests, requests

    requests.apply(context.current(), manifests.load(files or []))


@app.command()
def serve(
    component: Component,
    supervised: Annotated[bool, typer.Option(hidden=True, help="Stop when standard input closes.")] = False,
) -> None:
    """Run one component, configured by its environment."""
    from orca_cli import servers

    servers.serve(component.value, supervised=supervised)


def main() -> None:
    try:
        app(prog_name="orcactl")
    except OrcaError as error:
        sys.exit(f"error: {error}")
