"""How a profile is served to public callers."""

import re
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, StringConstraints

from orca_core.wire import Strict

Origin = Annotated[str, StringConstraints(pattern=r"^(\*|https?://[^\s/]+)$", max_length=300)]


class PublishSettings(Strict):
    slug: str | None = Field(None, pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=253)
    """The agent's name in the gateway's URL. Omitted, the profile's name in lower case with hyphens."""
    enabled: bool = True
    """False turns callers away, and keeps keys and conversations."""
    visibility: Literal["private", "org", "public"] = "private"
    """A label for listings. Callers need a chat key whatever it says."""
    allowed_origins: list[Origin] = Field([], max_length=100)
    """Web origins that may call from a browser. Empty, none may."""
    rate_limit_rpm: int = Field(60, ge=1, le=1_000_000)
    """Messages a minute, over all callers and conductors."""
    sync_max_duration_seconds: int = Field(60, ge=1, le=3600)
    """How long a call that does not stream waits for its answer."""
    conversation_ttl_days: int | None = Field(None, ge=1, le=36_500)
    """Days of silence after which a conversation ends. Omitted, never."""
    expose_tool_events: bool = False
    """Show callers the names and states of tool calls, never their output."""

    def slug_for(self, profile_name: str) -> str:
        return self.slug or re.sub(r"[^a-z0-9]+", "-", profile_name.lower()).strip("-")


class Published(PublishSettings):
    model_config = ConfigDict(extra="ignore")

    id: str
    tenant_id: str
    profile_name: str
    slug: str
    """The agent is served at /v1/chat/TENANT/SLUG."""
    auth_mode: Literal["api_key"] = "api_key"
    created_at: str
    updated_at: str
