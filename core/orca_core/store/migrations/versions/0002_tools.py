"""Files, memories, skills, their quota, and the catalog of MCP servers."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0002"
down_revision = "0001"

_INDEX = "INSERT INTO memory_index (rowid, terms) VALUES (new.number, new.terms);"
_UNINDEX = "INSERT INTO memory_index (memory_index, rowid, terms) VALUES ('delete', old.number, old.terms);"
_SQLITE_INDEX = (
    "CREATE VIRTUAL TABLE memory_index USING fts5"
    "(terms, content=memories, content_rowid=number, tokenize=ascii, detail=none, columnsize=0)",
    f"CREATE TRIGGER memory_added AFTER INSERT ON memories BEGIN {_INDEX} END",
    f"CREATE TRIGGER memory_changed AFTER UPDATE OF terms ON memories BEGIN {_UNINDEX} {_INDEX} END",
    f"CREATE TRIGGER memory_deleted AFTER DELETE ON memories BEGIN {_UNINDEX} END",
)


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "storage_use",
        *_required(sa.Text, "tenant", "scope"),
        *_required(sa.BigInteger, "bytes"),
        sa.PrimaryKeyConstraint("tenant", "scope"),
    )
    op.create_table(
        "files",
        *_required(sa.Text, "tenant", "scope"),
        *_required(sa.Text().with_variant(postgresql.TEXT(collation="C"), "postgresql"), "key"),
        *_required(sa.Integer, "size"),
        *_required(sa.Double, "modified_at"),
        *_required(sa.LargeBinary, "data"),
        sa.PrimaryKeyConstraint("tenant", "scope", "key"),
    )
    op.create_table(
        "mcp_servers", *_required(sa.Text, "tenant", "name", "entry"), sa.PrimaryKeyConstraint("tenant", "name")
    )
    op.create_table(
        "skills",
        *_required(sa.Text, "tenant", "name", "description", "body"),
        sa.PrimaryKeyConstraint("tenant", "name"),
    )
    op.create_table(
        "skill_resources",
        *_required(sa.Text, "tenant", "skill", "path"),
        *_required(sa.Integer, "size"),
        *_required(sa.Text, "sha256"),
        *_required(sa.LargeBinary, "data"),
        sa.PrimaryKeyConstraint("tenant", "skill", "path"),
    )
    op.create_table(
        "memories",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        *_required(sa.Text, "id", "tenant", "scope", "profile", "category", "source"),
        *_required(sa.Integer, "version"),
        *_required(sa.Double, "created_at", "accessed_at"),
        *_required(sa.Integer, "accesses"),
        *_required(sa.Text().with_variant(postgresql.TSVECTOR(), "postgresql"), "terms"),
        sa.Column("summary", sa.Text),
        *_required(sa.Text, "content"),
    )
    bank, preferred = ["tenant", "scope", "profile", "number"], sa.text("category = 'preference'")
    op.create_index("memories_by_id", "memories", ["id"], unique=True)
    op.create_index("memories_by_bank", "memories", bank)
    op.create_index("memories_preferred", "memories", bank, sqlite_where=preferred, postgresql_where=preferred)
    if op.get_bind().dialect.name == "postgresql":
        # With a list of pending entries, every search would read that list, once for each of its terms.
        op.create_index(
            "memories_by_term", "memories", ["terms"], postgresql_using="gin", postgresql_with={"fastupdate": "off"}
        )
    else:
        for statement in _SQLITE_INDEX:
            op.execute(statement)
