"""Tools behave alike on both transports, so these tests use the shared worker unless they need a sandbox's own."""

import pytest


@pytest.fixture(scope="session")
def fleet(new_fleet):
    with new_fleet(policy={"allowedHosts": ["127.0.0.1"], "sandboxes": {"max": 8}}) as fleet:
        yield fleet


@pytest.fixture
def api(fleet):
    return fleet.api
