"""A real model under llama.cpp. These tests are left out unless `-m smoke` asks for them: see docs/runtimes.md."""

import os
import subprocess
from contextlib import suppress
from types import SimpleNamespace

import httpx
import pytest

from tests.support.api import Api
from tests.support.ports import free_port
from tests.support.tools import program
from tests.support.waiting import eventually


def pytest_collection_modifyitems(config, items):
    if "smoke" not in config.getoption("markexpr"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("smoke")])
        items[:] = [item for item in items if not item.get_closest_marker("smoke")]


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """Stands where the mock provider does. llama-server reads its further options from `LLAMA_ARG_*`."""
    if not os.environ.get("LLAMA_ARG_MODEL"):
        pytest.fail("set LLAMA_ARG_MODEL to a GGUF file")
    port, log = free_port(), tmp_path_factory.mktemp("llama") / "server.log"
    url = f"http://127.0.0.1:{port}"
    command = [program("llama-server", "install llama.cpp"), "--host", "127.0.0.1", "--port", str(port)]
    command += ["--jinja", "--temp", "0", "--ctx-size", "8192", "--parallel", "1"]

    def is_ready():
        assert server.poll() is None, log.read_text()
        with suppress(httpx.TransportError), Api(url, "none") as http:
            return http.get("/health").is_success

    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            eventually(is_ready, 120)
            yield SimpleNamespace(env={"OPENAI_BASE_URL": f"{url}/v1", "ANTHROPIC_BASE_URL": url})
        finally:
            server.kill()
