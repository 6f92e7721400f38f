"""Searching the Memory Bank. The index proposes a bounded number of candidates, which are ranked here."""

import math
from collections import Counter, defaultdict
from functools import cache

import sqlalchemy as sa
from sqlalchemy import Connection

from orca_core import terms
from orca_core.store import memories as stored
from orca_core.store import sql
from orca_core.store.memories import Memory, memories
from orca_core.store.quota import Space
from orca_core.wire import Wire

_QUERY_CHARACTERS = 4000
_QUERY_TERMS = 32
# A term in this many memories is common: the rest of them are not read.
_COMMON = 300
_CANDIDATES = 200

_NEWEST = {
    "sqlite": "SELECT rowid FROM memory_index WHERE memory_index MATCH :query ORDER BY rowid DESC LIMIT :most",
    # OFFSET 0 keeps the planner from walking every tenant's memories in order, in the hope of early matches.
    "postgresql": "SELECT number FROM (SELECT number FROM memories WHERE terms @@ CAST(:query AS tsquery) OFFSET 0) "
    "AS found ORDER BY number DESC LIMIT :most",
}
_SOME = {
    "sqlite": "SELECT rowid AS number FROM memory_index WHERE memory_index MATCH :term{at} ORDER BY rowid DESC",
    # Behind a subquery the term is unknown to the planner, which then takes the index even for a common one.
    "postgresql": "SELECT number FROM memories WHERE terms @@ (SELECT CAST(:term{at} AS tsquery))",
}
_AND = {"sqlite": " AND ", "postgresql": " & "}
_OR = {"sqlite": " OR ", "postgresql": " | "}


class Relevance(Wire):
    """Each is from 0 to 1."""

    score: float
    """topic * (0.7 + 0.2 * recency + 0.1 * usage)"""
    recency: float
    """Halves with each 30 days since the memory was last used."""
    usage: float
    topic: float
    """The share of the query's words that the memory has, where rare words weigh more."""


class Match(Wire):
    memory: Memory
    relevance: Relevance


def search(connection: Connection, space: Space, profile: str, query: str, limit: int) -> list[Match]:
    """The best first. Of a long query, such as a whole prompt, the start and the end count."""
    half = _QUERY_CHARACTERS // 2
    wanted = terms.of(query if len(query) <= _QUERY_CHARACTERS else f"{query[:half]} {query[-half:]}")
    del wanted[_QUERY_TERMS // 2 : -_QUERY_TERMS // 2]
    if not wanted:
        return []
    frequency = Counter[str]()
    found: list[tuple[sql.Row, set[str]]] = []
    for bank in (Space(space.tenant, scope) for scope in space.readable_scopes):
        mark = stored.bank_mark(bank, profile)
        holders = _holders(connection, mark, wanted)
        frequency.update({term: len(numbers) for term, numbers in holders.items()})
        if holders:
            chosen = memories.select().where(memories.c.number.in_(_candidates(connection, mark, holders)))
            # Two banks may have one mark.
            rows = (row for row in connection.execute(chosen) if stored.belongs(row, bank, profile))
            found += [(row, set(row.terms.replace("'", "").replace(mark, "").split())) for row in rows]
    weights = {term: _weight(frequency[term]) if frequency[term] else 1 for term in wanted}
    ranked = sorted(
        ((_relevance(row, has, weights), row) for row, has in found),
        key=lambda one: (one[0].score, one[1].number),
        reverse=True,
    )
    return [Match(memory=stored.public(row), relevance=relevance) for relevance, row in ranked[:limit]]


def preferences(connection: Connection, space: Space, profile: str, limit: int) -> list[Memory]:
    """The newest first."""
    rows: list[sql.Row] = []
    for scope in space.readable_scopes:
        chosen = stored.bank(Space(space.tenant, scope), profile).where(sa.text(stored.PREFERENCES))
        rows += connection.execute(chosen.order_by(memories.c.number.desc()).limit(limit))
    return [stored.public(row) for row in rows[:limit]]


def _holders(connection: Connection, mark: str, wanted: list[str]) -> dict[str, list[int]]:
    """For each term that the bank has, the memories that have it: all of them, unless it is common."""
    holders = defaultdict(list)
    values = {f"term{at}": mark + term for at, term in enumerate(wanted)}
    for at, number in connection.execute(_holders_query(connection.dialect.name, len(wanted)), values).all():
        holders[wanted[at]].append(number)
    return holders


@cache
def _holders_query(dialect: str, count: int) -> sa.TextClause:
    one = f"SELECT {{at}}, number FROM ({_SOME[dialect]} LIMIT {_COMMON}) AS holders"
    return sa.text(" UNION ALL ".join(one.format(at=at) for at in range(count)))


def _candidates(connection: Connection, mark: str, holders: dict[str, list[int]]) -> set[int]:
    """Those with the most weight in rare terms, and the newest that have the common ones too."""
    dialect, weight = connection.dialect.name, defaultdict[int, float](float)
    for numbers in holders.values():
        for number in numbers:
            weight[number] += _weight(len(numbers))
    best = set(sorted(weight, key=lambda number: (weight[number], number))[-_CANDIDATES:])
    common = tuple(term for term, numbers in holders.items() if len(numbers) >= _COMMON)

    def newest(operator: str, joined: tuple[str, ...]) -> set[int]:
        values = {"query": operator.join(mark + term for term in joined), "most": _CANDIDATES // 2}
        return set(connection.scalars(sa.text(_NEWEST[dialect]), values))

    if common:
        best |= newest(_AND[dialect], common) or newest(_OR[dialect], common)
    if 0 < len(common) < len(holders):
        best |= newest(_AND[dialect], tuple(holders))
    return best


def _weight(frequency: int) -> float:
    return math.log(1 + 2 * _COMMON / frequency)


def _relevance(row: sql.Row, has: set[str], weights: dict[str, float]) -> Relevance:
    shared = [weight for term, weight in weights.items() if term in has]
    # Of two memories with the same words of the query, the one with fewer other words is more about it.
    topic = sum(shared) / sum(weights.values()) * (0.9 + 0.1 * len(shared) / max(1, len(has)))
    recency, usage = stored.recency(row), row.accesses / (row.accesses + 5)
    parts = {"score": topic * (0.7 + 0.2 * recency + 0.1 * usage), "recency": recency, "usage": usage, "topic": topic}
    return Relevance(**{name: round(value, 4) for name, value in parts.items()})
