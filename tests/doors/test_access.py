"""Walks the description, so that a new route with no key check or no tenant check fails here."""

import asyncio

import pytest
import schemathesis
from fastapi.routing import iter_route_contexts

from orca_conductor import app
from orca_core.store import tenants
from orca_core.store.database import open_database
from tests.doors.belongings import Belongings, operations
from tests.doors.chat import Chat
from tests.doors.conformance import CHECKS
from tests.support.api import unique

# Static files, and the dashboard's exchange of a one-time code.
UNDESCRIBED = {"/", "/ui/{name}", "/api/sign-ins", "/api/openapi.yaml", "/api/docs", "/api/docs/{asset}"}
KEYLESS = {"check_health", "preflight_chat", "preflight_chat_route"}
OPEN_TO_VIEWERS = {"create_sign_in_link"}
# They name something that need not exist, so they act on the caller's own tenant in place of giving 404.
NEVER_404 = {"put_object", "delete_object", "end_profile_sessions"}


@pytest.fixture(scope="module")
def owner(fleet):
    return Belongings(fleet)


@pytest.fixture(scope="module")
def keyed(description):
    return [operation for operation in operations(description) if operation.id not in KEYLESS]


def rows_of(fleet, tenant):
    def dump(connection):
        queries = {table.name: table.select().filter_by(tenant=tenant) for table in tenants.tables(connection)}
        return {name: sorted(map(repr, connection.execute(query))) for name, query in queries.items()}

    async def read():
        async with open_database(fleet.database_url) as store:
            return await store.read(dump)

    return asyncio.run(read())


def test_every_route_is_described(description):
    routes = list(iter_route_contexts(app.api(None).routes))
    served = {(method.lower(), route.path_format) for route in routes for method in route.methods or ["ANY"]}
    described = {(operation.method, operation.path) for operation in operations(description)}

    assert {path for method, path in served - described if method != "head"} == UNDESCRIBED
    assert described <= served
    assert {operation.id for operation in operations(description) if not operation.spec.get("security")} == KEYLESS


def test_every_route_needs_a_key_of_its_own_kind(fleet, owner, keyed):
    nobody, guesser, public = fleet.client("none"), fleet.client("ao_live_guess"), fleet.client(owner.chat.token)
    del nobody.headers["authorization"]

    for operation in keyed:
        for client in (nobody, guesser, owner.api if operation.takes_chat_key else public):
            assert owner.ask(client, operation).status_code == 401, operation


def test_a_viewer_changes_nothing(fleet, owner, keyed):
    viewer = fleet.client(owner.api.new_key("viewer")["token"])
    before = rows_of(fleet, owner.tenant)

    for operation in keyed:
        if not operation.takes_chat_key and operation.id not in OPEN_TO_VIEWERS:
            status = owner.ask(viewer, operation).status_code
            assert status in ((200, 403) if operation.method == "get" else (403,)), operation

    assert rows_of(fleet, owner.tenant) == before


def test_another_tenant_sees_nothing_and_changes_nothing(fleet, owner, keyed):
    other = fleet.client(tenant=unique("other"))
    stranger = fleet.client(other.new_key("owner")["token"], conductor=1)
    public = fleet.client(Chat.publishing(fleet, other, other.profile()).token, conductor=1)
    before = rows_of(fleet, owner.tenant)

    for operation in keyed:
        answer = owner.ask(public if operation.takes_chat_key else stranger, operation)
        if "Needs the admin key" in operation.spec.get("description", ""):
            assert answer.status_code == 403, operation
        elif "{" in operation.path and operation.id not in NEVER_404:
            assert answer.status_code == 404, operation
        else:
            assert answer.is_success or answer.status_code == 404, (operation, answer.text)
        sent = f"{answer.request.url} {answer.request.content}"
        traces = [one for one in (owner.content, *owner.ids.values()) if one in answer.text and one not in sent]
        assert not traces, operation

    assert rows_of(fleet, owner.tenant) == before


def test_the_same_requests_succeed_for_the_owner_as_the_description_says(fleet, description, keyed):
    owner, schema = Belongings(fleet), schemathesis.openapi.from_dict(description)

    for operation in keyed:
        answer = owner.ask(fleet.client(owner.chat.token) if operation.takes_chat_key else owner.api, operation)

        assert answer.is_success, (operation, answer.text)
        case = schema[operation.path][operation.method].Case(path_parameters=owner.parameters(operation))
        case.validate_response(answer, checks=CHECKS)
