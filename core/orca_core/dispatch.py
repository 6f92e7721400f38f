"""What conductors and runners ask of each other about runs."""

from orca_core.profiles import Profile
from orca_core.wire import SubTask, TenantLimits, Wire

RUN_ID_HEADER = "X-Run-Id"
SESSION_ID_HEADER = "X-Session-Id"
# A quiet event stream gets an empty line this often, so that its reader can tell quiet from dead.
HEARTBEAT_SECONDS = 5.0


class Lineage(Wire):
    """Where a delegated run stands in its tree, and what the whole tree may spend."""

    root_id: str
    parent_id: str
    depth: int
    max_tokens: int
    max_turns: int


class Submission(Wire):
    tenant: str
    task: SubTask
    idempotency_key: str | None = None
    scope: str | None = None
    """Confines a new session's memories and files to this name. A public conversation gives its id."""
    lineage: Lineage | None = None
    traceparent: str | None = None


class Dispatch(Submission):
    """The body of POST /runner/run."""

    run_id: str
    profile: Profile | None = None
    """The profile of a new session. An existing one has its snapshot."""
    hydrate: bool = False
    """Take the session from the store, if this runner does not hold it."""
    follow: bool = False
    """Answer with the run's events."""
    limits: TenantLimits | None = None


class NewSession(Wire):
    """The body of POST /runner/sessions."""

    tenant: str
    profile: Profile
    scope: str | None = None
