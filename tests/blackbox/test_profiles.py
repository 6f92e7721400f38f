import pytest

from tests.support.api import unique


def test_default_profiles_are_seeded(api):
    runtimes = [api.read(f"/api/profiles/{name}")["runtime"] for name in ("demo", "general", "claude", "codex")]

    assert runtimes == ["general", "general", "claude", "codex"]


def test_a_profile_is_created_replaced_and_deleted_on_every_conductor(fleet):
    tenant = unique("team")
    here, there = fleet.client(tenant=tenant), fleet.client(tenant=tenant, conductor=1)
    body = {"name": "helper", "runtime": "vercel", "model": "openai:mock", "sandbox": {"idleTimeout": 600 * 10**9}}

    created = here.ok("POST", "/api/profiles", 201, json=body)

    assert created.items() >= (body | {"runtime": "general", "workerMode": "sandbox", "tools": ["@default"]}).items()
    assert there.read("/api/profiles") == [created]
    assert "already exists" in there.ok("POST", "/api/profiles", 409, json=body)["error"]
    here.ok("PUT", "/api/profiles/helper", json=created | {"systemPrompt": "New."})
    assert there.read("/api/profiles/helper")["systemPrompt"] == "New."
    assert "the path names 'helper'" in here.ok("PUT", "/api/profiles/helper", 400, json={"name": "other"})["error"]
    here.ok("DELETE", "/api/profiles/helper", 204)
    there.ok("POST", "/api/runs", 404, json={"profile": "helper", "prompt": "hi"})
    there.ok("PUT", "/api/profiles/helper", 404, json=body)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"runtime": "cobol"}, "runtime: Input should be 'general', 'claude' or 'codex'"),
        ({"model": "gpt-4o"}, "must be provider:model"),
        ({"model": "acme:one"}, "one of openai, anthropic, google, groq, demo"),
        ({"runtime": "claude", "model": "anthropic:claude"}, "takes a bare model name"),
        ({"systemPromt": "x"}, "systemPromt: unknown field"),
        ({"name": "a/b"}, "name: String should match"),
        ({"mcpServers": [{"name": "runner", "url": "https://example.com"}]}, "reserved"),
        ({"sandbox": {"idleTimeout": "soon"}}, "sandbox.idleTimeout"),
    ],
)
def test_a_bad_profile_is_refused_with_its_cause(api, spec, cause):
    assert cause in api.ok("POST", "/api/profiles", 400, json={"name": "bad"} | spec)["error"]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"tools": ["bsah"]}, "unknown tool 'bsah'"),
        ({"approvals": ["bsah"]}, "unknown tool 'bsah'"),
        ({"runnerSelector": {"gpu": "yes"}}, "runnerSelector"),
        ({"sandbox": {"image": "example.com/mine:1"}}, "allowedImages"),
        ({"sandbox": {"egress": {"internet": True}}}, "allowedEgress"),
        ({"sandbox": {"egress": {"cidrs": ["192.0.2.0/24"]}}}, "allowedEgress"),
        ({"sandbox": {"resources": {"memoryMB": 10**6}}}, "maxResources"),
        ({"limits": {"timeoutSeconds": 7200}}, "maxRunSeconds"),
    ],
)
def test_a_profile_that_no_runner_may_serve_leaves_no_session(api, spec, cause):
    agent = api.profile(**spec)

    assert cause in api.ok("POST", "/api/runs", 400, json={"profile": agent, "prompt": "hi"})["error"]
    assert api.read("/api/sessions", profile=agent) == []


def test_capability_bundles_are_listed(api):
    assert {"@default", "@sandbox", "@memory"} <= {
        one["value"] for one in api.read("/api/capability-bundles")["bundles"]
    }
