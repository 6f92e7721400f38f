"""Each door's doc page shows a file of examples/clients, which is run here."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = {
    "api": "rest",
    "chat-gateway": "chat_gateway",
    "openai": "openai_sdk",
    "mcp-server": "mcp_sdk",
    "a2a": "a2a_sdk",
}


@pytest.mark.parametrize(("page", "name"), PAGES.items(), ids=PAGES)
def test_the_example_of_a_page_runs(bare_fleet, page, name):
    example = ROOT / "examples" / "clients" / f"{name}.py"
    env = {"PATH": os.environ["PATH"], "ORCA_API_URL": bare_fleet.conductors[0].url, "ORCA_API_KEY": bare_fleet.api.key}

    done = subprocess.run([sys.executable, example], env=env, capture_output=True, text=True, timeout=150)

    assert done.returncode == 0, done.stderr
    assert "time_now returned" in done.stdout
    assert f"```python\n{example.read_text()}```" in (ROOT / "docs" / f"{page}.md").read_text()
