"""`helm test`: one run of the scripted model, through a conductor, a runner and a sandbox pod."""

import json
import os
import secrets

import httpx

name = f"helm-test-{secrets.token_hex(4)}"
headers = {"Authorization": f"Bearer {os.environ['ORCA_API_KEY']}"}


def checked(response: httpx.Response) -> httpx.Response:
    if response.is_error:
        raise SystemExit(f"{response.request.method} {response.url.path}: {response.text}")
    return response


with httpx.Client(base_url=os.environ["ORCA_API_URL"], headers=headers, timeout=240) as api:
    checked(api.post("/api/profiles", json={"name": name, "model": "demo:scripted", "tools": ["@sandbox"]}))
    try:
        run = checked(api.post("/api/runs", json={"profile": name, "prompt": "Run `uname` in bash."})).json()
        stream = checked(api.get(f"/api/runs/{run['runId']}/stream")).text
        checked(api.delete(f"/api/sessions/{run['sessionId']}"))
    finally:
        api.delete(f"/api/profiles/{name}")

last = json.loads([line for line in stream.splitlines() if line.startswith("data:")][-1].removeprefix("data:"))
print(last["message"])
raise SystemExit(last["type"] != "result")
