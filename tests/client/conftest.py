import pytest


@pytest.fixture(scope="module")
def fleet(new_fleet):
    with new_fleet() as fleet:
        yield fleet


@pytest.fixture(autouse=True)
def _own_state(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.delenv("ORCA_API_URL", raising=False)
    monkeypatch.delenv("ORCA_API_KEY", raising=False)
