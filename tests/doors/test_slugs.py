"""Any order of declarations and REST calls leaves each slug with one profile that asked for it."""

import asyncio
import random
from contextlib import suppress

from orca_core.errors import Conflict, NotFound
from orca_core.profiles import Profile
from orca_core.publishing import PublishSettings
from orca_core.store import profiles, publications
from orca_core.store.audit import Actor
from orca_core.store.database import open_database
from orca_core.store.sql import Page

ADMIN, NAMES, SLUGS = Actor(tenant="team", name="admin"), "abcd", ("one", "two", "three")


async def wander(store, draw):
    declared, over_rest = {}, {}
    for _ in range(60):
        name, slug = draw.choice(NAMES), draw.choice(SLUGS)
        with suppress(Conflict, NotFound):
            match draw.randrange(4):
                case 0:
                    declared = {one: draw.choice((None, *SLUGS)) for one in draw.sample(NAMES, 3)}
                    over_rest = {one: held for one, held in over_rest.items() if declared.get(one, "gone") is None}
                case 1:
                    await store.write(profiles.publish, ADMIN, name, PublishSettings(slug=slug))
                    over_rest[name] = slug
                case 2:
                    await store.write(publications.patch, ADMIN, name, {"slug": slug})
                    over_rest[name] = slug
                case 3:
                    await store.write(publications.delete, ADMIN, name)
                    del over_rest[name]
        wanted = [("team", Profile(name=one, publish=ask and {"slug": ask})) for one, ask in declared.items()]
        await store.write(profiles.declare, wanted, set())

        listed, _ = await store.read(publications.listing, "team", Page(10, 0))
        served, waiting = {one.profile_name: one.slug for one in listed}, await store.read(publications.without_slug)
        asked = {one: ask for one, ask in declared.items() if ask} | over_rest
        assert over_rest.items() <= served.items() <= asked.items()
        assert sorted(served.values()) == sorted(set(asked.values()))
        assert {one for _, one in waiting} == asked.keys() - served.keys()


def test_every_slug_that_is_asked_for_is_served_once(new_database):
    async def check():
        async with open_database(new_database()) as store:
            await wander(store, random.Random(1))

    asyncio.run(check())
