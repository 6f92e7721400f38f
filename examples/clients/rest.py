import json
import os

import httpx

headers = {"Authorization": f"Bearer {os.environ['ORCA_API_KEY']}", "Accept": "text/event-stream"}
task = {"profile": "demo", "prompt": "What time is it?"}

with httpx.stream("POST", f"{os.environ['ORCA_API_URL']}/api/runs", json=task, headers=headers, timeout=60) as stream:
    print("run", stream.raise_for_status().headers["X-Run-Id"])
    for line in stream.iter_lines():
        if line.startswith("data: "):
            event = json.loads(line.removeprefix("data: "))
            if event["type"] in ("assistant", "error"):
                print(event["message"], end="", flush=True)
