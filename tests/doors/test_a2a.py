from contextlib import AsyncExitStack, aclosing

import httpx
import pytest
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.helpers import get_artifact_text, get_message_text, new_data_part, new_text_part, new_url_part
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors

from tests.support.api import unique
from tests.support.model import call, fail, say, script, seen

pytestmark = pytest.mark.anyio
WORKING, COMPLETED = a2a.TASK_STATE_WORKING, a2a.TASK_STATE_COMPLETED


@pytest.fixture
async def connect(fleet, key, agent):
    async with AsyncExitStack() as clients:

        async def connect(conductor=0, key=key, agent=agent, version="1.0", **options):
            http = httpx.AsyncClient(
                headers={"Authorization": f"Bearer {key}"}, timeout=90, trust_env=False, verify=False
            )
            await clients.enter_async_context(http)
            card = await A2ACardResolver(http, f"{fleet.conductors[conductor].url}/a2a/{agent}").get_agent_card()
            (interface,) = (one for one in card.supported_interfaces if one.protocol_version == version)
            card.ClearField("supported_interfaces")
            card.supported_interfaces.append(interface)
            return await create_client(card, ClientConfig(httpx_client=http, **{"streaming": False} | options))

        yield connect


def message(*parts, **fields):
    parts = [new_text_part(part) if isinstance(part, str) else part for part in parts]
    fields = {"message_id": unique("message")} | fields
    return a2a.SendMessageRequest(message=a2a.Message(role=a2a.ROLE_USER, parts=parts, **fields))


async def send(client, *parts, **fields):
    (answer,) = [one async for one in client.send_message(message(*parts, **fields))]
    return answer.task


def text_of(events):
    """As a client that follows `append` would have it."""
    text = ""
    for event in events:
        if event.HasField("task"):
            text = "".join(get_artifact_text(artifact) for artifact in event.task.artifacts)
        elif event.HasField("artifact_update"):
            text = (text if event.artifact_update.append else "") + get_artifact_text(event.artifact_update.artifact)
    return text


async def test_the_card_describes_the_profile_at_the_address_that_the_caller_used(fleet, key, agent):
    proxied = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "agents.example"}

    card = fleet.client(key).ok("GET", f"/a2a/{agent}/.well-known/agent-card.json", headers=proxied)

    assert (card["name"], card["description"], card["capabilities"]["streaming"]) == (agent, "Answers in tests.", True)
    assert {one["url"] for one in card["supportedInterfaces"]} == {f"https://agents.example/a2a/{agent}"}
    assert card["securitySchemes"]["apiKey"]["httpAuthSecurityScheme"] == {"scheme": "Bearer"}


@pytest.mark.parametrize("version", ["1.0", "0.3"])
async def test_a_context_is_a_session_on_any_conductor(api, connect, version):
    here, there = await connect(version=version), await connect(1, version=version, streaming=True)

    first = await send(here, "one", new_data_part({"city": "Oslo"}), message_id="m1")
    events = [event async for event in there.send_message(message("two", context_id=first.context_id))]

    assert (first.status.state, first.history[0].message_id) == (COMPLETED, "m1")
    assert [one["id"] for one in api.read("/api/sessions")] == [first.context_id]
    assert seen(text_of(events))["prompts"] == ['one\n{"city":"Oslo"}', "two"]
    assert (events[0].task.status.state, events[-1].status_update.status.state) == (WORKING, COMPLETED)
    assert events[-2].artifact_update.last_chunk
    assert await there.get_task(a2a.GetTaskRequest(id=first.id)) == first


async def test_a_task_shows_at_once_on_another_conductor_to_its_tenant_and_agent_only(api, connect, strangers_key):
    task = await send(await connect(polling=True), script(say("...", gate=unique("never"))))
    there = await connect(1)

    got = await there.get_task(a2a.GetTaskRequest(id=task.id, history_length=0))

    assert (got.status.state, list(got.history)) == (WORKING, [])
    for outsider in (await connect(1, strangers_key, streaming=True), await connect(1, agent=api.profile())):
        with pytest.raises(errors.TaskNotFoundError):
            await outsider.get_task(a2a.GetTaskRequest(id=task.id))
        with pytest.raises(errors.TaskNotFoundError):
            await outsider.cancel_task(a2a.CancelTaskRequest(id=task.id))
        with pytest.raises(errors.InvalidParamsError):
            await send(outsider, "mine now", context_id=task.context_id)
        assert not (await outsider.list_tasks(a2a.ListTasksRequest(context_id=task.context_id))).tasks
    with pytest.raises(errors.TaskNotFoundError):
        await anext((await connect(1, strangers_key, streaming=True)).subscribe(a2a.SubscribeToTaskRequest(id=task.id)))
    for _twice in range(2):
        assert (await there.cancel_task(a2a.CancelTaskRequest(id=task.id))).status.state == a2a.TASK_STATE_CANCELED


@pytest.mark.parametrize("version", ["1.0", "0.3"])
async def test_a_task_outlives_its_stream_and_a_new_subscriber_misses_nothing(model, connect, version):
    gate, options = unique("gate"), {"streaming": True, "version": version}
    request = message(script(say("a", gate=gate) | call("time_now"), say("b")))
    async with aclosing((await connect(**options)).send_message(request)) as stream:
        subscription = a2a.SubscribeToTaskRequest(id=(await anext(stream)).task.id)
        while not (await anext(stream)).HasField("artifact_update"):
            pass
    there, events = await connect(1, **options), []

    async for event in there.subscribe(subscription):
        events.append(event)
        model.open(gate)

    assert (text_of(events[:1]), text_of(events)) == ("a", "a\n\nb")
    assert "calling time_now" in [get_message_text(event.status_update.status.message) for event in events]
    assert events[-1].status_update.status.state == COMPLETED
    with pytest.raises(errors.UnsupportedOperationError, match="has ended"):
        await anext(there.subscribe(subscription))


async def test_a_message_sent_again_gets_the_task_that_it_started(connect):
    here, there = await connect(), await connect(1)

    first = await send(here, "hello", message_id="1")

    assert await send(there, "hello", message_id="1") == first
    assert (await send(there, "another text", message_id="1")).id != first.id


async def test_tasks_are_listed_by_state_and_in_pages(connect):
    client = await connect()
    done, failed = await send(client, "hello"), await send(client, script(fail(400, "no luck")))

    first = await client.list_tasks(a2a.ListTasksRequest(page_size=1))
    second = await client.list_tasks(a2a.ListTasksRequest(page_token=first.next_page_token, include_artifacts=True))

    assert (failed.status.state, "no luck" in get_message_text(failed.status.message)) == (a2a.TASK_STATE_FAILED, True)
    assert ([*first.tasks, *second.tasks], first.total_size, second.next_page_token) == ([failed, done], 2, "")
    assert list((await client.list_tasks(a2a.ListTasksRequest(status=a2a.TASK_STATE_FAILED))).tasks) == [failed]
    later = a2a.ListTasksRequest(status_timestamp_after=failed.status.timestamp)
    assert list((await client.list_tasks(later)).tasks) == [failed]


async def test_what_cannot_be_done_gets_its_own_error(model, connect):
    client = await connect()
    done, pushed = await send(client, "hello"), message("hi")
    pushed.configuration.task_push_notification_config.url = model.url

    with pytest.raises(errors.TaskNotCancelableError):
        await client.cancel_task(a2a.CancelTaskRequest(id=done.id))
    with pytest.raises(errors.UnsupportedOperationError, match="give its contextId"):
        await send(client, "more", task_id=done.id)
    with pytest.raises(errors.InvalidParamsError, match="leave contextId out"):
        await send(client, "hi", context_id="made-up")
    with pytest.raises(errors.ContentTypeNotSupportedError, match="file parts"):
        await send(client, new_url_part("file.pdf"))
    with pytest.raises(errors.ContentTypeNotSupportedError, match="text/plain"):
        await send(await connect(accepted_output_modes=["image/png"]), "hi")
    with pytest.raises(errors.PushNotificationNotSupportedError):
        await anext(client.send_message(pushed))


async def test_overload_is_a_status_and_malformed_requests_are_json_rpc_errors(fleet, tenant, key, agent):
    fleet.api.ok("PUT", f"/api/tenants/{tenant}/limits", json={"maxConcurrentRuns": 0})
    http, hello = fleet.client(key), {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "hi"}]}

    def ask(method, params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return http.post(f"/a2a/{agent}", json=request, headers={"A2A-Version": "1.0"})

    overloaded = ask("SendMessage", {"message": hello})
    assert (overloaded.status_code, "retry-after" in overloaded.headers) == (429, True)
    for method, params, code in [("SendMessage", {"message": 1}, -32602), ("GetTask", {}, -32602), ("x", {}, -32601)]:
        assert ask(method, params).json()["error"]["code"] == code
