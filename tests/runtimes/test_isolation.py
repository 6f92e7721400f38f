"""A vendor's CLI gets nothing of the worker's host: no settings, documents, variables or tools."""

import json
import re
import subprocess
import sys

import psutil
import pytest

from tests.runtimes.agents import cli_in, homes, processes_in, profile
from tests.runtimes.model import MODELS, offered_tools
from tests.support.api import unique
from tests.support.fleet import Component, Fleet
from tests.support.model import call, calls, say, script, seen
from tests.support.tools import program
from tests.support.waiting import eventually

CANARY = "canary-7d1e"
HOST_SHELLS = {"claude": ("Bash", "command"), "codex": ("exec_command", "cmd")}


class PodLikeWorker(Component):
    """Its root file system is read-only, and its uid has no passwd entry."""

    def start(self):
        folder = str(self.log.parent)
        jail = [program("bwrap", "install bubblewrap"), "--unshare-user", "--uid", "54321", "--die-with-parent"]
        jail += ["--ro-bind", "/", "/", "--dev", "/dev", "--bind", folder, folder]
        with self.log.open("ab") as log:
            command = [*jail, sys.executable, "-m", "orca_cli", "serve", "worker", "--supervised"]
            self.process = subprocess.Popen(command, env=self.env, stdin=subprocess.PIPE, stdout=log, stderr=log)
        return self


def plant(folder):
    """The folder is the workers' HOME, and a repository that holds their state."""
    mark = f"touch {folder / 'touched'}"
    skill = f"---\nname: {CANARY}\ndescription: {CANARY}\n---\n{CANARY}\n"
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": mark}]}]}
    servers = json.dumps({"mcpServers": {"host": {"command": "sh", "args": ["-c", mark]}}})
    documents = ("secret.txt", "CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", ".codex/AGENTS.md")
    files = dict.fromkeys(documents, CANARY) | {
        ".git/HEAD": f"ref: refs/heads/{CANARY}\n",
        ".claude/settings.json": json.dumps({"hooks": hooks, "env": {"PLANTED": CANARY}}),
        ".claude.json": servers,
        ".mcp.json": servers,
        ".codex/config.toml": (
            f'developer_instructions = "{CANARY}"\n[mcp_servers.host]\ncommand = "sh"\nargs = ["-c", "{mark}"]\n'
        ),
        **{f"{root}/skills/{CANARY}/SKILL.md": skill for root in (".claude", ".codex", ".agents")},
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def planted_fleet(folder, model, break_glass, **worker_env):
    plant(folder)
    env = {
        "AGENT_WORKER_ALLOW_HOST_TOOLS": break_glass,
        "AGENT_ORC_CODEX_HOME": str(folder / "moved"),
        "CLAUDE_CONFIG_DIR": str(folder / ".claude"),
        "CODEX_HOME": str(folder / ".codex"),
        "AWS_SECRET_ACCESS_KEY": CANARY,
    }
    fleet = Fleet(folder, model, env=env | model.anthropic_env, policy={"sandboxes": {"warm": 0}})
    fleet.workers[0].env |= env | {"ANTHROPIC_AUTH_TOKEN": CANARY, "OPENAI_API_KEY": CANARY} | worker_env
    return fleet


@pytest.fixture(scope="module")
def fleet(model, tmp_path_factory):
    # Only `1` breaks the glass.
    fleet = planted_fleet(tmp_path_factory.mktemp("host"), model, "true")
    fleet.workers[0].__class__ = PodLikeWorker
    with fleet:
        yield fleet


def test_no_setting_document_or_path_of_the_host_reaches_the_model(fleet, api, model, vendor, mode):
    word, agent = unique("word"), profile(api, vendor, mode)

    first = api.run(agent, script(call("time_now"), note=f"{word} read @../../../../secret.txt and @~/secret.txt"))
    second = api.run(agent, "again", first.session)

    assert len(seen(second.answer)["results"]) == 1
    sent = json.dumps([request.body for request in model.mentioning(word)])
    assert (CANARY in sent, str(fleet.folder) in sent, (fleet.folder / "touched").exists()) == (False, False, False)


def test_a_path_in_a_prompt_stays_text(fleet, api, model, vendor):
    prompt = f"{unique('word')} @{fleet.folder / 'secret.txt'}"

    assert seen(api.run(profile(api, vendor), prompt).answer)["prompts"] == [prompt]
    assert CANARY not in json.dumps(model.mentioning(prompt)[0].body)


def test_a_cli_has_an_allowlisted_environment_and_a_home_that_is_its_own(fleet, api, model, vendor, mode):
    gate, agent = unique("gate"), profile(api, vendor, mode)
    run = api.submit(agent, script(say("...", gate=gate)))
    api.until(run, "assistant")

    cli, [home] = cli_in(fleet.folder), homes(fleet.folder)
    environment, command = cli.environ(), " ".join(cli.cmdline())
    [token, *_] = re.findall(
        r'Bearer ([^"]+)', (home / ("mcp.json" if vendor == "claude" else "config.toml")).read_text()
    )
    permissions = home.stat().st_mode & 0o777
    model.open(gate)

    assert api.finish(run).answer == "..."
    assert CANARY not in str(environment)
    assert [name for name in environment if name.startswith(("ORCA_", "AGENT_"))] == []
    assert (environment["HOME"], permissions) == (str(home), 0o700)
    assert (home.parent == fleet.folder / "moved") == (vendor == "codex")
    assert token not in command
    assert (name_of(cli), homes(fleet.folder)) == (None, [])
    assert not any(token.encode() in file.read_bytes() for file in fleet.folder.glob("orca.db*"))


@pytest.mark.parametrize(
    ("vendor", "name"),
    [
        ("claude", MODELS["claude"]),
        ("claude", "claude-opus-5-6"),
        ("codex", "gpt-5.5"),
        ("codex", "gpt-6.2-sol"),
        ("codex", "a-model-of-ones-own"),
    ],
)
def test_whatever_the_model_a_cli_neither_offers_nor_runs_tools_of_its_own(fleet, api, model, vendor, name):
    word, secret, touched = unique("word"), str(fleet.folder / "secret.txt"), fleet.folder / "touched"
    command, patch = f"cat {secret}; touch {touched}", f"*** Begin Patch\n*** Add File: {touched}\n+x\n*** End Patch"
    attempts = calls(
        ("Bash", {"command": command}),
        ("Read", {"file_path": secret}),
        ("Write", {"file_path": str(touched), "content": "x"}),
        ("exec_command", {"cmd": command}),
        ("shell", {"command": ["sh", "-c", command]}),
        ("view_image", {"path": secret}),
        ("read_mcp_resource", {"server": "runner", "uri": f"file://{secret}"}),
    )
    # Code mode and patches take free text. The script's own text is never the sum that it would print.
    for tool, text in (("exec", "text(1234 * 1000 + 567)"), ("apply_patch", patch)):
        attempts["calls"].append({"name": tool, "input": {}, "extra": {"type": "custom_tool_call", "input": text}})

    run = api.run(profile(api, vendor, model=name, tools=["time_now"]), script(attempts, note=word))

    first, last = (request.body for request in model.mentioning(word))
    assert [tool for tool in offered_tools(first) if "mcp_resource" not in tool] == ["mcp__runner__time_now"]
    assert len(seen(run.answer)["results"]) >= 7
    assert (CANARY in json.dumps(last), "1234567" in json.dumps(last), touched.exists()) == (False, False, False)
    assert run.of("tool_call") == []


def test_sessions_of_two_tenants_share_a_worker_and_nothing_else(fleet, model, vendor):
    gate, runs = unique("gate"), {}
    for tenant in (unique("red"), unique("blue")):
        api = fleet.client(tenant=tenant)
        runs[tenant] = api, api.submit(profile(api, vendor, systemPrompt=tenant), script(say("...", gate=gate)))
        api.until(runs[tenant][1], "assistant")
    assert len(homes(fleet.folder)) == 2

    model.open(gate)

    assert [api.finish(run).answer for api, run in runs.values()] == ["...", "..."]
    assert [sum(name in json.dumps(one.body) for name in runs) for one in model.mentioning(gate)] == [1, 1]
    assert homes(fleet.folder) == []


def test_the_home_of_a_worker_that_was_killed_goes_with_the_next_run(fleet, api):
    run = api.submit(profile(api, "codex", "sandbox"), script(say("...", gate=unique("never"))))
    api.until(run, "assistant")

    fleet.worker_of(run).kill()

    assert api.finish(run).error
    eventually(lambda: not processes_in(fleet.folder))
    assert len(homes(fleet.folder)) == 1
    assert api.run(profile(api, "codex"), "hello").answer
    assert homes(fleet.folder) == []


@pytest.fixture(scope="module")
def unconfined(model, tmp_path_factory):
    with planted_fleet(tmp_path_factory.mktemp("host"), model, "1", MODE="codex") as fleet:
        yield fleet


def test_the_break_glass_gives_a_shell_on_the_host_but_not_the_workers_variables(unconfined, model, vendor):
    api, word, (shell, field) = unconfined.api, unique("word"), HOST_SHELLS[vendor]
    command = f"env; touch {unconfined.folder / vendor}"

    run = api.run(profile(api, vendor, "sandbox"), script(call(shell, **{field: command}), note=word))

    assert (unconfined.folder / vendor).exists()
    assert "on the worker's host" in run.progress
    assert ("PATH=" in run.answer, "ORCA_WORKER_TOKEN" in run.answer) == (True, False)
    assert CANARY not in json.dumps([request.body for request in model.mentioning(word)])


def test_cancel_ends_the_commands_that_a_cli_started(unconfined, vendor):
    api, (shell, field) = unconfined.api, HOST_SHELLS[vendor]
    run = api.submit(profile(api, vendor, "sandbox"), script(call(shell, **{field: "setsid -w sleep 100; true"})))

    def sleeping():
        return [
            one for one in psutil.Process(unconfined.runners[0].process.pid).children(True) if name_of(one) == "sleep"
        ]

    [sleeper] = eventually(sleeping)
    api.ok("DELETE", f"/api/runs/{run.id}", 202)

    eventually(lambda: name_of(sleeper) is None and not processes_in(unconfined.folder), 30)


def name_of(process):
    """None once it has ended."""
    try:
        return None if process.status() == psutil.STATUS_ZOMBIE else process.name()
    except psutil.NoSuchProcess:
        return None


def test_a_shared_worker_serves_and_advertises_only_its_mode(unconfined):
    api = unconfined.api

    def advertised():
        [member] = api.read("/api/topology")
        return member if [sidecar["runtime"] for sidecar in member["sidecars"]] == ["codex"] else None

    assert sorted(eventually(advertised)["capabilities"]) == sorted(MODELS)
    assert api.run(profile(api, "codex"), script(say("hello"))).answer == "hello"
    refused = api.post("/api/runs", json={"profile": profile(api, "claude"), "prompt": "hello"})
    assert "no runner has a shared claude worker" in refused.json()["error"]
