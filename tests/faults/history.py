"""What clients saw while faults struck, and what the fleet said afterwards."""

import json
from dataclasses import asdict, dataclass, field


@dataclass
class Record:
    """One run that got 202."""

    id: str
    session: str
    note: str
    """The unique first line of its prompt. Its bash call appends it to a file, and prints the file."""
    kind: str
    seen: list = field(default_factory=list)
    """Each SSE frame as `[id, data]`, over all the client's connections."""
    asked_to_cancel: bool = False
    status_at_end: str | None = None
    """Read as soon as the terminal event was seen."""
    busy_after_end: bool = False
    """Its session, which no other client uses, then answered 409."""
    summary: dict = field(default_factory=dict)
    replays: list = field(default_factory=list)
    """Its events from each conductor, once all was over."""


@dataclass
class History:
    runs: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    refusals: dict = field(default_factory=dict)
    """How often each status was answered, as `429` or `429 without Retry-After`."""
    stored_runs: int = 0
    leftovers: list = field(default_factory=list)
    """Runs, sandboxes and queued work that the runners still had when all should have gone."""
    tracebacks: list = field(default_factory=list)
    """The logs that have one."""

    def save(self, path):
        path.write_text(json.dumps(asdict(self)))
