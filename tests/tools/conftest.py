"""Tools run on the runner, alike for every worker, so most of these tests use the shared one."""

import pytest

from tests.support.api import unique
from tests.support.server import serving
from tests.tools.mcp_server import mcp_server
from tests.tools.site import Site

VARIABLE = "variable-value-5e1d77"
_PLUG_IN = '''
from orca_runner.tools import Call, tool

@tool("@desk")
async def whose_call(call: Call, loud: bool = False) -> dict:
    """Says whom it works for."""
    profile = call.profile_name.upper() if loud else call.profile_name
    return {"who": [call.tenant, call.session_id, profile, call.run_id, call.depth]}

@tool()
async def careless(call: Call) -> dict:
    """Breaks the rules."""
    return [float("nan")]
'''


@pytest.fixture(scope="session")
def site():
    site = Site()
    with serving(site.app) as site.url:
        yield site


@pytest.fixture(scope="session")
def external():
    with mcp_server() as server:
        yield server


@pytest.fixture(scope="session")
def plug_in(tmp_path_factory):
    """A folder with one package in it, laid out as an installer leaves it."""
    folder = tmp_path_factory.mktemp("packages")
    (folder / "desk_tools.py").write_text(_PLUG_IN)
    (record := folder / "desk_tools-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: desk-tools\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[orca_fleet.tools]\ndesk = desk_tools\n")
    return folder


@pytest.fixture(scope="session")
def new_tools_fleet(new_fleet, site, plug_in):
    """127.0.0.1 is allowed. The same listeners, named localhost, stand for every private host that is not."""
    grants = [
        {"name": name, "hosts": [host], "tenants": ["default"]}
        for name, host in (("GRANTED", "127.0.0.1"), ("UNSET", "127.0.0.1"), ("ELSEWHERE", "*.example"))
    ]
    policy = {"allowedHosts": ["127.0.0.1"], "variables": grants, "sandboxes": {"max": 8}}
    env = {
        "GRANTED": VARIABLE,
        "ELSEWHERE": VARIABLE,
        "PYTHONPATH": str(plug_in),
        "ORCA_SEARXNG_URL": site.unlisted_url,
        "ORCA_STORAGE_QUOTA_MB": "64",
        "ORCA_LOG_LEVEL": "debug",
    }
    return lambda **options: new_fleet(policy=policy, env=env, **options)


@pytest.fixture(scope="session")
def fleet(new_tools_fleet):
    with new_tools_fleet() as fleet:
        yield fleet


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def stored_fleet(request, new_tools_fleet):
    """For what rests on the store."""
    if request.param == "sqlite":
        yield request.getfixturevalue("fleet")
        return
    with new_tools_fleet(database_url=request.getfixturevalue("postgres").database()) as fleet:
        yield fleet


@pytest.fixture
def api(fleet):
    return fleet.api


@pytest.fixture
def tenant(stored_fleet):
    """The admin's client for a new tenant, on each database."""
    return stored_fleet.client(tenant=unique("team"))
