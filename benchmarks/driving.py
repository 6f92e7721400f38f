"""One streamed run against either server. It counts only if every token arrives."""

import json
from time import perf_counter

import aiohttp

from benchmarks.mock_model import TOKEN
from benchmarks.processes import KEY


def client(url: str) -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)
    return aiohttp.ClientSession(url, connector=connector, timeout=aiohttp.ClientTimeout(total=300))


async def one_run(http: aiohttp.ClientSession, server: str, prompt: str) -> float:
    """Seconds to the first text. The prompt is the mock model's: `TOOLS CHUNKS PACE_MS`."""
    start, first, tokens = perf_counter(), 0.0, 0
    if server == "orca":
        headers = {"Authorization": f"Bearer {KEY}", "Accept": "text/event-stream"}
        request = http.post("/api/runs", json={"profile": "bench", "prompt": prompt}, headers=headers)
        kind, wanted, text = "type", "assistant", "message"
    else:
        request = http.post("/agents/bench/runs", data={"message": prompt, "stream": "true"})
        kind, wanted, text = "event", "RunContent", "content"
    async with request as response:
        response.raise_for_status()
        async for line in response.content:
            if line.startswith(b"data:") and (event := json.loads(line[5:])).get(kind) == wanted and event.get(text):
                first = first or perf_counter() - start
                tokens += event[text].count(TOKEN)
    if tokens != int(prompt.split()[1]):
        raise RuntimeError(f"{server}: {tokens} tokens arrived for {prompt!r}")
    return first
