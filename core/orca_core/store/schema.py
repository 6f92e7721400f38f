"""The tables of tenants, profiles, sessions and runs. Times are seconds since 1970.

A table that holds a tenant's data has a `tenant` column, by which a purge finds it.
"""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from orca_core.store.sql import Document, Text

metadata = sa.MetaData()


def key(name: str, kind: Any = Text) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def required(name: str, kind: Any = Text) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def optional(name: str, kind: Any = Text) -> sa.Column[Any]:
    return sa.Column(name, kind)


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> sa.Index:
    return sa.Index(name, *columns, unique=unique, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


TOKEN_COLUMNS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_create_tokens")
# A query must say this in these very words to be given the index of failed runs, which costs other runs nothing.
FAILED = "status IN ('error', 'cancelled', 'interrupted')"

tenants = sa.Table(
    "tenants",
    metadata,
    key("tenant"),
    required("created_at", sa.Double),
    optional("limits", Document),
    optional("namespace_uid"),
    # A later namespace of the same name. Until an admin lets it in, the tenant is held.
    optional("claimant_uid"),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    key("id"),
    required("tenant"),
    required("hash"),
    required("name"),
    required("role"),
    required("created_by"),
    required("created_at", sa.Double),
    optional("expires_at", sa.Double),
    optional("revoked_at", sa.Double),
    sa.Index("api_keys_by_hash", "hash", unique=True),
    sa.Index("api_keys_by_tenant", "tenant"),
)

profiles = sa.Table(
    "profiles",
    metadata,
    key("tenant"),
    key("name"),
    required("spec", Document),
    required("source"),
)

secrets = sa.Table(
    "secrets",
    metadata,
    key("tenant"),
    key("name"),
    required("ciphertext", sa.LargeBinary),
    optional("description"),
    required("source"),
    required("created_at", sa.Double),
    required("updated_at", sa.Double),
)

fleet = sa.Table(
    "fleet",
    metadata,
    key("id", sa.Integer),
    required("version", sa.BigInteger),
    required("members", Document),
)

leases = sa.Table(
    "leases",
    metadata,
    key("id"),
    required("runner"),
    required("expires_at", sa.Double),
    # The number of the last group commit, so that one whose outcome was unknown is never applied twice.
    required("commits", sa.BigInteger),
    sa.Index("leases_by_runner", "runner", unique=True),
)

sessions = sa.Table(
    "sessions",
    metadata,
    key("id"),
    required("tenant"),
    required("profile"),
    required("snapshot", Document),
    required("created_at", sa.Double),
    required("epoch", sa.BigInteger),
    optional("owner"),
    required("status"),
    optional("run_id"),
    required("sandboxed", sa.Boolean),
    required("last_used_at", sa.Double),
    optional("last_prompt"),
    required("metadata", sa.JSON().with_variant(JSONB(), "postgresql")),
    sa.Index("sessions_by_use", "tenant", "last_used_at", "id"),
    sa.Index("sessions_by_profile", "tenant", "profile", "last_used_at", "id"),
    partial_index("sessions_by_owner", "owner", where="owner IS NOT NULL"),
)

state_chunks = sa.Table(
    "state_chunks",
    metadata,
    key("session_id"),
    key("part"),
    key("position", sa.BigInteger),
    required("tenant"),
    required("data", sa.LargeBinary),
)

runs = sa.Table(
    "runs",
    metadata,
    key("id"),
    required("tenant"),
    required("session_id"),
    required("profile"),
    required("model"),
    required("status"),
    required("started_at", sa.Double),
    optional("finished_at", sa.Double),
    optional("idempotency_key"),
    optional("parent_id"),
    optional("root_id"),
    required("turns", sa.Integer),
    *(required(name, sa.BigInteger) for name in TOKEN_COLUMNS),
    required("task", Document),
    sa.Index("runs_by_start", "tenant", "started_at", "id"),
    sa.Index("runs_by_profile", "tenant", "profile", "started_at", "id"),
    sa.Index("runs_by_status", "tenant", "status", "started_at", "id"),
    sa.Index("runs_by_session", "session_id"),
    partial_index("runs_failed", "tenant", "profile", "status", "started_at", "id", where=FAILED),
    partial_index("runs_by_root", "root_id", where="root_id IS NOT NULL"),
    partial_index("runs_delegated", "parent_id", where="parent_id IS NOT NULL AND finished_at IS NULL"),
    partial_index("runs_by_key", "tenant", "idempotency_key", where="idempotency_key IS NOT NULL", unique=True),
)

# One row for the events that a run committed together, joined by newlines.
run_events = sa.Table(
    "run_events",
    metadata,
    key("run_id"),
    key("last_seq", sa.Integer),
    required("tenant"),
    required("lines", sa.LargeBinary),
)

# Ended runs, summed by the hour that they started in. Each runner has rows of its own, so none waits for another.
usage = sa.Table(
    "usage",
    metadata,
    key("tenant"),
    key("hour", sa.Integer),
    key("profile"),
    key("model"),
    key("status"),
    key("runner"),
    required("runs", sa.BigInteger),
    # Those that retention has not deleted: their sum is a list's total, with no scan of the runs.
    required("kept", sa.BigInteger),
    required("seconds", sa.Double),
    *(required(name, sa.BigInteger) for name in TOKEN_COLUMNS),
)

approvals = sa.Table(
    "approvals",
    metadata,
    key("id"),
    required("tenant"),
    required("run_id"),
    required("root_id"),
    required("tool_name"),
    required("input", Document),
    required("status"),
    required("requested_at", sa.Double),
    required("expires_at", sa.Double),
    optional("decided_at", sa.Double),
    optional("decided_by"),
    optional("reason"),
    sa.Index("approvals_by_status", "tenant", "status", "requested_at"),
    sa.Index("approvals_by_run", "run_id"),
)

audit = sa.Table(
    "audit",
    metadata,
    key("id"),
    required("tenant"),
    required("at", sa.Double),
    required("actor"),
    required("action"),
    required("target"),
    sa.Index("audit_by_time", "tenant", "at"),
)
