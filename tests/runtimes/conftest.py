"""One suite over the three runtimes and both worker transports, on the vendors' real SDKs."""

import pytest

from tests.runtimes.model import MODELS, RuntimesModel
from tests.support.fleet import Fleet
from tests.support.model import mock_model

POLICY = {"allowedHosts": ["127.0.0.1"], "sandboxes": {"max": 8}}


@pytest.fixture(scope="session")
def model():
    with mock_model(model=RuntimesModel()) as model:
        yield model


@pytest.fixture(scope="session")
def fleet(model, tmp_path_factory):
    # With this, the general runtime speaks Responses here. The black-box suite covers its other dialects.
    env = model.anthropic_env | {"ORCA_OPENAI_API": "responses"}
    with Fleet(tmp_path_factory.mktemp("fleet"), model, policy=POLICY, env=env) as fleet:
        yield fleet


@pytest.fixture
def api(fleet):
    return fleet.api


@pytest.fixture(params=MODELS)
def runtime(request):
    return request.param


@pytest.fixture(params=["claude", "codex"])
def vendor(request):
    return request.param


@pytest.fixture(params=["static", "sandbox"], ids=["inbound", "outbound"])
def mode(request):
    return request.param
