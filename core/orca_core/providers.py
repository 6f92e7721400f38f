"""The model providers, and the runner variables that configure each."""

from dataclasses import dataclass
from typing import Literal

# The wire protocols: OpenAI's Chat Completions and Responses, and Anthropic's Messages.
Dialect = Literal["chat", "responses", "messages"]
DIALECT_PATHS: dict[Dialect, str] = {"chat": "/chat/completions", "responses": "/responses", "messages": "/v1/messages"}
SCRIPTED = "demo"


@dataclass(frozen=True)
class Provider:
    key_variable: str
    url_variable: str
    url: str
    dialect: Dialect = "chat"


PROVIDERS = {
    "openai": Provider("OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1", "responses"),
    "anthropic": Provider("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com", "messages"),
    "google": Provider("GOOGLE_API_KEY", "GOOGLE_BASE_URL", "https://generativelanguage.googleapis.com/v1beta/openai"),
    "groq": Provider("GROQ_API_KEY", "GROQ_BASE_URL", "https://api.groq.com/openai/v1"),
}
