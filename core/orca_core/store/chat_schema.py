"""The chat gateway's tables. A public run has no row here: its id is its run's idempotency key."""

import sqlalchemy as sa

from orca_core.store.schema import key, metadata, optional, required
from orca_core.store.sql import Document

publications = sa.Table(
    "publications",
    metadata,
    key("id"),
    required("tenant"),
    required("profile"),
    # Null while the slug that an AgentProfile asks for is another's. It keeps its keys, and is not served.
    optional("slug"),
    required("settings", Document),
    required("source"),
    optional("ttl_days", sa.Integer),
    # The rate limit's only window, on the database's clock. The next one overwrites it.
    required("window_start", sa.Double),
    required("window_messages", sa.Integer),
    required("created_at", sa.Double),
    required("updated_at", sa.Double),
    sa.Index("publications_by_profile", "tenant", "profile", unique=True),
    sa.Index("publications_by_slug", "tenant", "slug", unique=True),
)

chat_keys = sa.Table(
    "chat_keys",
    metadata,
    key("id"),
    required("tenant"),
    required("published_id"),
    required("hash"),
    required("label"),
    required("created_at", sa.Double),
    optional("expires_at", sa.Double),
    sa.Index("chat_keys_by_hash", "hash", unique=True),
    sa.Index("chat_keys_by_publication", "published_id"),
)

conversations = sa.Table(
    "conversations",
    metadata,
    key("id"),
    required("tenant"),
    # Null once the profile is unpublished, until the sweep has ended the session.
    optional("published_id"),
    required("session_id"),
    optional("end_user_id"),
    required("last_used_at", sa.Double),
    sa.Index("conversations_by_use", "published_id", "last_used_at"),
    sa.Index("conversations_by_session", "tenant", "session_id"),
)
