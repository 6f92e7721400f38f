"""What the local stack needs of this machine."""

import os
import shutil
import subprocess
from collections.abc import Iterator

from orca_cli.doctor import Finding
from orca_client import context
from orca_core import runtimes
from orca_core.limits import MIB
from orca_core.providers import PROVIDERS

_LOW_DISK_BYTES = 512 * MIB


def can_isolate() -> bool:
    probe = [
        "bwrap",
        "--unshare-all",
        "--die-with-parent",
        "--ro-bind",
        "/",
        "/",
        "--proc",
        "/proc",
        "/bin/sh",
        "-c",
        ":",
    ]
    try:
        return subprocess.run(probe, capture_output=True, timeout=20).returncode == 0
    except OSError, subprocess.TimeoutExpired:
        return False


def providers() -> list[str]:
    return [
        name
        for name, one in PROVIDERS.items()
        if any(os.environ.get(variable, "").strip() for variable in (one.key_variable, one.url_variable))
    ]


def findings() -> Iterator[Finding]:
    if can_isolate():
        yield Finding("ok", "isolation", "bubblewrap works, so agents may run commands")
    elif shutil.which("bwrap"):
        remedy = "allow unprivileged user namespaces (on Ubuntu, load AppArmor's bwrap-userns-restrict profile)"
        yield Finding("warn", "isolation", "bubblewrap cannot make a sandbox, so the bash tool is refused", remedy)
    else:
        remedy = "on Linux, install the package bubblewrap; elsewhere, use a cluster"
        yield Finding("warn", "isolation", "bubblewrap is missing, so the bash tool is refused", remedy)
    if configured := providers():
        yield Finding("ok", "providers", f"this shell configures {', '.join(configured)}")
    else:
        remedy = f"before `orcactl up`, export one of {', '.join(one.key_variable for one in PROVIDERS.values())}"
        yield Finding("warn", "providers", "this shell has no key, so only demo:scripted works", remedy)
    if missing := sorted({"claude", "codex"} - set(runtimes.installed())):
        remedy = f"install orca-fleet with the extras [{','.join(missing)}]"
        yield Finding("warn", "runtimes", f"not installed: {', '.join(missing)}", remedy)
    else:
        yield Finding("ok", "runtimes", ", ".join(runtimes.installed()))
    yield _data()


def _data() -> Finding:
    folder = context.home() / "data"
    existing = next(one for one in (folder, *folder.parents) if os.path.exists(one))
    if not os.access(existing, os.W_OK | os.X_OK):
        return Finding("fail", "data", f"{existing} cannot be written", "set XDG_STATE_HOME to a folder of your own")
    if (free := shutil.disk_usage(existing).free) < _LOW_DISK_BYTES:
        return Finding("warn", "data", f"only {free // MIB} MiB are free at {existing}", "free some, or use --data-dir")
    for file in (context.file(), folder / "keys.json"):
        if file.exists() and file.stat().st_mode & 0o077:
            return Finding("fail", "data", f"{file} holds the admin key, and is open to others", f"chmod 600 {file}")
    return Finding("ok", "data", str(folder))
