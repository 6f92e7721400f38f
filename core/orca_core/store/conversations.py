"""Public conversations. Each pins one session, and its history is read from that session's runs."""

import time
from collections.abc import Iterator
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from orca_core.codec import timestamp
from orca_core.limits import ANSWER_BYTES
from orca_core.publishing import Published
from orca_core.store import answers
from orca_core.store.chat_schema import conversations, publications
from orca_core.store.schema import runs, sessions
from orca_core.store.sql import Row

RUN_PREFIX = "prun"
_DAY = 86400
_SWEPT_AT_ONCE = 200


class ChatMessage(BaseModel):
    role: Literal["user", "assistant"]
    content: str
    at: str


def create(connection: Connection, agent: Published, id: str, session_id: str, end_user_id: str | None) -> None:
    still_published = sa.select(publications.c.id).filter_by(id=agent.id).with_for_update(read=True)
    values = {"id": id, "tenant": agent.tenant_id, "session_id": session_id, "end_user_id": end_user_id}
    values["published_id"] = connection.scalar(still_published)
    connection.execute(conversations.insert().values(last_used_at=time.time(), **values))


def touch(connection: Connection, conversation_id: str) -> None:
    connection.execute(conversations.update().filter_by(id=conversation_id).values(last_used_at=time.time()))


def find(connection: Connection, /, agent: Published, **which: str) -> Row | None:
    """By `id` or `session_id`. None if it is another agent's, has expired, or its session has ended."""
    query = conversations.select().filter_by(tenant=agent.tenant_id, published_id=agent.id, **which)
    if agent.conversation_ttl_days:
        query = query.where(conversations.c.last_used_at >= time.time() - agent.conversation_ttl_days * _DAY)
    open_session = sa.exists().where(sessions.c.id == conversations.c.session_id, sessions.c.status != "shutdown")
    return connection.execute(query.where(open_session)).first()


def history(connection: Connection, session_id: str, before: float, limit: int) -> list[ChatMessage]:
    """The latest messages, oldest first. The page ends early once it is as large as the largest answer."""
    page: list[ChatMessage] = []
    size = 0
    for message in _newest_first(connection, session_id, before, limit):
        page.append(message)
        size += len(message.content)
        if len(page) == limit or size >= ANSWER_BYTES:
            break
    return page[::-1]


def _newest_first(connection: Connection, session_id: str, before: float, limit: int) -> Iterator[ChatMessage]:
    """A run that the tenant's own staff added to the session is not the caller's to see."""
    query = sa.select(runs.c.id, runs.c.status, runs.c.task, runs.c.started_at, runs.c.finished_at).where(
        runs.c.session_id == session_id,
        runs.c.idempotency_key.startswith(f"{RUN_PREFIX}_", autoescape=True),
        runs.c.started_at < before,
    )
    for run in connection.execute(query.order_by(runs.c.started_at.desc()).limit(limit)).all():
        if run.status == "ok" and run.finished_at < before and (result := answers.last_event(connection, run.id)):
            yield ChatMessage(role="assistant", content=result["message"], at=timestamp(run.finished_at))
        yield ChatMessage(role="user", content=run.task["prompt"], at=timestamp(run.started_at))


def overdue(connection: Connection, default_days: float | None) -> list[Row]:
    """Some conversations that have expired, or whose agent is no longer published."""
    some = conversations.select().limit(_SWEPT_AT_ONCE)
    found = list(connection.execute(some.filter_by(published_id=None)))
    days = sa.func.coalesce(publications.c.ttl_days, sa.literal(default_days, sa.Double), type_=sa.Double)
    cutoff = (time.time() - days * float(_DAY)).label("cutoff")
    # One look into the index for each publication, however many conversations there are.
    oldest = sa.select(sa.func.min(conversations.c.last_used_at)).filter_by(published_id=publications.c.id)
    for due in connection.execute(sa.select(publications.c.id, cutoff).where(oldest.scalar_subquery() < cutoff)).all():
        if len(found) < _SWEPT_AT_ONCE:
            expired = some.filter_by(published_id=due.id).where(conversations.c.last_used_at < due.cutoff)
            found += connection.execute(expired)
    return found


def delete(connection: Connection, conversation_id: str) -> None:
    connection.execute(conversations.delete().filter_by(id=conversation_id))
