"""Which API to talk to, and with which key."""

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


def file() -> Path:
    """Where `orcactl up` saves the local stack's context."""
    return home() / "context.json"


def resolve(url: str | None = None, key: str | None = None) -> Context:
    """Each of the two is what was given, else its variable, else the local stack's."""
    url = (url or os.environ.get("ORCA_API_URL", "")).strip().rstrip("/")
    key = (key or os.environ.get("ORCA_API_KEY", "")).strip()
    # The saved key belongs to the saved URL, and is never sent to another.
    if not (url and key) and (saved := _saved()) and url in ("", saved.url):
        url, key = saved.url, key or saved.key
    if not url:
        raise Invalid("no API to talk to: start one with `orcactl up`, or set ORCA_API_URL and ORCA_API_KEY")
    if not url.startswith(("http://", "https://")):
        raise Invalid(f"the API's URL {url!r} must start with http:// or https://: check ORCA_API_URL")
    if not key:
        raise Invalid(f"no key for {url}: set ORCA_API_KEY")
    if not (key.isascii() and key.isprintable()):
        raise Invalid("the API key has characters that no key has: check ORCA_API_KEY")
    return Context(url, key)


def _saved() -> Context | None:
    try:
        return Context(**json.loads(file().read_bytes()))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError) as error:
        raise Invalid(f"{file()} cannot be read ({error}): `orcactl up` writes it again") from None
