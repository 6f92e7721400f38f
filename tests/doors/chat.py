"""A public caller of the chat gateway."""

import json
import re
from contextlib import contextmanager
from typing import NamedTuple

INTERNAL = re.compile(r"sess-[0-9a-f]{8}|run-[0-9a-f]{8}")


class Frame(NamedTuple):
    id: str
    name: str
    data: dict


def frames(response):
    fields = {}
    for line in response.iter_lines():
        assert not INTERNAL.search(line)
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
        elif "data" in fields:
            yield Frame(fields["id"], fields["event"], json.loads(fields.pop("data")))


class Chat:
    """Its requests go to the two conductors in turn, and no answer may hold an internal id."""

    def __init__(self, fleet, published, token):
        self.path, self.token = f"/v1/chat/{published['tenantId']}/{published['slug']}", token
        self._clients = [fleet.client(token, conductor=index) for index in (0, 1)]

    @classmethod
    def of(cls, fleet, api, profile):
        token = api.ok("POST", f"/api/profiles/{profile}/keys", 201)["token"]
        return cls(fleet, api.read(f"/api/profiles/{profile}/published"), token)

    @classmethod
    def publishing(cls, fleet, api, profile, **settings):
        api.ok("POST", f"/api/profiles/{profile}/publish", 201, json=settings)
        return cls.of(fleet, api, profile)

    def _next(self):
        self._clients.reverse()
        return self._clients[0]

    def request(self, method, path="", **options):
        response = self._next().request(method, self.path + path, **options)
        assert not INTERNAL.search(response.text + str(response.headers))
        return response

    def ok(self, method, path="", status=200, **options):
        response = self.request(method, path, **options)
        assert response.status_code == status, response.text
        return response.json()

    def say(self, message, conversation=None, status=200, **fields):
        return self.ok("POST", "", status, json={"message": message, "conversation_id": conversation, **fields})

    @contextmanager
    def stream(self, method, path, **options):
        with self._next().stream(method, self.path + path, **options) as response:
            assert response.status_code == 200, response.read()
            assert not INTERNAL.search(str(response.headers))
            yield response.headers, frames(response)

    def all_frames(self, method, path, **options):
        with self.stream(method, path, **options) as (_, events):
            return list(events)
