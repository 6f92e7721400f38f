"""The example profiles, applied as a user would and run against the mock provider."""

import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web

from tests.support.model import call, script, seen
from tests.support.server import serving

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module", autouse=True)
def applied(fleet):
    env = {"ORCA_API_URL": fleet.conductors[0].url, "ORCA_API_KEY": fleet.api.key, "HOME": str(fleet.folder)}
    subprocess.run([sys.executable, "-m", "orca_cli", "apply", "-f", EXAMPLES], env=env, check=True, timeout=120)


def test_hello_needs_no_provider(api):
    assert api.run("hello", "$ echo hello").outputs[0]["output"] == "hello\n"


def test_the_researcher_reads_a_page_and_remembers_it_in_a_later_session(api):
    async def page(_request):
        return web.Response(text="Orcas sleep with one eye open.")

    app = web.Application()
    app.router.add_get("/", page)
    with serving(app) as url:
        steps = call("web_extract", url=url), call("memory_save", content="Orcas sleep with one eye open.")
        first = api.run("researcher", script(*steps))

    assert "one eye open" in seen(first.answer)["results"][0]
    assert "one eye open" in seen(api.run("researcher", "How do orcas sleep?").answer)["prompts"][0]


def test_the_coder_writes_a_program_and_runs_it(api):
    steps = call("write_file", path="sum.py", content="print(sum(range(10)))"), call("bash", command="python3 sum.py")

    assert api.run("coder", script(*steps)).outputs[1] == {"exitCode": 0, "output": "45\n"}


def test_the_lead_delegates_to_both_of_them(api):
    tasks = {"researcher": "find the sum", "coder": script(call("bash", command="echo $((6 * 7))"))}

    run = api.run(
        "lead", script(*(call("delegate_run", profileName=name, prompt=task) for name, task in tasks.items()))
    )

    found, computed = seen(run.answer)["results"]
    assert ("find the sum" in found, "42" in computed) == (True, True)
    assert [output["status"] for output in run.outputs] == ["ok", "ok"]
