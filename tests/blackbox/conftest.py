"""One suite, over both databases and both worker transports."""

import pytest


@pytest.fixture(scope="session")
def fleet(new_fleet, new_database, model):
    policy = {"allowedHosts": ["127.0.0.1"], "sandboxes": {"max": 12}}
    with new_fleet(
        database_url=new_database(), conductors=2, runners=2, policy=policy, env=model.anthropic_env
    ) as fleet:
        yield fleet


@pytest.fixture
def api(fleet):
    return fleet.api


@pytest.fixture(params=["static", "sandbox"], ids=["inbound", "outbound"])
def mode(request):
    return request.param


@pytest.fixture
def agent(api, mode):
    return api.profile(workerMode=mode)
