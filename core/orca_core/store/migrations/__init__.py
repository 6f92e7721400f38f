"""Schema migrations, which every component applies as it starts.

A file in versions/ is named for its revision, and revisions count up from 0001. A migration only adds: replicas
of the release before it keep running on the new schema, and may even restart on it.
"""

from pathlib import Path

import sqlalchemy as sa
lazy from alembic import command, config

_HERE = Path(__file__).parent
_LOCK = 0x6F726361


def upgrade(connection: sa.Connection) -> None:
    """Call it in a write transaction, which on SQLite is already exclusive."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '2min'")
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))
    newest = max(path.name[:4] for path in _HERE.glob("versions/[0-9]*.py"))
    if sa.inspect(connection).has_table("alembic_version"):
        current = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar_one()
        if current >= newest:
            return

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(_HERE).replace("%", "%%"))
    command.upgrade(settings, "head")
