"""One of everything that a tenant can own, and a valid request about it for each operation of the description."""

import re
from typing import NamedTuple

from tests.doors.chat import Chat
from tests.support.api import unique
from tests.support.model import call, say, script

_ORDER = ("get", "options", "post", "patch", "put", "delete")


class Operation(NamedTuple):
    method: str
    path: str
    spec: dict

    @property
    def id(self):
        return self.spec["operationId"]

    @property
    def takes_chat_key(self):
        return self.spec.get("security") == [{"chatKey": []}]

    def __repr__(self):
        return f"{self.method.upper()} {self.path}"


def operations(description):
    """In an order in which none takes away what a later one needs."""
    found = [
        Operation(method, path, spec) for path, item in description["paths"].items() for method, spec in item.items()
    ]
    last = ("unpublish_profile", "end_profile_sessions", "delete_profile", "purge_tenant")
    return sorted(
        found, key=lambda one: (_ORDER.index(one.method), one.id in last and 1 + last.index(one.id), -len(one.path))
    )


class Belongings:
    def __init__(self, fleet):
        self.tenant, self.name, self.content = unique("owner"), unique("name"), unique("content")
        self.api = api = fleet.client(tenant=self.tenant)
        self.own_url = f"{fleet.model.url}/nothing"
        name, text = self.name, self.content

        def create(path, **body):
            return api.ok("POST", f"/api/{path}", 201, json=body)

        create("secrets", name=name, plaintext="x", description=text)
        create("mcp-servers", name=name, url=self.own_url, description=text)
        create("skills", name=name, body=text, description=text)
        api.ok("PUT", f"/api/skills/{name}/resources/{name}", content=text)
        api.ok("PUT", f"/api/storage/objects/{name}", content=text)
        api.profile(name=name, workerMode="static", description=text, approvals=["time_now"])
        self.unpublished = api.profile()
        self.chat = Chat.publishing(fleet, api, name, rateLimitRpm=10_000)
        run, public = api.run(name, script(say(text))), self.chat.say(script(say(text)))
        self._waiting = api.submit(name, script(call("time_now")))
        self.ids = {
            "run_id": run.id,
            "response_id": f"resp_{run.id}",
            "session_id": run.session,
            "approval_id": api.until(self._waiting, "approval")["approval"]["id"],
            "memory_id": create(f"profiles/{name}/memories", rawInput=text)["id"],
            "key_id": api.new_key()["id"],
            "chat_key_id": create(f"profiles/{name}/keys")["id"],
            "public_run_id": public["public_run_id"],
            "conversation_id": public["conversation_id"],
            "tenant": self.tenant,
            **dict.fromkeys(("name", "agent", "skill", "key", "path", "route"), name),
        }

    def parameters(self, operation):
        special = {"decide_approval": {"run_id": self._waiting.id}, "publish_profile": {"name": self.unpublished}}
        known = self.ids | special.get(operation.id, {})
        wanted = re.findall(r"{(\w+)}", operation.path)
        assert known.keys() >= set(wanted), f"{operation}: give Belongings an object for its path parameters"
        return {name: known[name] for name in wanted}

    def body(self, operation):
        """None for an operation that needs none."""
        name, skill = self.name, {"body": "Do this.", "description": "A skill."}
        bodies = {
            "submit_run": {"profile": name, "prompt": "hi"},
            "create_session": {"profile": name},
            "decide_approval": {"approve": False},
            "create_profile": {"name": "new"},
            "create_secret": {"name": "new", "plaintext": "x"},
            "replace_secret": {"plaintext": "x"},
            "create_mcp_server": {"name": "new", "url": self.own_url},
            "replace_mcp_server": {"url": self.own_url},
            "test_mcp_server": {"name": name},
            "create_skill": {"name": "new", **skill},
            "replace_skill": skill,
            "create_memory": {"rawInput": "a fact"},
            "send_chat_message": {"message": "hi"},
            "stream_chat_message": {"message": "hi"},
            "create_chat_completion": {"model": name, "messages": [{"role": "user", "content": "hi"}]},
            "create_response": {"model": name, "input": "hi"},
            "call_mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
            "call_a2a": {"jsonrpc": "2.0", "id": 1, "method": "tasks/get", "params": {"id": self.ids["run_id"]}},
        }
        return bodies.get(operation.id, {} if "requestBody" in operation.spec else None)

    def ask(self, client, operation):
        path = operation.path.format(**self.parameters(operation))
        query = {one["name"]: "content" for one in operation.spec.get("parameters", ()) if _must_give(one)}
        return client.request(operation.method, path, params=query, json=self.body(operation))


def _must_give(parameter):
    return parameter["in"] == "query" and parameter.get("required")
