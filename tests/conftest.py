from pathlib import Path

import pytest

from tests.support.fleet import Fleet
from tests.support.model import mock_model
from tests.support.postgres import postgres_server

_TESTS = Path(__file__).parent
# The tests of each of these folders share fleets, and so go to one process.
_TOGETHER = ("install", "doors", "runtimes", "tools", "blackbox", "cli", "dashboard")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        file = item.path.relative_to(_TESTS)
        item.add_marker(pytest.mark.xdist_group(file.parts[0] if file.parts[0] in _TOGETHER else str(file)))
    # The large groups start first, so that none is left to run alone at the end.
    items.sort(key=lambda item: item.path.relative_to(_TESTS).parts[0] not in _TOGETHER)


@pytest.fixture(scope="session")
def model():
    with mock_model() as model:
        yield model


@pytest.fixture(scope="session")
def postgres():
    """Shared. A test that stops the server starts its own with `postgres_server`."""
    with postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def new_fleet(model, tmp_path_factory):
    """`with new_fleet(runners=2) as fleet` takes Fleet's options."""
    return lambda **options: Fleet(tmp_path_factory.mktemp("fleet"), **{"model": model} | options)


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_database(request, tmp_path_factory):
    """Each call gives the URL of an empty database."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('database') / 'orca.db'}"
