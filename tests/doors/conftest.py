"""Every door, against two conductors on each database. Each test has a tenant of its own."""

import os

import pytest
import yaml

from tests.support.api import unique

# Otherwise importing the A2A client warns that its tracing is deprecated.
os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"


@pytest.fixture(scope="session")
def fleet(new_fleet, new_database):
    with new_fleet(database_url=new_database(), conductors=2, policy={"sandboxes": {"max": 8}}) as fleet:
        yield fleet


@pytest.fixture(scope="session")
def bare_fleet(new_fleet):
    """For what does not depend on the database. It has the seeded profiles and nothing more."""
    with new_fleet(shared_worker=False) as fleet:
        yield fleet


@pytest.fixture(scope="session")
def description(bare_fleet):
    return yaml.safe_load(bare_fleet.client("no key").get("/api/openapi.yaml").raise_for_status().text)


@pytest.fixture
def tenant():
    return unique("team")


@pytest.fixture
def api(fleet, tenant):
    return fleet.client(tenant=tenant)


@pytest.fixture
def agent(api):
    return api.profile(workerMode="static", description="Answers in tests.")


@pytest.fixture
def key(api):
    return api.new_key()["token"]


@pytest.fixture
def strangers_key(fleet, agent):
    """Another tenant's, which has a profile of the same name."""
    other = fleet.client(tenant=unique("other"))
    other.profile(name=agent, workerMode="static")
    return other.new_key()["token"]


@pytest.fixture
def anyio_backend():
    return "asyncio"
