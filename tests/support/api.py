"""A plain HTTP client for the public API, which shares no code with the product."""

import json
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field

import httpx

TERMINAL = ("result", "error")
_NO_CERTIFICATES = httpx.create_ssl_context(verify=False)


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def sse_events(response):
    for line in response.iter_lines():
        if line.startswith("data:"):
            yield json.loads(line[5:])


@dataclass
class Run:
    id: str
    session: str
    events: list = field(default_factory=list)

    def of(self, kind):
        return [event for event in self.events if event["type"] == kind]

    @property
    def answer(self):
        assert self.events[-1]["type"] == "result", self.events[-1]
        return self.events[-1]["message"]

    @property
    def error(self):
        assert self.events[-1]["type"] == "error", self.events[-1]
        return self.events[-1]["message"]

    @property
    def outputs(self):
        return [event["output"] for event in self.of("tool_result")]

    @property
    def progress(self):
        return "\n".join(event["message"] for event in self.of("progress"))


class Api(httpx.Client):
    def __init__(self, url, key, tenant=None):
        headers = {"Authorization": f"Bearer {key}"} | ({"X-Tenant-ID": tenant} if tenant else {})
        limits = httpx.Limits(max_connections=None)
        super().__init__(
            base_url=url, headers=headers, timeout=90, trust_env=False, verify=_NO_CERTIFICATES, limits=limits
        )
        self.key = key

    def ok(self, method, path, status=200, **options):
        response = self.request(method, path, **options)
        assert response.status_code == status, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def read(self, path, **params):
        return self.ok("GET", path, params=params or None)

    def profile(self, **spec):
        """Creates a profile on the mock provider, and gives its name."""
        body = {"name": unique("agent"), "model": "openai:mock", "tools": ["@default", "@sandbox"]} | spec
        return self.ok("POST", "/api/profiles", 201, json=body)["name"]

    def new_key(self, role="member", **fields):
        return self.ok("POST", "/api/api-keys", 201, json={"role": role, **fields})

    def submit(self, profile, prompt, session=None, **fields):
        accepted = self.ok(
            "POST", "/api/runs", 202, json={"profile": profile, "prompt": prompt, "sessionId": session, **fields}
        )
        return Run(accepted["runId"], accepted["sessionId"])

    @contextmanager
    def following(self, run, cursor=None):
        headers = {} if cursor is None else {"Last-Event-ID": str(cursor)}
        with self.stream("GET", f"/api/runs/{run.id}/stream", headers=headers) as response:
            assert response.status_code == 200, response.read()
            yield sse_events(response)

    def until(self, run, wanted):
        """The first event that has the type, or the field, `wanted`."""
        with self.following(run) as events:
            for event in events:
                if event["type"] == wanted or wanted in event:
                    return event
        raise AssertionError(f"the run ended with no {wanted}: {self.finish(run).events}")

    def finish(self, run):
        with self.following(run) as events:
            run.events = list(events)
        assert [event["seq"] for event in run.events] == list(range(1, len(run.events) + 1))
        assert [event["type"] in TERMINAL for event in run.events] == [False] * (len(run.events) - 1) + [True]
        return run

    def run(self, profile, prompt, session=None, **fields):
        return self.finish(self.submit(profile, prompt, session, **fields))

    def status(self, run):
        return self.read(f"/api/runs/{run.id}")["status"]

    def session(self, run):
        return self.read(f"/api/sessions/{run.session}")
