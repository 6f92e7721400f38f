"""What a worker is told for one run."""

from dataclasses import dataclass, field
from functools import partial

from orca_core import events, lazy
from orca_core.codec import dumps, loads
from orca_core.envelope import Envelope, McpEndpoint
from orca_core.store import runs as stored
from orca_runner import attachments, recollection, skills, toolkit
from orca_runner.journal import persistently
from orca_runner.run import Run
lazy from orca_runner.mcp.servers import join

_RECALLED_CALLS = 50
_EXCERPT_CHARACTERS = 300


@dataclass
class Briefing:
    system_prompt: str
    prompt: str
    mcp_servers: list[str] = field(default_factory=list)
    """The names of those that answered. The envelope adds the token, which may change until it is sent."""


async def prepare(run: Run) -> Briefing:
    """Also gives the run its tools."""
    session, registry = run.session, run.runner.registry
    brief = Briefing(session.profile.system_prompt or "", run.task.prompt)
    notices, session.metadata["notices"] = session.metadata["notices"], []
    for notice in notices:
        run.progress(notice)
    for name in toolkit.names(session):
        if name in registry.tools:
            run.tools[name] = registry.tools[name]
        else:
            run.progress(f"the session's tool {name} is not installed on this runner")
    if calls := await _unsettled_calls(run):
        brief.prompt = (
            "--- TOOLS ALREADY RUN ---\nAn earlier run in this session stopped early, and its messages are not above. "
            "It had made these tool calls, whose effects may remain:\n" + "\n".join(calls) + f"\n---\n\n{brief.prompt}"
        )
    if session.profile.mcp_servers:
        await lazy.load("orca_runner.mcp.servers")
        brief.mcp_servers = await join(run)
    if session.profile.skills:
        section = await skills.section(run, session.profile.skills)
        brief.system_prompt = "\n\n".join(filter(None, (brief.system_prompt, section)))
    if run.task.files:
        brief.prompt = await attachments.deliver(run, run.task.files) + brief.prompt
    if "@memory" in session.profile.tools:
        brief.prompt = await recollection.block(run) + brief.prompt
    return brief


async def _unsettled_calls(run: Run) -> list[str]:
    calls: dict[tuple[str, str], list[str]] = {}
    for run_id in run.session.metadata["unsettledRuns"]:
        cursor = 0
        while lines := await persistently(partial(run.runner.store.read, stored.events_after, run_id, cursor)):
            cursor += len(lines)
            for line in lines:
                if events.has_type(line, "tool_call"):
                    call = loads(line)
                    calls[run_id, call["toolCallId"]] = [
                        f"- {call['toolName']} {_excerpt(call['input'])}",
                        "outcome unknown",
                    ]
                elif events.has_type(line, "tool_result"):
                    result = loads(line)
                    calls[run_id, result["toolCallId"]][1] = _excerpt(result["output"])
    return [" -> ".join(call) for call in calls.values()][-_RECALLED_CALLS:]


def _excerpt(value: object) -> str:
    return dumps(value).decode()[:_EXCERPT_CHARACTERS]


def envelope(run: Run, brief: Briefing) -> Envelope:
    runner, session, profile = run.runner, run.session, run.session.profile
    provider, model = profile.provider_and_model
    session_url = f"{runner.settings.worker_url}/runner/sessions/{session.id}"
    authorization = {"Authorization": f"Bearer {session.token}"}
    return {
        "sessionId": session.id,
        "runId": run.id,
        "profile": {
            "name": profile.name,
            "runtime": profile.runtime,
            "systemPrompt": brief.system_prompt,
            "tools": profile.tools,
            "model": profile.model or model,
        },
        "subtask": {"title": run.task.title, "prompt": brief.prompt, "files": run.task.files or []},
        "sessionUrl": session_url,
        "sessionMcpUrl": f"{session_url}/mcp",
        "mcpServers": [
            McpEndpoint(name=name, transport="http", url=f"{session_url}/mcp/{name}", headers=authorization)
            for name in brief.mcp_servers
        ],
        "toolkit": [tool.spec for tool in run.tools.values()],
        "token": session.token,
        "gateway": {
            "url": f"{runner.settings.worker_url}/gateway",
            "provider": provider,
            "model": model,
            "dialect": runner.upstreams.dialect(profile),
            "maxOutputTokens": profile.limits.max_output_tokens,
        },
        "checkpoint": session.part("conversation")["checkpoint"],
        "runtimeSessionId": session.metadata["runtimeSessionId"],
    }
