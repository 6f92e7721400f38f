"""How the Claude CLI is started: with the envelope's prompt, model and tools, and nothing of the host's."""

from collections.abc import Callable
from pathlib import Path

import claude_agent_sdk
from claude_agent_sdk import ClaudeAgentOptions

from orca_core.codec import dumps
from orca_core.limits import LINE_BYTES
from orca_worker.runtimes.vendor import running
from orca_worker.runtimes.vendor.home import LAUNCHER, Home
from orca_worker.turn import Turn

_CLI = Path(claude_agent_sdk.__file__).with_name("_bundled") / "claude"
_PATIENCE_MS = str(running.PATIENCE_SECONDS * 1000)
_PROJECT = "session"
_HOST_TOOLS = ["Bash", "Read", "Write", "Edit", "Glob", "Grep", "WebFetch", "Agent"]
# The API's least budget for thinking, which must fit within a reply's output tokens.
_THINKING_TOKENS = 1024
_VARIABLES = {
    "CLAUDE_CODE_ENTRYPOINT": "sdk-py",
    "CLAUDE_AGENT_SDK_VERSION": claude_agent_sdk.__version__,
    # Otherwise the transcript's folder is named after the working directory, which differs from run to run.
    "CLAUDE_CODE_PROJECT_DIR_NAME": _PROJECT,
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP": "1",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "CLAUDE_CODE_MAX_RETRIES": str(running.RETRIES),
    "CLAUDE_CODE_TOTAL_TOKENS_REMINDER": "off",
    "ENABLE_TOOL_SEARCH": "false",
    "MAX_MCP_OUTPUT_TOKENS": str(running.TOOL_OUTPUT_TOKENS),
    "MCP_CONNECTION_NONBLOCKING": "false",
    "MCP_CONNECT_TIMEOUT_MS": "60000",
    "MCP_TOOL_TIMEOUT": _PATIENCE_MS,
    "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": _PATIENCE_MS,
}


def transcript(session_id: str) -> str:
    """Where the CLI keeps a conversation, within its home."""
    return f"config/projects/{_PROJECT}/{session_id}.jsonl"


def build(turn: Turn, home: Home, session_id: str, stderr: Callable[[str], None]) -> ClaudeAgentOptions:
    envelope, gateway = turn.envelope, turn.envelope["gateway"]
    variables = _VARIABLES | {
        "CLAUDE_CONFIG_DIR": str(home.path / "config"),
        "CLAUDE_CODE_TMPDIR": str(home.path / "tmp"),
        "ANTHROPIC_BASE_URL": gateway["url"],
        "ANTHROPIC_API_KEY": envelope["token"],
        # The gateway admits the profile's model only, also for the CLI's side tasks.
        "ANTHROPIC_DEFAULT_HAIKU_MODEL": gateway["model"],
    }
    if output_tokens := gateway["maxOutputTokens"]:
        variables["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(output_tokens)
    if not turn.host_tools:
        # No hooks or plugins, and no word to the model about the worker's host, which is not where its tools act.
        variables |= {"CLAUDE_CODE_SIMPLE": "1", "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
    host_tools = _HOST_TOOLS if turn.host_tools else []
    servers = {
        name: {"type": "http", "url": url, "headers": headers}
        for name, (url, headers) in running.mcp_servers(turn).items()
    }
    return ClaudeAgentOptions(
        cli_path=LAUNCHER,
        env=home.launching(_CLI, variables),
        cwd=home.cwd,
        model=gateway["model"],
        # Both go by file: any process can read a command line, and a long one is refused.
        system_prompt={"type": "file", "path": str(home.write("prompt", envelope["profile"]["systemPrompt"].encode()))},
        mcp_servers=home.write("mcp.json", dumps({"mcpServers": servers})),
        strict_mcp_config=True,
        setting_sources=[],
        tools=host_tools,
        allowed_tools=[*host_tools, *(f"mcp__{name}" for name in servers)],
        permission_mode="dontAsk",
        # Without it, `@/some/path` in a prompt sends that file to the model, and `/name` runs a command.
        verbatim_prompts=True,
        extra_args={"system-prompt-snapshot": "off", "disable-slash-commands": None},
        resume=session_id if turn.history else None,
        session_id=None if turn.history else session_id,
        thinking={"type": "disabled"} if output_tokens and output_tokens <= _THINKING_TOKENS else None,
        include_partial_messages=True,
        max_buffer_size=LINE_BYTES,
        stderr=stderr,
    )
