"""External MCP servers, their credentials and the catalog."""

import base64
import json
import re
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orca_runner.mcp.credentials import Redactor
from orca_runner.mcp.servers import provider_name
from tests.support.api import unique
from tests.support.model import call, calls, say, script
from tests.support.ports import free_port
from tests.support.waiting import eventually
from tests.tools.agents import agent, outputs
from tests.tools.conftest import VARIABLE
from tests.tools.mcp_server import mcp_server


@pytest.fixture(params=["http", "legacy-http", "sse"])
def transport(request, external):
    external.legacy = request.param == "legacy-http"
    yield request.param.removeprefix("legacy-")
    external.legacy, external.required = False, None
    eventually(lambda: not external.open_requests, what="the runner to close its connections")


def secret(api, value):
    return api.ok("POST", "/api/secrets", 201, json={"name": unique("token"), "plaintext": value})["name"]


def offered(model, marker):
    return {tool["function"]["name"] for tool in model.mentioning(marker)[0].body.get("tools", ())}


def test_a_servers_tools_are_called_like_the_platforms(api, external, transport):
    profile = agent(api, mcpServers=[external.entry("ext", transport)])

    echoed, added, failed, picture, large, *parallel = outputs(
        api,
        profile,
        call("mcp__ext__echo", text="é\n"),
        call("mcp__ext__add", a=1, b=2),
        call("mcp__ext__fail", message="out of stock"),
        call("mcp__ext__picture"),
        call("mcp__ext__large", size=2_000_000),
        calls(*[("mcp__ext__echo", {"text": str(number)}) for number in range(8)]),
    )

    assert echoed == {"content": "echo: é\n"}
    assert (list(added), json.loads(added["content"])) == (["content"], {"sum": 3})
    assert "out of stock" in failed["error"]
    assert picture == {"content": "[image/png content left out: only text is passed on]"}
    assert large["truncated"]
    assert sorted(one["content"] for one in parallel) == [f"echo: {number}" for number in range(8)]


def test_an_answer_over_the_limit_fails_one_call(api, external, transport):
    profile = agent(api, mcpServers=[external.entry("ext", transport)])

    huge, after = outputs(api, profile, call("mcp__ext__large", size=9_000_000), call("mcp__ext__echo", text="on"))

    assert huge["error"].startswith("the MCP server ext failed")
    assert after == {"content": "echo: on"}


def test_a_secret_rotated_in_mid_run_is_used_at_once_and_never_shown(fleet, api, model, external, transport):
    old, new, gate = unique("old-value"), unique("new-value"), unique("gate")
    name = secret(api, old + "\n")
    entry = external.entry("ext", transport, headers={"Authorization": f"Bearer secret://{name}"})
    whoami, gates = call("mcp__ext__whoami"), [unique("gate"), gate]
    steps = [whoami, say("a", gate=gates[0]) | whoami, say("b", gate=gates[1]) | whoami]
    external.required = f"Bearer {old}"

    run = api.submit(agent(api, mcpServers=[entry], workerMode="sandbox"), script(*steps))
    eventually(lambda: gates[0] in model.streaming)
    external.required = f"Bearer {new}"
    model.open(gates[0])
    eventually(lambda: gates[1] in model.streaming)
    api.ok("PUT", f"/api/secrets/{name}", json={"plaintext": new})
    model.open(gates[1])
    before, refused, after = api.finish(run).outputs

    assert before == after == {"content": "you sent Bearer [redacted]"}
    assert "HTTP 401" in refused["error"]
    files = b"".join(path.read_bytes() for path in fleet.folder.rglob("*") if path.is_file())
    for value in (old, new):
        assert value not in json.dumps(run.events)
        assert value.encode() not in files
        assert not model.mentioning(value)


def test_a_variable_is_sent_only_where_it_is_granted(fleet, api, external):
    def trial(client, variable):
        entry = external.entry(headers={"Authorization": f"Bearer ${{{variable}}}"})
        return client.ok("POST", "/api/mcp-servers/test", json=entry)

    external.headers.clear()
    assert "not granted to tenant other" in trial(fleet.client(tenant="other"), "GRANTED")["error"]
    assert "not granted to tenant default for host 127.0.0.1" in trial(api, "ELSEWHERE")["error"]
    assert "not granted" in trial(api, "OPENAI_API_KEY")["error"]
    assert "not set in the runner's environment" in trial(api, "UNSET")["error"]
    assert not external.headers
    assert trial(api, "GRANTED")["ok"]
    assert {headers["authorization"] for headers in external.headers} == {f"Bearer {VARIABLE}"}


def test_a_user_and_password_in_the_url_are_sent_as_basic_authentication(api, external):
    url = external.entry()["url"].replace("//", "//me:word@")

    assert api.ok("POST", "/api/mcp-servers/test", json={"url": url})["ok"]
    assert external.headers[-1]["authorization"] == "Basic bWU6d29yZA=="


def test_a_secrets_value_is_not_searched_for_references(api, external):
    entry = external.entry(headers={"X-Key": f"secret://{secret(api, '${GRANTED}')}"})

    assert api.ok("POST", "/api/mcp-servers/test", json=entry)["ok"]
    assert external.headers[-1]["x-key"] == "${GRANTED}"


@pytest.mark.parametrize("kind", ["http", "sse"])
def test_each_server_that_cannot_be_used_is_named_with_the_cause(api, external, site, kind):
    url = external.entry(transport=kind)["url"]
    causes = {
        "accepts no connection": {"url": f"http://127.0.0.1:{free_port()}/mcp"},
        "localhost is not a public address": {"url": url.replace("127.0.0.1", "localhost")},
        "HTTP 403": {"url": f"{site.url}/closed"},
        "url and transport": {"url": f"{site.url}/article"},
        "not followed": {"url": f"{site.url}/redirect?to={url}"},
        "no secret 'absent'": {"url": url, "headers": {"X-Key": "secret://absent"}},
        "'Host' is not a header that can be set": {"url": url, "headers": {"Host": "other"}},
        "has a line break": {"url": url, "headers": {"X-Key": "a\r\nX-Other: b"}},
        "no MCP server 'absent' in the catalog": {"ref": "catalog://absent"},
    }
    broken = [{"name": f"s{at}", "transport": kind, **fields} for at, fields in enumerate(causes.values())]

    run = api.run(agent(api, mcpServers=[*broken, external.entry("ext")]), script(call("mcp__ext__echo", text="up")))

    reported = {event["mcpServer"]: event["message"] for event in run.of("progress") if "mcpServer" in event}
    assert [cause for at, cause in enumerate(causes) if cause not in reported[f"s{at}"]] == [], reported
    assert run.outputs == [{"content": "echo: up"}]


@pytest.mark.parametrize("kind", ["http", "legacy-http", "sse"])
def test_calls_recover_after_a_server_restarts(api, model, kind):
    port, gate = free_port(), unique("gate")
    steps = [call("mcp__ext__wait", gate=gate), say("down", gate=gate) | call("mcp__ext__echo", text="back")]
    with mcp_server(port=port) as first:
        first.legacy = kind == "legacy-http"
        run = api.submit(agent(api, mcpServers=[first.entry("ext", kind.removeprefix("legacy-"))]), script(*steps))
        eventually(lambda: gate in first.waiting)
    eventually(lambda: gate in model.streaming)
    with mcp_server(port=port) as second:
        second.legacy = first.legacy
        model.open(gate)
        cut, recovered = api.finish(run).outputs

    assert cut["error"].startswith("the MCP server ext failed")
    assert recovered == {"content": "echo: back"}
    assert not second.waiting


def test_cancelling_a_run_stops_its_call_on_the_server(api, external, transport):
    gate = unique("gate")
    run = api.submit(
        agent(api, mcpServers=[external.entry("ext", transport)]), script(call("mcp__ext__wait", gate=gate))
    )
    eventually(lambda: gate in external.waiting)

    api.ok("DELETE", f"/api/runs/{run.id}", 202)

    assert api.finish(run).events[-1]["status"] == "cancelled"
    eventually(lambda: gate not in external.waiting)


def test_selectors_and_approvals_reach_a_tool_whose_name_had_to_change(api, model):
    marker, changed = unique("marker"), provider_name("mcp__ext__files.wipe")
    with mcp_server() as server:
        server.sdk.tool(name="files.wipe")(lambda: server.calls.append("wiped"))
        picks = ("mcp__ext__files.*", "mcp__ext__add", "mcp__ext__typo")
        profile = agent(api, *picks, approvals=["mcp__ext__files.wipe"], mcpServers=[server.entry("ext")])
        run = api.submit(profile, script(call(changed), note=marker))
        approval = api.until(run, "approval")["approval"]
        api.ok("POST", f"/api/runs/{run.id}/approvals/{approval['id']}", json={"approve": False})
        api.finish(run)

    assert offered(model, marker) == {changed, "mcp__ext__add"}
    assert "no tool that matches mcp__ext__typo" in run.progress
    assert "was denied" in run.outputs[0]["error"]
    assert not server.calls


def test_an_admin_keeps_the_catalog_and_members_use_it(stored_fleet, tenant, external):
    member = stored_fleet.client(tenant.new_key("member")["token"])
    entry = external.entry("shop", "sse", headers={"X-Key": f"secret://{secret(tenant, 'catalog-value')}"})

    assert tenant.ok("POST", "/api/mcp-servers", 201, json=entry) == entry
    tenant.ok("POST", "/api/mcp-servers", 409, json=entry)
    for method, path in (("POST", ""), ("POST", "/test"), ("PUT", "/shop"), ("DELETE", "/shop")):
        member.ok(method, f"/api/mcp-servers{path}", 403, json=entry)
    member.ok("POST", "/api/mcp-servers/test", 400, json={"name": "shop", "headers": {"X-Key": "mine"}})
    finding = member.ok("POST", "/api/mcp-servers/test", json={"name": "shop"})
    profile = agent(member, mcpServers=[{"name": "ext", "ref": "catalog://shop"}])

    assert (finding["ok"], finding["toolCount"], "echo" in finding["tools"]) == (True, len(finding["tools"]), True)
    assert outputs(member, profile, call("mcp__ext__echo", text="hi")) == [{"content": "echo: hi"}]
    assert external.headers[-1]["x-key"] == "catalog-value"
    stored_fleet.api.ok("GET", "/api/mcp-servers/shop", 404)
    replaced = tenant.ok("PUT", "/api/mcp-servers/shop", json={"url": entry["url"], "description": "Orders"})
    assert member.read("/api/mcp-servers") == [member.read("/api/mcp-servers/shop")] == [replaced]
    tenant.ok("DELETE", "/api/mcp-servers/shop", 204)
    tenant.ok("PUT", "/api/mcp-servers/shop", 404, json=entry)
    audited = [one["action"] for one in tenant.read("/api/audit") if one["target"] == "shop"]
    assert audited == ["mcp-server.delete", "mcp-server.update", "mcp-server.create"]


@settings(derandomize=True, deadline=None, database=None)
@given(st.sets(st.text(min_size=1, max_size=80), max_size=5))
def test_any_tool_names_become_distinct_names_that_providers_take(names):
    prefix = f"mcp__{'s' * 32}__"
    made = {provider_name(prefix + name) for name in names}

    assert len(made) == len(names)
    assert all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) and name.startswith(prefix) for name in made)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text('0123456789XYZ/+="\\$.', min_size=8, max_size=40))
def test_a_credential_is_hidden_however_a_server_quotes_it(value):
    redactor = Redactor()
    redactor.add(f"Bearer {value}")

    for quoted in (
        value,
        json.dumps(value)[1:-1],
        quote(value, safe=""),
        base64.b64encode(value.encode()).decode().rstrip("="),
    ):
        assert redactor({f"a{quoted}": [f"a{quoted}b"]}) == {"a[redacted]": ["a[redacted]b"]}


def test_a_short_value_is_hidden_only_where_it_stands_alone():
    redactor = Redactor()
    redactor.add("42")

    assert redactor(["org 42", "1420", 42, 420]) == ["org [redacted]", "1420", "[redacted]", 420]
