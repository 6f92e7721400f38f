"""Profiles for each runtime, and what their CLIs leave on the machine."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from tests.runtimes.model import MODELS


def profile(api, runtime, mode="static", **spec):
    return api.profile(**{"runtime": runtime, "model": MODELS[runtime], "workerMode": mode} | spec)


def homes(folder):
    return [Path(path) for path, _, _ in os.walk(folder) if os.path.basename(path).startswith("orca-run-")]


def processes_in(folder):
    """Those that work in a CLI's home under `folder`, whoever their parent is by now."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd().startswith(f"{folder}/") and "/orca-run-" in process.cwd():
                found.append(process)
    return found


def cli_in(folder):
    """The only CLI under `folder`, without the short-lived commands that it starts."""
    [home] = homes(folder)
    return psutil.Process(int((home / "pid").read_text()))
