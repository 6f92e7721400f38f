"""A bounded capacity that no tenant can fill alone."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from orca_core.errors import Overloaded


class Shares:
    """A tenant may hold three quarters of what the other tenants leave."""

    def __init__(self, what: str, capacity: int) -> None:
        self._what = what
        self.capacity = capacity
        self.total = 0
        self._held: Counter[str] = Counter()

    def take(self, tenant: str, amount: int = 1, *, from_reserve: bool = False) -> None:
        """Any amount is granted while some of the share is left, so the last one may overshoot."""
        held = self._held[tenant]
        left_by_others = self.capacity - (self.total - held)
        if held >= (left_by_others if from_reserve else left_by_others * 3 / 4):
            raise Overloaded(f"too many {self._what}: try again shortly")
        self._held[tenant] += amount
        self.total += amount

    def give_back(self, tenant: str, amount: int = 1) -> None:
        self.total -= amount
        self._held[tenant] -= amount
        if not self._held[tenant]:
            del self._held[tenant]

    @contextmanager
    def held_by(self, tenant: str) -> Iterator[None]:
        self.take(tenant)
        try:
            yield
        finally:
            self.give_back(tenant)
