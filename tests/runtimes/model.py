"""The mock provider, for all three runtimes: a script names tools as the runner does, whichever runtime reads it."""

from tests.support.model import MockModel

MODELS = {"general": "openai:mock", "claude": "claude-sonnet-4-6", "codex": "gpt-6-sol"}


def offered_tools(body):
    """Each tool of a request under its whole name, with the fields that a call to it needs."""
    tools = {}
    for tool in body.get("tools") or ():
        if tool.get("type") == "namespace":
            for inner in tool["tools"]:
                fields = {"name": inner["name"], "extra": {"namespace": tool["name"]}}
                tools[f"{tool['name']}__{inner['name']}"] = fields
        else:
            name = tool.get("function", tool).get("name") or tool["type"]
            tools[name] = {"name": name}
    return tools


class RuntimesModel(MockModel):
    def named(self, one_call, body):
        tools = offered_tools(body)
        return one_call | (tools.get(f"mcp__runner__{one_call['name']}") or tools.get(one_call["name"]) or {})
