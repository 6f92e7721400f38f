import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from orca_core.store import sign_in_links
from orca_core.store.database import open_database
from tests.support.databases import everything_in


@pytest.fixture(scope="module")
def fleet(new_fleet, new_database):
    with new_fleet(database_url=new_database(), conductors=2, runners=0) as fleet:
        yield fleet


def new_code(api):
    return api.ok("POST", "/api/sign-in-links", 201)["path"].removeprefix("/#/sign-in/")


def redeem(fleet, code, conductor=1):
    return fleet.client(code, conductor=conductor).post("/api/sign-ins")


def test_making_a_link_needs_a_key(fleet):
    fleet.client("wrong").ok("POST", "/api/sign-in-links", 401)


def test_a_link_signs_in_exactly_once_across_replicas(fleet, api):
    code = new_code(api)

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda index: redeem(fleet, code, index % 2), range(6)))

    assert sorted(answer.status_code for answer in answers) == [200] + [401] * 5
    (won,) = (answer for answer in answers if answer.is_success)
    assert won.json() == {"key": api.key, "tenantId": api.headers["X-Tenant-ID"]}
    assert won.headers["Cache-Control"] == "no-store"
    assert [entry["action"] for entry in api.read("/api/audit")] == ["link.redeem"]


def test_a_viewers_link_gives_only_the_viewers_key(fleet, api):
    viewer = fleet.client(api.new_key("viewer")["token"])

    assert redeem(fleet, new_code(viewer)).json()["key"] == viewer.key


def test_a_code_is_no_api_key_and_a_key_is_no_code(fleet, api):
    fleet.client(new_code(api)).ok("GET", "/api/whoami", 401)
    assert redeem(fleet, api.key).status_code == 401


def test_a_link_dies_with_its_makers_key(fleet, api):
    key = api.new_key()
    code = new_code(fleet.client(key["token"]))

    api.ok("DELETE", f"/api/api-keys/{key['id']}", 204)

    assert redeem(fleet, code, conductor=0).json() == {"error": "the API key was revoked"}


def test_neither_the_key_nor_the_code_is_stored_or_logged(fleet, api):
    code = new_code(api)

    kept = everything_in(fleet.database_url) + fleet.logs().encode()

    assert code.encode() not in kept
    assert api.key.encode() not in kept


def test_a_key_may_have_a_hundred_links_until_they_expire(fleet, api):
    member = fleet.client(api.new_key()["token"])
    codes = [new_code(member) for _ in range(100)]
    assert "100 unused sign-in links" in member.ok("POST", "/api/sign-in-links", 429)["error"]
    assert redeem(fleet, new_code(api)).is_success

    async def let_ten_minutes_pass():
        earlier = sign_in_links.links.update().values(expires_at=sign_in_links.links.c.expires_at - 601)
        async with open_database(fleet.database_url) as store:
            await store.write(lambda connection: connection.execute(earlier).rowcount)

    asyncio.run(let_ten_minutes_pass())

    assert "over 10 minutes old" in redeem(fleet, codes[0]).json()["error"]
    assert redeem(fleet, new_code(member)).is_success
