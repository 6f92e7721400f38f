"""Schemathesis, seeded. ORCA_FUZZ_EXAMPLES and ORCA_FUZZ_SEED make it look harder."""

import itertools
import os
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

from tests.doors.belongings import Belongings, operations
from tests.doors.conformance import CHECKS

EXAMPLES, SEED = int(os.environ.get("ORCA_FUZZ_EXAMPLES", 4)), int(os.environ.get("ORCA_FUZZ_SEED", 1))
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
    owner, succeeded = Belongings(fleet), set()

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

            case.validate_response(answer, checks=CHECKS)
            if answer.status_code < 300:
                succeeded.add(operation.id)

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
