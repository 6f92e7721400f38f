"""A conversation cannot carry in what the gateway refuses among a request's tools."""

import json

import pytest

from orca_core.errors import Forbidden
from orca_core.profiles import Profile
from orca_runner.gateway.admission import admit

SEARCH = {"type": "web_search"}
ADDITION = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": {"type": "web_search_20250305"}}}


@pytest.mark.parametrize(
    ("dialect", "fields"),
    [
        ("responses", {"input": [{"type": "additional_tools", "role": "developer", "tools": [SEARCH]}]}),
        ("responses", {"input": [{"type": "tool_search_output", "tools": [SEARCH]}]}),
        ("responses", {"input": [{"type": "configuration_update", "tools": {"add": [SEARCH]}}]}),
        ("responses", {"input": [{"type": "item_reference", "id": "msg_1"}]}),
        ("responses", {"input": [{"id": "msg_1"}]}),
        ("responses", {"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "file-1"}]}]}),
        ("messages", {"messages": [{"role": "system", "content": [ADDITION]}]}),
        ("messages", {"messages": [{"role": "assistant", "content": [{"type": "server_tool_use", "name": "x"}]}]}),
        ("messages", {"messages": [], "context_management": {"edits": [{"type": "compact_20260112"}]}}),
    ],
)
def test_provider_side_tools_and_stored_content_are_refused_inside_a_conversation(dialect, fields):
    profile = Profile(name="agent", model="openai:mock")

    with pytest.raises(Forbidden, match="the gateway passes on"):
        admit(json.dumps({"model": "mock", **fields}).encode(), profile, dialect)
