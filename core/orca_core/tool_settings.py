"""The environment variables of the platform's tools."""

from pydantic import Field, SecretStr

from orca_core.profiles import Url
from orca_core.settings import Settings


class StorageSettings(Settings):
    """Read by conductors and runners, which should be given the same values."""

    storage_quota_mb: int = Field(1024, ge=1)
    """The MiB of files, memories and skills that a tenant may store. Its public conversations share as much again."""


class WebSettings(Settings):
    """Read by runners."""

    searxng_url: Url | None = None
    """The base URL of a SearXNG instance for `web_search`, with the `json` format enabled. It may be private."""
    brave_api_key: SecretStr | None = None
    """A Brave Search API key for `web_search`, used when no SearXNG URL is set."""
    brave_url: Url = "https://api.search.brave.com"
    """The base URL of the Brave Search API."""
    proxy_resolves_names: bool = False
    """Give the outbound proxy names, not checked addresses. Set it only if the proxy itself refuses private ones."""
