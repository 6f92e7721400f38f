import re
import subprocess
import sys
from importlib import metadata

import yaml

from tests.support.api import unique

MANIFEST = """apiVersion: orcafleet.dev/v1alpha1
kind: AgentProfile
metadata: {name: %s}
spec: {model: "demo:scripted"%s}
"""


def manifest(name, more=""):
    return MANIFEST % (name, more and f", {more}")


def names(api):
    return [profile["name"] for profile in api.read("/api/profiles")]


def test_apply_says_what_it_changed_and_delete_undoes_it(orcactl, api, tmp_path):
    (tmp_path / "a.yaml").write_text(manifest("a"))
    assert orcactl("apply", "-f", "a.yaml", "--dry-run").stdout == "agentprofile/a created (dry run)\n"
    assert names(api) == []
    orcactl("apply", "-f", "a.yaml", "-f", "-", stdin=manifest("b"))
    (tmp_path / "b.yml").write_text(f"{manifest('b', 'tools: []')}---\n{manifest('c')}")
    applied = orcactl("apply", "-f", ".").stdout
    assert applied == "agentprofile/a unchanged\nagentprofile/b configured\nagentprofile/c created\n"
    assert api.read("/api/profiles/b")["tools"] == []
    orcactl("delete", "profile/a")
    orcactl("delete", "-f", ".", code=3)
    orcactl("delete", "-f", ".", "--ignore-not-found")
    assert names(api) == []


def test_one_wrong_document_keeps_all_from_being_applied(orcactl, api):
    problem = orcactl("apply", "-f", "-", stdin=f"{manifest('a')}---\n{manifest('b', 'systemPromt: x')}", code=2).stderr
    assert "standard input:9: spec.systemPromt: unknown field: did you mean 'systemPrompt'?" in problem
    foreign = f"{manifest('a')}---\n{manifest('b, namespace: other')}"
    orcactl("apply", "-f", "-", stdin=foreign, code=4, ORCA_API_KEY=api.new_key()["token"], ORCA_TENANT="")
    assert names(api) == []


def test_a_profile_that_the_api_refuses_is_named(orcactl, api):
    given = f"{manifest('a', 'publish: {}')}---\n{manifest('b')}"
    done = orcactl("apply", "-f", "-", stdin=given, code=4, ORCA_API_KEY=api.new_key()["token"])
    assert "agentprofile/a was refused" in done.stderr
    assert done.stdout == "agentprofile/b created\n"


def test_apply_tells_what_it_cannot_honour(orcactl):
    others = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n---\n"
    others += "apiVersion: orcafleet.dev/v1alpha1\nkind: Runner\nmetadata: {name: gpu}\n---\n"
    told = orcactl("apply", "-f", "-", stdin=others + manifest("a", "sandbox: {image: node}")).stderr
    assert "ConfigMap 'settings' is skipped" in told
    assert "Runner 'gpu' is skipped" in told
    assert "only in a cluster: a.sandbox.image" in told
    assert "no AgentProfile" in orcactl("apply", "-f", "-", stdin=others, code=2).stderr


def test_an_exported_profile_applies_unchanged(orcactl, api, tenant):
    name = api.profile(systemPrompt="no\n\ttrailing \n\x85é\x1b", description="yes", sandbox={"env": {"A": "1e+06"}})
    for arguments in (("profiles", "-o", "yaml"), (f"profile/{name}", "-o", "json")):
        exported = orcactl("-n", tenant, "get", *arguments, ORCA_TENANT="").stdout
        assert orcactl("apply", "-f", "-", stdin=exported, ORCA_TENANT="").stdout == f"agentprofile/{name} unchanged\n"


def test_runs_and_sessions_are_listed_described_and_counted(orcactl, api, agent):
    other = api.run(api.profile(workerMode="static"), "another")
    run = api.run(agent, "first line\nsecond line")
    header, row = orcactl("get", "runs", "--profile", agent, "--status", "ok").stdout.splitlines()
    assert (header.split()[:3], row.split()[:3]) == (["ID", "PROFILE", "STATUS"], [run.id, agent, "ok"])
    newest = orcactl("get", "sessions", "--limit", 1, "-o", "name")
    assert (newest.stdout, newest.stderr) == (f"session/{run.session}\n", "Showing 1 of 2. --limit 0 shows all.\n")
    assert yaml.safe_load(orcactl("get", "run", run.id, "-o", "yaml").stdout) == api.read(f"/api/runs/{run.id}")
    assert run.id in orcactl("describe", "session", run.session).stdout
    assert re.search(r"^total +- +- +2 +0 +[1-9]", orcactl("usage").stdout, re.MULTILINE)
    orcactl("delete", "session", other.session)
    assert api.session(other)["status"] == "shutdown"
    assert "orcactl cancel" in orcactl("delete", "run", run.id, code=2).stderr
    assert "did you mean 'sessions'?" in orcactl("get", "sesions", code=2).stderr
    assert "--status does not apply" in orcactl("get", "profiles", "--status", "ok", code=2).stderr


def test_runners_are_listed_and_watched(orcactl, fleet):
    assert re.search(rf"{fleet.runners[0].hash} +- +live", orcactl("get", "runners").stdout)
    with orcactl.on_terminal("top", "--watch") as terminal:
        terminal.expect(rf"{fleet.runners[0].hash} +live .*Mi")
        terminal.type("\x03")
        assert terminal.finish() == 130


def test_a_key_works_until_it_is_revoked_and_the_audit_log_says_so(orcactl, api, fleet, tenant):
    token = orcactl("keys", "create", "ci", "--role", "viewer", "--expires-in", "2d").stdout.strip()
    me = fleet.client(token).read("/api/whoami")
    assert (me["tenantId"], me["role"]) == (tenant, "viewer")
    assert re.search(rf"{me['keyId']} +viewer +until", orcactl("keys", "list").stdout)
    orcactl("keys", "revoke", me["keyId"])
    assert "revoked" in orcactl("get", "runs", code=4, ORCA_API_KEY=token).stderr
    assert orcactl("audit").stdout.count(me["keyId"]) == 2


def test_a_secret_is_piped_or_typed_unseen_and_reaches_the_provider(orcactl, api, model):
    orcactl("secrets", "set", "provider", "--description", "billing", stdin="first\n")
    value = unique("sk-typed")
    with orcactl.on_terminal("secrets", "set", "provider") as terminal:
        terminal.expect("Value of provider: ")
        terminal.type(f"{value}\n")
        assert terminal.finish() == 0
    assert value not in terminal.output
    api.run(api.profile(workerMode="static", apiKey="secret://provider"), prompt := unique("prompt"))
    assert model.mentioning(prompt)[0].headers["authorization"] == f"Bearer {value}"
    assert "billing" in orcactl("secrets", "list").stdout
    assert "under the first key" in orcactl("secrets", "rotate").stdout
    orcactl("secrets", "delete", "provider")
    assert api.read("/api/secrets")["total"] == 0


def test_a_tenant_is_limited_one_figure_at_a_time_and_purged_only_if_confirmed(orcactl, api, tenant, agent):
    orcactl("tenants", "limit", tenant, "--runs", 0, "--sandboxes", 4)
    orcactl("tenants", "limit", tenant, "--sandboxes", "none", "--tokens-per-day", 9000)
    assert orcactl.json("get", "tenant", tenant)["limits"] == {"maxConcurrentRuns": 0, "maxTokensPerDay": 9000}
    orcactl("run", agent, "hello", code=6)
    orcactl("tenants", "purge", tenant, stdin="y\n", code=2)
    assert names(api) == [agent]
    orcactl("tenants", "purge", tenant, "--yes")
    assert names(api) == []


def test_pushing_makes_the_stored_skill_match_its_folder(orcactl, api, agent, tmp_path):
    folder = tmp_path / "skills/pdf"
    (folder / "scripts").mkdir(parents=True)
    (folder / "SKILL.md").write_bytes(
        b"\xef\xbb\xbf---\r\nname: forms\r\ndescription: Fills forms.\r\n---\r\nDo it.\r\n"
    )
    for name, data in {"scripts/fill #1.py": b"print()", "logo.png": b"\x89\xff", ".env": b"KEY=1"}.items():
        (folder / name).write_bytes(data)
    assert orcactl("skills", "push", "skills").stdout == "skill/forms created\n"
    assert orcactl("skills", "push", folder).stdout == "skill/forms unchanged\n"
    assert [one["path"] for one in api.read("/api/skills/forms")["resources"]] == ["logo.png", "scripts/fill #1.py"]
    (folder / "scripts/fill #1.py").unlink()
    (folder / "logo.png").write_bytes(b"\x89\xfe")
    assert orcactl("skills", "push", folder / "SKILL.md").stdout == "skill/forms configured\n"
    assert [one["path"] for one in api.read("/api/skills/forms")["resources"]] == ["logo.png"]
    assert api.get("/api/skills/forms/resources/logo.png").content == b"\x89\xfe"
    assert re.search(r"forms +Fills forms\.", orcactl("skills", "list").stdout)
    orcactl("skills", "attach", "forms", agent)
    assert api.read(f"/api/profiles/{agent}")["skills"] == ["forms"]
    orcactl("skills", "detach", "forms", agent)
    assert api.read(f"/api/profiles/{agent}")["skills"] == []
    (folder / "link").symlink_to(folder / ".env")
    assert "symbolic link" in orcactl("skills", "push", folder, code=2).stderr


def test_the_shell_completes_commands_kinds_and_live_names(orcactl, agent):
    def offered(line, **env):
        words = {"COMP_WORDS": f"orcactl {line}", "COMP_CWORD": str(len(line.split()))}
        return orcactl(_ORCACTL_COMPLETE="complete_bash", **words, **env).stdout.split()

    assert offered("appr") == ["approve"]
    assert offered("get se") == ["sessions", "secrets"]
    assert offered("run ag") == offered("describe profile ag") == [agent]
    assert offered("run ag", ORCA_API_KEY="wrong") == []


def test_help_loads_no_server_and_serving_loads_no_parser(offline):
    def loaded(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "orca_cli", *arguments]
        report = subprocess.run(command, env=offline.env, capture_output=True, text=True).stderr
        return set(re.findall(r"\| +(\w+)", report))

    servers = {"orca_conductor", "orca_runner", "orca_worker", "orca_operator", "fastapi", "sqlalchemy", "aiohttp"}
    assert loaded("--help") & {*servers, "httpx", "yaml", "rich", "typer"} == {"typer"}
    assert loaded("get", "runs") & {*servers, "httpx", "rich"} == {"httpx"}
    assert loaded("serve", "worker") & {"orca_worker", "typer", "orca_client"} == {"orca_worker"}
    assert offline("--version").stdout == f"orcactl {metadata.version('orca-fleet')}\n"
