"""Finding a runner that accepts a session, while runners come and go."""

import asyncio
from collections.abc import Awaitable, Callable

import aiohttp

from orca_conductor.members import Members, Runner
from orca_core.errors import Invalid, Misdirected, Overloaded, Unavailable
from orca_core.profiles import Profile

# These say that the runner did nothing, so another may be asked.
NOT_TAKEN = (Misdirected, aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


async def patiently[T](attempt: Callable[[], Awaitable[T]], seconds: float) -> T:
    clock = asyncio.get_running_loop().time
    deadline, pause = None, 0.0
    while True:
        try:
            return await attempt()
        except NOT_TAKEN as error:
            # Counted from the first refusal: time spent in a queue is no sign that no runner will come.
            deadline = deadline or clock() + seconds
            if clock() >= deadline:
                cause = str(error) if isinstance(error, Misdirected) else "a runner refuses connections"
                raise Unavailable(f"{cause}: try again shortly") from None
        await asyncio.sleep(pause)
        pause = min(0.25, 2 * pause + 0.005)


async def on_any[T](members: Members, profile: Profile, tenant: str, offer: Callable[[Runner], Awaitable[T]]) -> T:
    """Asks the capable live runners in turn."""
    asked: set[Runner] = set()
    problem: Exception = Misdirected(f"no runner is live for profile {profile.name!r}")
    while runner := members.next_for(profile, tenant, asked):
        asked.add(runner)
        try:
            return await offer(runner)
        except (*NOT_TAKEN, Overloaded) as error:
            problem = problem if isinstance(problem, Overloaded) else error
    if members.refusal(profile, tenant):
        # Another conductor may already have called the profile Ready, from news that has yet to reach this one.
        await members.catch_up()
    if refusal := members.refusal(profile, tenant):
        raise Invalid(f"profile {profile.name!r} cannot run: {refusal.message}")
    raise problem
