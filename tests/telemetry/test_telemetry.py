import json

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import Run, unique
from tests.support.model import call, fail, say, script
from tests.support.server import serving
from tests.support.waiting import eventually

TRACE_ID, CALLER_SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


@pytest.fixture(scope="module")
def collector():
    exports, app = [], web.Application()

    async def receive(request):
        exports.append(await request.read())
        return web.Response()

    app.router.add_post("/v1/traces", receive)
    with serving(app) as url:
        yield url, exports


@pytest.fixture(scope="module")
def fleet(new_fleet, collector):
    with new_fleet(env={"OTEL_EXPORTER_OTLP_ENDPOINT": collector[0], "OTEL_BSP_SCHEDULE_DELAY": "50"}) as fleet:
        yield fleet


def samples(fleet, url):
    families = text_string_to_metric_families(fleet.http(url, "no key").get("/metrics").text)
    return {(sample.name, *sorted(sample.labels.values())): sample.value for one in families for sample in one.samples}


def test_one_trace_follows_a_run_and_its_child_and_holds_no_text(fleet, collector):
    secret, child = unique("private"), fleet.api.profile(name="child")
    lead = fleet.api.profile(name="lead", tools=["delegate_run"], delegates=[child], systemPrompt=secret)
    task = {"profile": lead, "prompt": script(call("delegate_run", profileName=child, prompt=secret), note=secret)}

    accepted = fleet.api.ok(
        "POST", "/api/runs", 202, json=task, headers={"traceparent": f"00-{TRACE_ID}-{CALLER_SPAN}-01"}
    )
    fleet.api.finish(Run(accepted["runId"], accepted["sessionId"]))

    def trace():
        resources = (
            one for export in collector[1] for one in ExportTraceServiceRequest.FromString(export).resource_spans
        )
        spans = [span for one in resources for scope in one.scope_spans for span in scope.spans]
        spans = {span.span_id.hex(): span for span in spans if span.trace_id.hex() == TRACE_ID}
        return spans if len(spans) == 10 else None

    def path(span):
        parent = span.parent_span_id.hex()
        return (span.name,) if parent == CALLER_SPAN else (*path(spans[parent]), span.name)

    spans = eventually(trace)
    to_tool = ("submit run", "invoke_agent lead", "worker", "execute_tool delegate_run")
    assert max(map(path, spans.values()), key=len) == (
        *to_tool,
        "submit run",
        "invoke_agent child",
        "worker",
        "chat mock",
    )
    chat = next(span for span in spans.values() if span.name == "chat mock")
    attributes = {one.key: one.value.string_value or one.value.int_value for one in chat.attributes}
    assert attributes == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "mock",
        "gen_ai.usage.input_tokens": 10,
        "gen_ai.usage.output_tokens": 5,
    }
    assert secret.encode() not in b"".join(collector[1])


def test_metrics_count_runs_tokens_and_sandboxes_with_no_label_that_a_tenant_chose(fleet):
    tenant = unique("team")
    api, runner = fleet.client(tenant=tenant), fleet.runners[0].url
    eventually(lambda: samples(fleet, runner)["orca_sandboxes", "warm"] == 1)
    before = samples(fleet, runner)

    api.run(api.profile(name=tenant, model=f"openai:{tenant}"), script(call("time_now"), say("noon")))

    def grown(*key):
        return samples(fleet, runner).get(key, 0) - before.get(key, 0)

    eventually(lambda: grown("orca_runs_total", "general", "ok") == 1)
    assert grown("orca_tokens_total", "input", "openai") == 20
    assert grown("orca_first_token_seconds_count") == grown("orca_tool_calls_total", "ok") == 1
    assert grown("orca_sandbox_claims_total", "warm") == 1
    assert samples(fleet, runner)["orca_sandbox_queue_depth",] == 0
    of_conductor = samples(fleet, fleet.internal_url)
    assert (of_conductor["orca_members", "live"], of_conductor["orca_members", "unreachable"]) == (1, 0)
    assert of_conductor["orca_submissions_total", "202"] >= 1
    assert tenant not in str([*samples(fleet, runner), *of_conductor])


def test_logs_are_json_and_name_the_run_and_its_session(fleet):
    run = fleet.api.run(fleet.api.profile(workerMode="static"), script(fail(400)))

    def entries():
        return [entry for entry in map(json.loads, fleet.logs().splitlines()) if entry.get("run_id") == run.id]

    assert (
        eventually(entries)[-1].items() >= {"session_id": run.session, "component": "runner", "status": "error"}.items()
    )
