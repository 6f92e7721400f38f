"""How the Codex CLI is started: with the envelope's model and tools, and nothing of the host's."""

import asyncio
from subprocess import DEVNULL, PIPE

from codex_cli_bin import bundled_codex_path  # type: ignore[import-untyped]
from openai_codex import CodexConfig

from orca_core.codec import Json, dumps, loads
from orca_worker.runtimes.vendor import running
from orca_worker.runtimes.vendor.home import LAUNCHER, Home
from orca_worker.turn import RunFailed, Turn

_SHELL_FEATURES = ("shell_tool", "unified_exec", "view_image")
_FEATURES_OFF = (
    "apps",
    "browser_use",
    "code_mode_host",
    "computer_use",
    "goals",
    "hooks",
    "image_generation",
    "incremental_tools",
    "memories",
    "multi_agent_v2",
    "plugins",
    "shell_snapshot",
    "skill_search",
    "sleep_tool",
    "tool_suggest",
    "workspace_dependencies",
    "api_key_model_discovery",
    "enable_request_compression",
    "unbounded_connection_retries",
)
# A model's entry in the catalogue switches on tools whatever the features say: code mode, which runs the model's
# JavaScript in the worker, patches to the host's files, and more. With these it gets the listed MCP tools only.
_PLAIN_TOOLS: Json = {
    "tool_mode": None,
    "use_responses_lite": False,
    "supports_search_tool": False,
    "supports_reasoning_effort_updates": False,
    "experimental_supported_tools": [],
    "multi_agent_version": None,
}
_bundled_models: list[Json] = []


async def build(turn: Turn, home: Home) -> CodexConfig:
    launch = home.launching(bundled_codex_path(), {"CODEX_HOME": str(home.path)})
    patches = {} if turn.host_tools else {"apply_patch_tool_type": None}
    models = [model | _PLAIN_TOOLS | patches for model in await _catalogue(home)]
    settings = _settings(turn) | {"model_catalog_json": str(home.write("models.json", dumps({"models": models})))}
    home.write("config.toml", "".join(f"{name} = {_toml(value)}\n" for name, value in settings.items()).encode())
    command = (str(LAUNCHER), "app-server", "--listen", "stdio://")
    return CodexConfig(launch_args_override=command, env=launch, cwd=str(home.cwd))


async def _catalogue(home: Home) -> list[Json]:
    if not _bundled_models:
        process = await asyncio.create_subprocess_exec(
            *(bundled_codex_path(), "debug", "models", "--bundled"),
            env={"HOME": str(home.path), "CODEX_HOME": str(home.path)},
            cwd=home.cwd,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
        )
        try:
            listing, complaint = await process.communicate()
        finally:
            if process.returncode is None:
                process.kill()
        if process.returncode:
            raise RunFailed(f"the Codex CLI did not start: {complaint.decode(errors='replace')[-2000:]}")
        # The prompts are most of the catalogue's size, and the profile's takes their place.
        _bundled_models[:] = (
            one | {"base_instructions": "", "model_messages": None} for one in loads(listing)["models"]
        )
    return _bundled_models


def _settings(turn: Turn) -> Json:
    gateway = turn.envelope["gateway"]
    provider = {
        "name": "Orca gateway",
        "base_url": gateway["url"],
        "wire_api": "responses",
        "http_headers": turn.authorization,
        # The two counts multiply, and only the second covers a failure that arrives in a stream, as rate limits do.
        "request_max_retries": 0,
        "stream_max_retries": running.RETRIES,
        "stream_idle_timeout_ms": running.PATIENCE_SECONDS * 1000,
    }
    servers = {
        name: {
            "url": url,
            "http_headers": headers,
            "required": True,
            # The runner holds the calls that need a person's approval.
            "default_tools_approval_mode": "approve",
            "supports_parallel_tool_calls": True,
            "startup_timeout_sec": 60,
            "tool_timeout_sec": running.PATIENCE_SECONDS,
        }
        for name, (url, headers) in running.mcp_servers(turn).items()
    }
    off = {"enabled": False}
    return {
        "model": gateway["model"],
        "model_provider": "gateway",
        "model_providers": {"gateway": provider},
        "mcp_servers": servers,
        "tool_output_token_limit": running.TOOL_OUTPUT_TOKENS,
        "approval_policy": "never",
        "sandbox_mode": "danger-full-access" if turn.host_tools else "read-only",
        "features": dict.fromkeys(_FEATURES_OFF, False) | dict.fromkeys(_SHELL_FEATURES, turn.host_tools),
        "tools": {"experimental_request_user_input": off, "update_plan": off},
        "web_search": "disabled",
        "agents": off,
        "skills": {"bundled": off, "include_instructions": False},
        "project_doc_max_bytes": 0,
        # With no markers, the folders above the working directory are not searched for a project's settings.
        "project_root_markers": [],
        # These describe the worker and its read-only mode, not the sandbox that the agent's tools act on.
        "include_environment_context": turn.host_tools,
        "include_permissions_instructions": turn.host_tools,
        "analytics": off,
        "feedback": off,
        "check_for_update_on_startup": False,
    }


def _toml(value: object) -> str:
    """JSON's strings, numbers and lists are also TOML's."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(name)} = {_toml(inner)}" for name, inner in value.items()) + "}"
    return dumps(value).decode().replace("\x7f", "\\u007f")
