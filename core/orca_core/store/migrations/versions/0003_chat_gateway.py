"""Publications, chat keys and public conversations."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "publications",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("profile", sa.Text(), nullable=False),
        sa.Column("slug", sa.Text()),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("ttl_days", sa.Integer()),
        sa.Column("window_start", sa.Double(), nullable=False),
        sa.Column("window_messages", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("publications_by_profile", "publications", ["tenant", "profile"], unique=True)
    op.create_index("publications_by_slug", "publications", ["tenant", "slug"], unique=True)
    op.create_table(
        "chat_keys",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("published_id", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("chat_keys_by_hash", "chat_keys", ["hash"], unique=True)
    op.create_index("chat_keys_by_publication", "chat_keys", ["published_id"])
    op.create_table(
        "conversations",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("published_id", sa.Text()),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("end_user_id", sa.Text()),
        sa.Column("last_used_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("conversations_by_use", "conversations", ["published_id", "last_used_at"])
    op.create_index("conversations_by_session", "conversations", ["tenant", "session_id"])
