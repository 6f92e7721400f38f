"""What `get`, `describe` and `delete` know of: each kind's route and columns."""

from collections.abc import Callable
from difflib import get_close_matches
from typing import Any, NamedTuple

from orca_cli.formats import as_json, between
from orca_core.errors import Invalid

Item = dict[str, Any]


class Kind(NamedTuple):
    name: str
    plural: str
    collection: str
    """Its route under /api."""
    key: str
    """The field that names one."""
    columns: dict[str, str | Callable[[Item], object]]
    """The columns after the name, each a field or a function."""
    aliases: tuple[str, ...] = ()
    filters: tuple[str, ...] = ()
    readable: bool = True
    """Whether one can be fetched by name. If not, it is looked for in the list."""
    endless: bool = False
    """It grows with use, so only the newest are listed unless more are asked for."""
    kept: str | None = None
    """What to do in place of `delete`, if that does not apply."""


def _age(field: str) -> Callable[[Item], str]:
    return lambda item: between(item[field])


def _key_state(key: Item) -> str:
    return "revoked" if key.get("revokedAt") else f"until {key['expiresAt'][:16]}Z" if key.get("expiresAt") else "valid"


def _limit(name: str) -> Callable[[Item], object]:
    return lambda tenant: tenant.get("limits", {}).get(name)


PROFILE = Kind(
    "agentprofile",
    "profiles",
    "profiles",
    "name",
    {
        "RUNTIME": "runtime",
        "MODEL": "model",
        "TOOLS": lambda profile: ",".join(profile["tools"]),
        "DESCRIPTION": "description",
    },
    aliases=("profile", "agentprofiles", "agent", "agents"),
)
RUN = Kind(
    "run",
    "runs",
    "runs",
    "id",
    {
        "PROFILE": lambda run: run["subTask"]["profile"],
        "STATUS": "status",
        "TOOK": lambda run: between(run["startedAt"], run.get("finishedAt")),
        "TOKENS": lambda run: sum(run.get("usage", {}).values()),
        "AGE": _age("startedAt"),
        "TITLE": lambda run: run["subTask"]["title"],
    },
    filters=("profile", "status"),
    endless=True,
    kept="`orcactl cancel` stops a run, and retention deletes it",
)
SESSION = Kind(
    "session",
    "sessions",
    "sessions",
    "id",
    {
        "PROFILE": "profile",
        "STATUS": "status",
        "RUNS": "runCount",
        "RUNNER": "runner",
        "USED": _age("lastUsedAt"),
        "PROMPT": "lastPrompt",
    },
    filters=("profile",),
    endless=True,
)
APPROVAL = Kind(
    "approval",
    "approvals",
    "approvals",
    "id",
    {"RUN": "runId", "TOOL": "toolName", "AGE": _age("requestedAt"), "INPUT": lambda one: as_json(one["input"])},
    filters=("status",),
    readable=False,
    kept="`orcactl deny` refuses a tool call",
)
RUNNER = Kind(
    "runner",
    "runners",
    "topology",
    "hash",
    {
        "RUNNER": "runner",
        "STATE": "state",
        "RUNTIMES": lambda runner: ",".join(runner["capabilities"]),
        "SESSIONS": "activeSessions",
        "PROBLEM": lambda runner: runner.get("error") or (runner.get("sandboxes") or {}).get("problem"),
    },
    readable=False,
    kept="`kubectl delete runner` removes a fleet of runners",
)
KEY = Kind(
    "key",
    "keys",
    "api-keys",
    "id",
    {"ROLE": "role", "STATE": _key_state, "AGE": _age("createdAt"), "NAME": "name"},
    readable=False,
)
SECRET = Kind(
    "secret", "secrets", "secrets", "name", {"UPDATED": _age("updatedAt"), "DESCRIPTION": "description"}, readable=False
)
SKILL = Kind("skill", "skills", "skills", "name", {"DESCRIPTION": "description"})
MCP_SERVER = Kind("mcp-server", "mcp-servers", "mcp-servers", "name", {"TRANSPORT": "transport", "URL": "url"})
TENANT = Kind(
    "tenant",
    "tenants",
    "tenants",
    "id",
    {
        "MAX-RUNS": _limit("maxConcurrentRuns"),
        "MAX-SANDBOXES": _limit("maxSandboxes"),
        "MAX-TOKENS-A-DAY": _limit("maxTokensPerDay"),
        "STATE": lambda tenant: "held" if tenant["held"] else "open",
    },
    readable=False,
    kept="`orcactl tenants purge` deletes all that a tenant has stored",
)
AUDIT = Kind("entry", "audit entries", "audit", "at", {"ACTOR": "actor", "ACTION": "action", "TARGET": "target"})

KINDS = (PROFILE, RUN, SESSION, APPROVAL, RUNNER, KEY, SECRET, SKILL, MCP_SERVER, TENANT)
PLURALS = [kind.plural for kind in KINDS]
_NAMES = {name: kind for kind in KINDS for name in (kind.name, kind.plural, *kind.aliases)}


def named(word: str) -> Kind:
    if kind := _NAMES.get(word.lower().removesuffix(".orcafleet.dev")):
        return kind
    near = get_close_matches(word.lower(), _NAMES, 1)
    hint = f"did you mean {near[0]!r}?" if near else f"the kinds are {', '.join(PLURALS)}"
    raise Invalid(f"unknown kind {word!r}: {hint}")


def selection(words: list[str]) -> tuple[Kind, list[str]]:
    """`KIND NAME...` or `KIND/NAME...`."""
    if "/" not in words[0]:
        return named(words[0]), words[1:]
    pairs = [word.partition("/") for word in words]
    if not all(name for _, _, name in pairs) or len({named(kind).name for kind, _, _ in pairs}) > 1:
        raise Invalid("write every argument as KIND/NAME, with one kind")
    return named(pairs[0][0]), [name for _, _, name in pairs]
