"""Which agent runtimes this installation can run."""

from importlib.util import find_spec

# The vendors' SDKs are extras, named like their runtimes.
_SDKS = {"general": "openai", "claude": "claude_agent_sdk", "codex": "openai_codex"}


def installed() -> list[str]:
    return [runtime for runtime, sdk in _SDKS.items() if find_spec(sdk)]
