import pytest

from tests.support.fleet import Fleet

pytestmark = pytest.mark.smoke

# Each is the runner's ORCA_OPENAI_API, and a profile's runtime and model. llama-server ignores the model's name.
WAYS = {
    "general-chat": ("chat", "general", "openai:small"),
    "general-messages": ("chat", "general", "anthropic:small"),
    "general-responses": ("responses", "general", "openai:small"),
    "claude": ("chat", "claude", "small"),
    "codex": ("chat", "codex", "small"),
}


@pytest.fixture(scope="module")
def apis(llama, tmp_path_factory):
    def fleet(dialect):
        return Fleet(tmp_path_factory.mktemp("fleet"), llama, env={"ORCA_OPENAI_API": dialect}, shared_worker=False)

    with fleet("chat") as chat, fleet("responses") as responses:
        yield {"chat": chat.api, "responses": responses.api}


def agent(apis, way, tools):
    dialect, runtime, model = WAYS[way]
    limits = {"maxOutputTokens": 80, "maxTurns": 8}
    spec = {"runtime": runtime, "model": model, "systemPrompt": "Answer in one sentence.", "limits": limits}
    return apis[dialect], apis[dialect].profile(tools=tools, **spec)


def tokens_read(run):
    return sum(event["usage"]["inputTokens"] + event["usage"]["cacheReadTokens"] for event in run.of("usage"))


@pytest.mark.parametrize("way", WAYS)
def test_a_real_model_streams_an_answer_and_is_sent_the_conversation_again(apis, way):
    api, profile = agent(apis, way, tools=[])

    first = api.run(profile, "What is the capital of France?")
    second = api.run(profile, "Name a river in that city.", first.session)

    assert "Paris" in first.answer
    assert first.answer == "".join(event["message"] for event in first.of("assistant"))
    assert second.answer.strip()
    assert 0 < tokens_read(first) < tokens_read(second)


NO_NAMESPACES = pytest.mark.xfail(reason="llama.cpp skips the namespaces that Codex lists its tools in")


@pytest.mark.parametrize("way", [pytest.param(way, marks=[NO_NAMESPACES] * (way == "codex")) for way in WAYS])
def test_a_real_model_calls_a_tool(apis, way):
    api, profile = agent(apis, way, tools=["time_now"])

    run = api.run(profile, "Call the time_now tool.")

    assert [event["toolName"] for event in run.of("tool_call")][:1] == ["time_now"], run.events
    assert "now" in run.outputs[0]
    assert run.answer.strip()
