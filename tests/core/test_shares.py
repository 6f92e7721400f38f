from collections import Counter
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from orca_core.errors import Overloaded
from orca_core.shares import Shares
from tests.core.properties import seeded


def fill(shares, tenant, most=10**6, **options):
    taken = 0
    with suppress(Overloaded):
        while taken < most:
            shares.take(tenant, **options)
            taken += 1
    return taken


@seeded()
@given(st.integers(0, 40), st.lists(st.tuples(st.sampled_from("abcd"), st.integers(-10, 30), st.booleans())))
def test_the_capacity_holds_a_newcomer_gets_any_free_place_and_all_is_given_back(capacity, steps):
    shares, held = Shares("things", capacity), Counter()
    for tenant, amount, from_reserve in steps:
        held[tenant] += fill(shares, tenant, amount, from_reserve=from_reserve)
        for _ in range(min(-amount, held[tenant])):
            shares.give_back(tenant)
            held[tenant] -= 1

        assert shares.total == held.total() <= capacity
        if admitted := fill(shares, "newcomer", 1):
            shares.give_back("newcomer")
        assert admitted == (shares.total < capacity)
    for tenant in held.elements():
        shares.give_back(tenant)
    assert fill(shares, "a", from_reserve=True) == capacity


@seeded()
@given(st.integers(64, 3000))
def test_three_greedy_tenants_still_leave_room_for_a_fourth(capacity):
    shares = Shares("things", capacity)

    taken = [fill(shares, tenant) for tenant in "abcd"]

    assert 3 / 4 * capacity <= taken[0] < 3 / 4 * capacity + 1
    assert taken[3] > 0
