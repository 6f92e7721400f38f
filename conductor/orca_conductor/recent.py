"""Answers from the store that may be a moment old."""

import time
from collections.abc import Awaitable, Callable

_ENTRIES = 10_000


class Recent[T]:
    def __init__(self, fetch: Callable[[str], Awaitable[T]], seconds: float) -> None:
        self._fetch = fetch
        self._seconds = seconds
        self._entries: dict[str, tuple[float, T]] = {}

    async def get(self, key: str) -> T:
        now = time.monotonic()
        if (entry := self._entries.get(key)) and now < entry[0]:
            return entry[1]
        if len(self._entries) >= _ENTRIES:
            self.clear()
        entries = self._entries
        entries[key] = now + self._seconds, await self._fetch(key)
        return entries[key][1]

    def clear(self) -> None:
        # A fetch that is under way still writes to the old dict, so it cannot bring back a stale answer.
        self._entries = {}
