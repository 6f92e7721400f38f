"""Runners that never learn what they have lost, against a model of who owns what."""

import itertools
from dataclasses import dataclass, replace

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from sqlalchemy.exc import IntegrityError

from orca_core import events
from orca_core.errors import Conflict, Misdirected
from orca_core.store import commits, leases, ledger, orphans, runs, schema, sessions
from tests.core import changes
from tests.core.changes import TENANT
from tests.core.properties import seeded

PICK = st.integers(0, 5)


@dataclass
class Belief:
    """A runner's idea of a session that it once took."""

    lease: leases.Lease
    session: str
    epoch: int
    run: str | None = None


def pick(items, index):
    """Counts from the newest, which is the likeliest to be still in force."""
    return items[-1 - index % len(items)]


class Ownership(RuleBasedStateMachine):
    def __init__(self, store):
        super().__init__()
        self.store, self.names = store, itertools.count()
        self.leases, self.commits, self.alive = [], {}, set()
        self.beliefs, self.owners, self.ended = [], {}, set()
        self.runs, self.event_counts = {}, {}
        tables = schema.leases, schema.sessions, schema.runs, schema.run_events, schema.usage
        store.write(lambda connection: [connection.execute(table.delete()) for table in tables])
        self.start_runner("a")
        self.start_runner("b")

    def commit(self, lease, change, repeated=False):
        """Whether the change was made. A repeat is what follows a commit whose answer was lost."""
        number = self.commits[lease] + 1
        if lease not in self.alive:
            with pytest.raises(leases.Lost):
                self.store.write(commits.apply, lease, number, [change])
            return False
        for _ in range(1 + repeated):
            self.store.write(commits.apply, lease, number, [change])
        self.commits[lease] = number
        return not change.refused

    def disown(self, session, outcome):
        belief, self.owners[session] = self.owners[session], None
        if belief and belief.run:
            self.runs[belief.run] = outcome
            self.event_counts[belief.run] += 1

    @rule(runner=st.sampled_from("ab"))
    def start_runner(self, runner):
        lease = leases.Lease(f"lease-{runner}-{next(self.names)}", runner, 1000)
        assert self.store.write(leases.acquire, lease, supersede=True)
        self.alive = {one for one in self.alive if one.runner != runner} | {lease}
        self.leases.append(lease)
        self.commits[lease] = 0

    @rule(index=PICK)
    def release(self, index):
        self.store.write(leases.release, lease := pick(self.leases, index))
        self.alive.discard(lease)

    @rule()
    def reap(self):
        self.store.write(leases.expire, [lease.id for lease in self.leases])
        self.store.run(orphans.free(self.store.database))
        for session, belief in self.owners.items():
            if belief and belief.lease not in self.alive:
                self.disown(session, "interrupted")

    @precondition(lambda self: len(self.owners) < 3)
    @rule(index=st.integers(0, 1))
    def create(self, index):
        belief = Belief(pick(self.leases, index), f"sess-{next(self.names)}", 1)
        if self.commit(belief.lease, changes.new_session(belief.session, belief.lease.id)):
            self.beliefs.append(belief)
            self.owners[belief.session] = belief

    @precondition(lambda self: self.owners)
    @rule(index=PICK, of=PICK)
    def hydrate(self, index, of):
        lease, session = pick(self.leases, index), pick(list(self.owners), of)
        owner = self.owners[session]
        if session in self.ended or (owner and owner.lease != lease):
            with pytest.raises(Conflict if session in self.ended else Misdirected):
                self.store.write(sessions.claim, TENANT, session, lease.id)
            return
        row = self.store.write(sessions.claim, TENANT, session, lease.id)
        self.disown(session, "interrupted")
        self.beliefs.append(Belief(lease, session, row.epoch))
        self.owners[session] = self.beliefs[-1]

    @precondition(lambda self: self.beliefs)
    @rule(steps=st.lists(st.tuples(PICK, st.booleans(), st.booleans()), min_size=1, max_size=4))
    def work(self, steps):
        for index, stop, repeated in steps:
            belief = pick(self.beliefs, index)
            session, epoch, owner, run = belief.session, belief.epoch, belief.lease.id, belief.run
            if run:
                seq = self.event_counts[run] + 1
                change = (
                    changes.finish_run(session, epoch, owner, run, seq)
                    if stop
                    else changes.add_event(session, epoch, run, seq)
                )
            else:
                run = f"run-{next(self.names)}"
                change = changes.hibernate(session, epoch) if stop else changes.start_run(session, epoch, owner, run)
            made = self.commit(belief.lease, replace(change), repeated)
            assert made == (self.owners[session] is belief and belief.lease in self.alive)
            if made and stop and not belief.run:
                self.owners[session] = None
            elif made:
                self.event_counts[run] = self.event_counts.get(run, -1) + 1
                self.runs[run], belief.run = ("ok", None) if stop else ("running", run)

    @precondition(lambda self: any(belief.run for belief in self.beliefs))
    @rule(index=PICK)
    def terminate(self, index):
        belief = pick([belief for belief in self.beliefs if belief.run], index)
        epoch = self.store.write(sessions.force_end_run, TENANT, belief.session, belief.run, "terminated")
        assert (epoch is not None) == (self.runs[belief.run] == "running")
        if epoch is not None:
            self.disown(belief.session, "cancelled")

    @precondition(lambda self: self.beliefs)
    @rule(index=PICK)
    def let_go(self, index):
        belief = pick(self.beliefs, index)
        self.store.write(sessions.let_go, belief.lease.id, belief.session, belief.epoch)
        if self.owners[belief.session] is belief:
            self.disown(belief.session, "interrupted")

    @precondition(lambda self: self.runs and not self.ended)
    @rule(index=PICK)
    def shut_down(self, index):
        self.store.write(sessions.shut_down, TENANT, session := pick(list(self.owners), index))
        self.disown(session, "cancelled")
        self.ended.add(session)

    @invariant()
    def the_store_agrees_with_the_model(self):
        owners = {session: (one and one.lease.id, one and one.run) for session, one in self.owners.items()}
        assert {row[0]: row[1:] for row in self.store.rows("SELECT id, owner, run_id FROM sessions")} == owners
        assert dict(self.store.rows("SELECT id, status FROM runs")) == self.runs

    def teardown(self):
        for run, status in self.runs.items():
            terminal = [events.is_terminal(line) for line in self.store.write(runs.events_after, run, 0)]
            ends = [True] * (status != "running")
            assert terminal == [False] * (self.event_counts[run] - len(ends)) + ends
        ended = sum(status != "running" for status in self.runs.values())
        assert self.store.write(ledger.kept, TENANT, None, None) == ended


def test_a_session_has_one_writer_and_each_run_one_end_whatever_happens_in_whatever_order(store):
    run_state_machine_as_test(lambda: Ownership(store), settings=seeded(40, stateful_step_count=30))


def test_a_dispatch_that_was_settled_as_not_accepted_can_never_be_accepted(store):
    lease = leases.Lease("lease-late", "late", 1000)
    store.write(leases.acquire, lease, supersede=True)
    store.write(commits.apply, lease, 1, [changes.new_session("sess-late", lease.id)])

    assert store.write(runs.settle, TENANT, "run-late", 0) is None

    with pytest.raises(IntegrityError):
        store.write(commits.apply, lease, 2, [changes.start_run("sess-late", 1, lease.id, "run-late")])
    store.write(commits.apply, lease, 2, [changes.start_run("sess-late", 1, lease.id, "run-early")])
    assert store.write(runs.settle, TENANT, "run-early", 0).session_id == "sess-late"
