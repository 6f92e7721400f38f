"""A reply that its provider stopped must not pass for a whole answer."""

import json

import pytest
from aiohttp import web

from tests.support.model import MockModel, mock_model

ENDINGS = {
    "completions": lambda reason: [{"choices": [{"delta": {}, "finish_reason": reason}]}],
    "messages": lambda reason: [{"type": "message_delta", "delta": {"stop_reason": reason}}, {"type": "message_stop"}],
    "responses": lambda reason: [
        {"type": "response.incomplete", "response": {"incomplete_details": {"reason": reason}}}
    ],
}


class Stopping(MockModel):
    """Stops at once, for the reason that is the model's name."""

    async def handle(self, request):
        events = ENDINGS[request.path.rpartition("/")[2]]((await request.json())["model"])
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        return web.Response(text=body, content_type="text/event-stream")


@pytest.fixture(scope="module")
def api(new_fleet):
    with mock_model(model=Stopping()) as model:
        env = model.anthropic_env | {"ORCA_OPENAI_API": "responses"}
        with new_fleet(model=model, env=env, policy={"sandboxes": {"warm": 0}}) as fleet:
            yield fleet.api


@pytest.mark.parametrize("name", ["groq:content_filter", "anthropic:refusal", "openai:content_filter"])
def test_a_filtered_reply_fails_the_run_with_the_reason(api, name):
    run = api.run(api.profile(model=name, workerMode="static"), "hello")

    assert run.error.endswith(f"stopped the reply: {name.partition(':')[2]}")


@pytest.mark.parametrize(
    "name",
    ["groq:length", "anthropic:max_tokens", "anthropic:model_context_window_exceeded", "openai:max_output_tokens"],
)
def test_a_reply_that_ran_out_of_room_is_kept_and_flagged(api, name):
    run = api.run(api.profile(model=name, workerMode="static"), "hello")

    assert (run.answer, run.progress.startswith("the model stopped at")) == ("", True)
