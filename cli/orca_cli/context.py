"""Which API the client commands talk to."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from orca_core.errors import Invalid


class Context(NamedTuple):
    url: str
    key: str


def home() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "orca-fleet"


def write_private(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    partial = path.with_suffix(".partial")
    partial.touch(mode=0o600)
    partial.write_text(text)
    partial.replace(path)


def save(context: Context) -> None:
    write_private(home() / "context.json", json.dumps(context._asdict()))


def current() -> Context:
    url, key, file = os.environ.get("ORCA_API_URL"), os.environ.get("ORCA_API_KEY"), home() / "context.json"
    saved = Context(**json.loads(file.read_text())) if file.exists() else None
    # The saved key belongs to the saved URL, and is never sent to another.
    if saved and (url or saved.url).rstrip("/") == saved.url:
        return Context(saved.url, key or saved.key)
    if not (url and key):
        raise Invalid("no API to talk to: start one with `orcactl up`, or set ORCA_API_URL and ORCA_API_KEY")
    return Context(url, key)
