"""Identifiers. Session and run ids carry their runner's hash, so that any conductor can route by them."""

import hashlib
import secrets


def runner_hash(base_url: str) -> str:
    return hashlib.sha256(base_url.encode()).hexdigest()[:8]


def session_id(runner: str) -> str:
    return f"sess-{runner}-{secrets.token_hex(4)}"


def run_id(runner: str) -> str:
    return f"run-{runner}-{secrets.token_hex(8)}"


def runner_of(identifier: str) -> str:
    """The runner hash inside a session id or a run id."""
    return identifier.partition("-")[2][:8]


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def new_token() -> str:
    return secrets.token_urlsafe(32)


def new_api_key(environment: str = "live") -> str:
    return f"ao_{environment}_" + "".join(secrets.choice("abcdefghijklmnopqrstuvwxyz234567") for _ in range(22))
