"""Skills, from the API to a script in the sandbox."""

import base64
import hashlib

import pytest

from tests.support.api import unique
from tests.support.model import call, script
from tests.tools.agents import agent, outputs

BODY = "---\nname: report\ndescription: >\n  Writes the\n  weekly report\n---\n# Report\nRun scripts/make.py.\n"


def create(api, body=BODY, status=201, **files):
    resources = [{"path": path, "content": content} for path, content in files.items()]
    return api.ok("POST", "/api/skills", status, json={"name": unique("skill"), "body": body, "resources": resources})


def paths(skill):
    return [one["path"] for one in skill["resources"]]


@pytest.mark.parametrize(
    ("body", "description"),
    [
        (BODY, "Writes the weekly report"),
        ("\ufeff" + BODY.replace("\n", "\r\n"), "Writes the weekly report"),
        ("---\n---\n\n# Release notes\nText", "Release notes"),
        ("No front matter", "No front matter"),
    ],
)
def test_the_description_comes_from_the_file_however_it_was_saved(api, body, description):
    assert create(api, body)["description"] == description


def test_a_skill_that_could_not_be_used_is_refused_with_the_cause(api):
    assert "is not YAML" in create(api, "---\ndescription: Use when: always\n---\n", 400)["error"]
    assert "not a file's path" in create(api, status=400, **{"../up": ""})["error"]
    assert "is the skill's `body`" in create(api, status=400, **{"SKILL.md": ""})["error"]
    assert "both a file and a folder" in create(api, status=400, **{"a": "", "a/b": ""})["error"]
    assert "needs `content`" in create(api, status=400, a=None)["error"]


def test_the_routes_keep_a_skill_and_its_files(stored_fleet, tenant):
    skill, logo = create(tenant, **{"notes.txt": "é"}), bytes(range(256))
    path = f"/api/skills/{skill['name']}"

    uploaded = tenant.ok("PUT", f"{path}/resources/assets/logo.png", content=logo)

    digest = hashlib.sha256(logo).hexdigest()
    assert uploaded == {"path": "assets/logo.png", "size": 256, "sha256": digest, "contentType": "image/png"}
    assert tenant.get(f"{path}/resources/assets/logo.png").content == logo
    assert tenant.read("/api/skills") == [tenant.ok("PUT", path, json=tenant.read(path))]
    assert paths(tenant.ok("PUT", path, json={"body": "New"})) == ["assets/logo.png", "notes.txt"]
    packed = {"path": "b", "content": base64.b64encode(logo).decode(), "encoding": "base64"}
    assert paths(tenant.ok("PUT", path, json={"body": "New", "resources": [packed]})) == ["b"]
    assert tenant.get(f"{path}/resources/b").content == logo
    tenant.ok("POST", "/api/skills", 409, json={"name": skill["name"], "body": "Other"})
    for suffix in ("", "/resources/b"):
        stored_fleet.api.ok("GET", path + suffix, 404)
    for suffix in ("/resources/b", ""):
        tenant.ok("DELETE", path + suffix, 204)
        tenant.ok("DELETE", path + suffix, 404)


def test_attached_skills_reach_the_model_and_no_others_do(api, model):
    short, long, foreign = create(api), create(api, BODY + "Long text. " * 300, **{"ref.md": "More"}), create(api)
    marker = unique("Be brief")
    profile = agent(api, systemPrompt=marker, skills=["absent"])
    for skill in (short, long, long, foreign):
        api.ok("POST", f"/api/profiles/{profile}/skills/{skill['name']}", 204)
    api.ok("DELETE", f"/api/profiles/{profile}/skills/{foreign['name']}", 204)
    api.ok("POST", f"/api/profiles/{profile}/skills/unknown", 404)
    reads = [(long, {}), (long, {"path": "./ref.md"}), (foreign, {})]

    run = api.run(profile, script(*(call("read_skill", skill=one["name"], **more) for one, more in reads)))

    system = model.mentioning(marker)[0].body["messages"][0]["content"]
    assert f"- {long['name']}: Writes the weekly report" in system
    assert ("Run scripts/make.py" in system, "Long text" in system, foreign["name"] in system) == (True, False, False)
    assert run.outputs[:2] == [{"content": long["body"], "files": ["ref.md"]}, {"content": "More"}]
    assert "the profile has no skill" in run.outputs[2]["error"]
    assert "skill absent does not exist" in run.progress
    assert api.read(f"/api/profiles/{profile}")["skills"] == ["absent", short["name"], long["name"]]


def test_scripts_run_in_the_workspace_with_their_files_and_follow_an_update(api):
    files = {
        "scripts/make.py": "import os, sys, words\nprint(words.GREETING, sys.argv[1:], os.getcwd())",
        "scripts/words.py": "GREETING = 'hello'",
        "show.sh": '\ufeffcd "$SKILL_DIR"\r\ncat data.txt\r\n',
        "count": "#!/bin/sh\r\nls -A | wc -l\r\n",
        "data.txt": "old",
    }
    name = create(api, **files)["name"]
    profile = agent(api, skills=[name], workerMode="sandbox")

    def run_script(path, *args):
        return call("run_skill_script", skill=name, script=path, args=args)

    steps = [run_script("scripts/make.py", "a b", "$(id);"), *map(run_script, ("show.sh", "count", "../../bin/sh"))]
    run = api.run(profile, script(*steps))
    api.ok("PUT", f"/api/skills/{name}/resources/data.txt", content="new")

    assert [one["output"] for one in run.outputs[:3]] == ["hello ['a b', '$(id);'] /workspace\n", "old", "0\n"]
    assert "has no script" in run.outputs[3]["error"]
    assert outputs(api, profile, run_script("show.sh"), session=run.session)[0]["output"] == "new"
