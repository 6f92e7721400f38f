"""The doors while a conductor stops, and while the store is away."""

import signal
from concurrent.futures import ThreadPoolExecutor

from tests.doors.chat import Chat, frames
from tests.support.api import sse_events, unique
from tests.support.model import say, script
from tests.support.postgres import postgres_server
from tests.support.waiting import eventually


def test_a_stopping_conductor_leaves_each_caller_a_way_to_its_answer(new_fleet, model):
    with new_fleet(conductors=2) as fleet, ThreadPoolExecutor(5) as pool:
        here, there = fleet.apis
        agent, gates = here.profile(workerMode="static"), [unique("gate") for _ in range(5)]
        chat = Chat.publishing(fleet, here, agent)
        public, prompts = fleet.client(chat.token), [script(say("hi", gate=gate)) for gate in gates]

        def rpc(method, prompt):
            message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": prompt}]}
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"message": message}}
            return here.post(f"/a2a/{agent}", json=request, headers={"A2A-Version": "1.0"})

        *resumable, completion = (
            pool.submit(public.post, chat.path, json={"message": prompts[0]}),
            pool.submit(public.post, f"{chat.path}/stream", json={"message": prompts[1]}),
            pool.submit(rpc, "SendMessage", prompts[2]),
            pool.submit(rpc, "SendStreamingMessage", prompts[3]),
            pool.submit(here.post, "/v1/responses", json={"model": agent, "input": prompts[4]}),
        )
        eventually(lambda: model.streaming >= set(gates))

        fleet.conductors[0].send(signal.SIGTERM)
        waited, streamed, sent, subscribed = (one.result(60) for one in resumable)
        for gate in gates:
            model.open(gate)

        assert completion.result(60).json()["status"] == "completed"
        assert fleet.conductors[0].wait() == 0
        assert waited.status_code == 504
        for run in (waited.json()["public_run_id"], streamed.headers["x-public-run-id"]):
            *_, done = frames(fleet.client(chat.token, conductor=1).get(f"{chat.path}/runs/{run}/stream"))
            assert done.data["message"] == "hi"
        for task in (sent.json()["result"]["task"], next(sse_events(subscribed))["result"]["task"]):
            assert task["status"]["state"] == "TASK_STATE_WORKING"
            eventually(lambda task=task: there.read(f"/api/runs/{task['id']}")["status"] == "ok")


def test_with_the_store_away_each_door_says_so_in_its_own_shape(new_fleet):
    with postgres_server() as server, new_fleet(database_url=server.database(), runners=0) as fleet:
        api = fleet.api
        published = api.ok("POST", "/api/profiles/demo/publish", 201)
        public = fleet.client(api.ok("POST", "/api/profiles/demo/keys", 201)["token"])

        server.stop()

        refusal = public.ok("POST", f"/v1/chat/default/{published['slug']}", 502, json={"message": "hi"})
        assert refusal == {"error": "upstream", "message": "the agent could not answer"}
        assert api.ok("GET", "/v1/models", 503)["error"]["type"] == "server_error"
        assert "retry-after" in api.post("/a2a/demo", json={}).headers
        listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        assert "the database is unavailable" in api.post("/mcp", json=listing).text
