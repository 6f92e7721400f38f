"""The client commands' calls to the API."""

import json
import sys

import httpx

from orca_cli.context import Context
from orca_cli.manifests import Manifests
from orca_core.errors import OrcaError


def _client(context: Context) -> httpx.Client:
    return httpx.Client(base_url=context.url, headers={"Authorization": f"Bearer {context.key}"}, timeout=60)


def _check(response: httpx.Response) -> None:
    if response.is_error:
        raise OrcaError.of(response.status_code, json.loads(response.read())["error"])


def run(context: Context, profile: str, prompt: str, session: str | None) -> None:
    task = {"profile": profile, "prompt": prompt, "sessionId": session}
    with (
        _client(context) as http,
        http.stream("POST", "/api/runs", json=task, headers={"Accept": "text/event-stream"}) as response,
    ):
        _check(response)
        for event in (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:")):
            if event["type"] == "assistant":
                print(event["message"], end="", flush=True)
            elif event["type"] == "tool_call":
                print(f"[{event['toolName']} {json.dumps(event['input'])}]", file=sys.stderr)
            elif event["type"] == "error":
                raise OrcaError(event["message"])
    print()


def apply(context: Context, manifests: Manifests) -> None:
    with _client(context) as http:
        for manifest in manifests.profiles:
            name, body = manifest.metadata.name, manifest.profile.to_wire()
            headers = {"X-Tenant-ID": manifest.tenant} if manifest.metadata.namespace else {}
            response = http.put(f"/api/profiles/{name}", json=body, headers=headers)
            if response.status_code == 404:
                response = http.post("/api/profiles", json=body, headers=headers)
            _check(response)
            print(f"agentprofile/{name} {'created' if response.status_code == 201 else 'configured'}")
