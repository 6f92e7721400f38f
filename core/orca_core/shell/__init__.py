"""A sandbox's shell: runs commands and handles workspace files for the worker, over a Unix socket.

This folder is mounted into images that teams bring, so it uses only the standard library of Python 3.8.
"""

from __future__ import annotations

import os

FOLDER = os.path.dirname(__file__)
ROOT = os.path.dirname(os.path.dirname(FOLDER))
# Where the folder goes within any other root.
PLACE = "orca_core/shell"


def command(python: str, root: str | None, socket: str, workspace: str) -> list[str]:
    """Starts the shell from the copy under `root`, or with None from the package that `python` has installed."""
    find = f"import sys; sys.path.append({root!r}); " if root else ""
    program = f"{find}from orca_core.shell.server import main; main()"
    return [python, "-IS" if root else "-I", "-c", program, "--socket", socket, "--workspace", workspace]
