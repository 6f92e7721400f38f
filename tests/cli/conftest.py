import pytest

from tests.cli.orcactl import Orcactl
from tests.support.api import unique
from tests.support.fleet import ADMIN_KEY


@pytest.fixture(scope="module")
def fleet(new_fleet):
    with new_fleet() as fleet:
        yield fleet


@pytest.fixture
def offline(tmp_path):
    """With no API to talk to."""
    return Orcactl(tmp_path)


@pytest.fixture
def tenant():
    return unique("team")


@pytest.fixture
def api(fleet, tenant):
    return fleet.client(tenant=tenant)


@pytest.fixture
def orcactl(fleet, tenant, tmp_path):
    return Orcactl(tmp_path, ORCA_API_URL=fleet.conductors[0].url, ORCA_API_KEY=ADMIN_KEY, ORCA_TENANT=tenant)


@pytest.fixture
def agent(api):
    return api.profile(workerMode="static")
