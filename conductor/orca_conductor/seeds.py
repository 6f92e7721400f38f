"""The profiles that a conductor starts with. The defaults are stored once, so a deleted one stays deleted."""

from pathlib import Path

from sqlalchemy import Connection

from orca_core.codec import loads
from orca_core.profiles import Profile
from orca_core.store import profiles, tenants
from orca_core.store.audit import Actor
from orca_core.wire import DEFAULT_TENANT

_ASSISTANT = "You are a helpful assistant. Use your tools when they help."
_SEEDS = [
    {"name": "demo", "model": "demo:scripted", "description": "Calls real tools with a scripted model. Needs no key."},
    {"name": "general", "runtime": "general", "systemPrompt": _ASSISTANT, "description": "A general assistant."},
    {
        "name": "claude",
        "runtime": "claude",
        "systemPrompt": _ASSISTANT,
        "description": "An assistant on the Claude Agent SDK.",
    },
    {"name": "codex", "runtime": "codex", "systemPrompt": _ASSISTANT, "description": "An assistant on the Codex SDK."},
]


def plant(connection: Connection, profiles_file: Path | None) -> None:
    if tenants.ensure(connection, DEFAULT_TENANT):
        for seed in _SEEDS:
            profile = Profile.model_validate(seed | {"tools": ["@default", "@sandbox"]})
            profiles.create(connection, Actor(tenant=DEFAULT_TENANT, name="seed"), profile, "seed")
    for one in loads(profiles_file.read_bytes()) if profiles_file else ():
        profile = Profile.model_validate(one["spec"] | {"name": one["name"]})
        profiles.put(connection, Actor(tenant=one["tenant"], name="admin"), profile)
