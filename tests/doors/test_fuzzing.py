"""Schemathesis, seeded. ORCA_FUZZ_EXAMPLES and ORCA_FUZZ_SEED make it look harder."""

import itertools
import json
import os
import random
import re
from contextlib import suppress
from unittest import SkipTest
from urllib.parse import quote

import hypothesis
import pytest
import requests
import schemathesis
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.core.failures import FailureGroup

from tests.doors.belongings import Belongings, operations
from tests.doors.conformance import CHECKS
from tests.support.api import unique

EXAMPLES, SEED = int(os.environ.get("ORCA_FUZZ_EXAMPLES", 4)), int(os.environ.get("ORCA_FUZZ_SEED", 1))
JSON = "application/json"
ODD_IDS = ("\0", "é" * 300)
REDEFINING = ("create_profile", "replace_profile")


@pytest.fixture(scope="session")
def cases(description):
    """Drawn once for both databases, since drawing is what takes the time."""
    schema, drawn = schemathesis.openapi.from_dict(description), []
    # A profile that was made up is stored only after the last run has started, so none is ever run.
    for operation in sorted(operations(description), key=lambda one: one.method == "delete" or one.id in REDEFINING):
        for mode in GenerationMode:
            drawn += [(operation, case) for case in draw(schema[operation.path][operation.method].as_strategy(mode))]
    return drawn


def draw(strategy):
    drawn = []

    @hypothesis.seed(SEED)
    @hypothesis.settings(
        max_examples=EXAMPLES,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def keep(case):
        drawn.append(case)

    with suppress(Unsatisfiable, SkipTest):
        keep()
    return drawn


def with_own_urls(value, url):
    """Some routes fetch a URL that they are given, and they must be given only ours."""
    if isinstance(value, dict):
        return {name: with_own_urls(one, url) for name, one in value.items()}
    if isinstance(value, list):
        return [with_own_urls(one, url) for one in value]
    return url if isinstance(value, str) and re.search(r"https?://", value, re.IGNORECASE) else value


def test_no_generated_request_gets_a_5xx_or_an_answer_that_is_not_described(fleet, cases):
    owner, succeeded, failures = Belongings(fleet), set(), {}

    with requests.Session() as http:
        http.trust_env = False
        for index, (operation, case) in enumerate(cases):
            case.body = with_own_urls(case.body, owner.own_url)
            # Made-up ids seldom get past a 404, so most requests are about things that exist.
            if index % 4:
                case.path_parameters = owner.parameters(operation)
                if isinstance(case.body, dict):
                    case.body |= {
                        name: owner.name for name in ("profile", "model") if name in (owner.body(operation) or ())
                    }
            key = owner.chat.token if operation.takes_chat_key else owner.api.key
            headers = {"Authorization": f"Bearer {key}", "X-Tenant-ID": owner.tenant}
            answer = case.call(fleet.conductors[0].url, http, headers, timeout=90, allow_redirects=False)

            try:
                case.validate_response(answer, checks=CHECKS)
            except FailureGroup as failure:
                failures.setdefault(operation.id, failure.message)
            if answer.status_code < 300:
                succeeded.add(operation.id)

    assert not failures, "\n".join(failures.values())
    assert len(succeeded) > 0.7 * len({operation.id for operation, _ in cases})


def test_no_id_is_odd_enough_for_a_5xx(fleet, description):
    owner = Belongings(fleet)
    public = fleet.client(owner.chat.token)

    for operation in operations(description):
        real = owner.parameters(operation)
        for name, odd in itertools.product(real, ODD_IDS):
            path = operation.path.format(**real | {name: quote(odd)})
            client = public if operation.takes_chat_key else owner.api

            answer = client.request(operation.method, path, json=owner.body(operation))

            assert answer.status_code < 500, (operation, name, answer.text)
            assert str(answer.status_code) in operation.spec["responses"], (operation, name)


def mutants(value, odd):
    """The value with each of its parts in turn replaced by `odd`."""
    yield odd
    if isinstance(value, dict):
        yield from (value | {name: one} for name in value for one in mutants(value[name], odd))
    elif isinstance(value, list):
        yield from ([one, *value[1:]] for one in mutants(value[0], odd))


def test_a_damaged_json_rpc_message_is_never_the_servers_fault(bare_fleet):
    api = bare_fleet.client(tenant=unique("team"))
    a2a, options = f"/a2a/{api.profile()}", {"historyLength": 1, "acceptedOutputModes": ["image/png"]}
    message = {"messageId": "1", "contextId": "none", "role": "ROLE_USER", "parts": [{"data": {"a": 1}}]}
    listing = {"pageSize": 1, "pageToken": "0", "status": 1, "statusTimestampAfter": "2020-01-01T00:00:00Z"}
    valid = [
        (a2a, "1.0", "SendStreamingMessage", {"message": message}),
        (a2a, "0.3", "message/send", {"message": message | {"role": "user"}, "configuration": options}),
        (a2a, "1.0", "ListTasks", listing),
        (a2a, "0.3", "tasks/get", {"id": "none", "historyLength": 1}),
        ("/mcp", "", "tools/call", {"name": "none", "arguments": {"prompt": "hi"}, "_meta": {"progressToken": 1}}),
        ("/mcp", "", "tools/list", {"cursor": "0"}),
    ]
    every = [
        (path, version, one)
        for path, version, method, params in valid
        # A number past 32 bits is left out: the A2A SDK's own translation from 0.3 calls it an internal error.
        for odd in (None, -1, 2**31 - 1, 0.5, "", "\0", "٣", "x" * 300, [], {}, [[]])
        for one in mutants({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, odd)
    ]

    for path, version, one in random.Random(SEED).sample(every, min(len(every), 50 * EXAMPLES)):
        answer = api.post(path, content=json.dumps(one), headers={"A2A-Version": version, "Content-Type": JSON})

        assert answer.status_code < 500, one
        assert "-32603" not in answer.text, one
