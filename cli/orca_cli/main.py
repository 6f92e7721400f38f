"""The way in, and the exit codes."""

import io
import sys

from orca_cli import servers, terminal
from orca_core.errors import OrcaError
lazy from orca_cli.commands import app

_STATUS_CODES = {400: 2, 413: 2, 404: 3, 401: 4, 403: 4, 409: 5, 429: 6, 503: 6}
_OUTCOME_CODES = {"cancelled": 7, "interrupted": 8}


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        match sys.argv[1:]:
            # Every sandbox starts this way, and should not hold a command-line parser in memory.
            case ["serve", component, *rest] if component in servers.COMPONENTS and rest in ([], ["--supervised"]):
                servers.serve(component, supervised=bool(rest))
            case _:
                _command()
    except KeyboardInterrupt:
        sys.exit(130)
    except OrcaError as error:
        terminal.note(f"error: {error}", "red")
        sys.exit(_OUTCOME_CODES.get(getattr(error, "outcome", ""), _STATUS_CODES.get(error.status, 1)))


def _command() -> None:
    # httpx imports its own command line, and with it click, pygments and rich, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    app(prog_name="orcactl")
