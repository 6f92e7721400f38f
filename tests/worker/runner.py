"""The runner's side of docs/worker-protocol.md, for a test to play."""

import asyncio
import json
import time

from aiohttp import web

REGISTRATION_TOKEN = "registration-token"


class PlayedRunner:
    def __init__(self, model):
        self.model, self.url = model, ""
        self.refusal = None
        """The status that polls get, if not 200."""
        self.polls, self.registrations, self.downloads = [], [], 0
        self.answers, self.finished, self.to_drop = {}, set(), set()
        self._commands = []
        self.app = web.Application()
        self.app.router.add_post("/runner/worker/register", self._register)
        self.app.router.add_get("/runner/worker/commands", self._poll)
        self.app.router.add_post("/runner/worker/commands/{number}", self._upload)
        self.app.router.add_get("/session/state/conversation", self._download)
        self.app.router.add_post("/gateway/chat/completions", model.handle)

    def send(self, command):
        self._commands.append(command | {"id": len(self._commands) + 1})
        return len(self._commands)

    def run(self, prompt, run_id, checkpoint=None, session_id="sess-1"):
        envelope = {
            "sessionId": session_id,
            "runId": run_id,
            "profile": {"name": "agent", "runtime": "general", "systemPrompt": "", "tools": [], "model": "openai:mock"},
            "subtask": {"title": "", "prompt": prompt, "files": []},
            "sessionUrl": f"{self.url}/session",
            "sessionMcpUrl": f"{self.url}/session/mcp",
            "mcpServers": [],
            "toolkit": [],
            "token": "session-token",
            "gateway": {"url": f"{self.url}/gateway", "provider": "openai", "model": "mock", "dialect": "chat"},
            "checkpoint": checkpoint,
            "runtimeSessionId": None,
        }
        envelope["gateway"]["maxOutputTokens"] = None
        return self.send({"type": "run", "envelope": envelope})

    async def _register(self, request):
        self.registrations.append((request.headers["Authorization"], await request.json()))
        return web.json_response({"dialects": []}, status=401 if self.refusal == 401 else 200)

    async def _poll(self, request):
        self.polls.append((time.monotonic(), request.headers["Authorization"]))
        while not self.refusal:
            later = self._commands[int(request.query["after"]) :]
            if waiting := [command for command in later if command["id"] not in self.answers]:
                return web.json_response(waiting)
            await asyncio.sleep(0.01)
        return web.json_response({"error": "refused"}, status=self.refusal)

    async def _upload(self, request):
        number = int(request.match_info["number"])
        events = self.answers[number] = []

        async def read():
            async for line in request.content:
                events.extend(map(json.loads, filter(bytes.strip, [line])))

        reading = asyncio.ensure_future(read())
        try:
            while not (reading.done() or number in self.to_drop):
                await asyncio.sleep(0.01)
        finally:
            reading.cancel()
        if number in self.to_drop:
            request.transport.close()
        self.finished.add(number)
        return web.Response(status=204)

    async def _download(self, _request):
        self.downloads += 1
        return web.json_response({"error": "it is missing from the store"}, status=404)
