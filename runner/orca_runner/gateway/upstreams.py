"""Where a profile's model calls go, and with which key."""

import os
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import aiohttp
from aiohttp.helpers import get_env_proxy_for_url
from yarl import URL

from orca_core.profiles import SECRET_PREFIX, Profile
from orca_core.providers import DIALECT_PATHS, PROVIDERS, SCRIPTED, Dialect
from orca_core.store import secrets
from orca_runner.gateway.pacing import Beat
from orca_runner.journal import persistently
from orca_runner.session import Session
lazy from orca_runner.runner import Runner

_PASSED_HEADERS = ("anthropic-version", "anthropic-beta")


class Credential(NamedTuple):
    key: str
    source: str
    """Where to put it right, for error messages."""


class Upstreams:
    def __init__(self, runner: Runner, http: aiohttp.ClientSession) -> None:
        self._runner = runner
        self._http = http
        self.beat = Beat()
        self._keys = {name: os.environ.get(one.key_variable, "").strip() for name, one in PROVIDERS.items()}
        self._urls = {name: os.environ.get(one.url_variable, "").strip() for name, one in PROVIDERS.items()}
        self._proxies = {name: _proxy(self._url(name)) for name in PROVIDERS}
        # A server of one's own, such as vLLM or Ollama, may need no key.
        self.providers = [SCRIPTED, *(name for name in PROVIDERS if self._keys[name] or self._urls[name])]

    def _url(self, provider: str) -> str:
        return self._urls[provider] or PROVIDERS[provider].url

    def dialect(self, profile: Profile) -> Dialect:
        if profile.runtime == "codex":
            return "responses"
        return self._dialect(profile.provider_and_model[0], own_url=bool(profile.base_url))

    def dialects(self) -> list[str]:
        """Those that a warm worker should have loaded. Beside a real provider, the demo is not worth an SDK."""
        real = [provider for provider in self.providers if provider != SCRIPTED]
        return sorted({self._dialect(provider, own_url=False) for provider in real or self.providers})

    def _dialect(self, provider: str, *, own_url: bool) -> Dialect:
        if provider == "openai":
            return self._runner.settings.openai_api or ("chat" if own_url or self._urls[provider] else "responses")
        return "chat" if provider == SCRIPTED else PROVIDERS[provider].dialect

    async def credential(self, session: Session) -> Credential:
        profile, runner = session.profile, self._runner
        if profile.api_key:
            name = profile.api_key.removeprefix(SECRET_PREFIX)
            key = await persistently(partial(runner.store.peek, secrets.reveal, runner.cipher, session.tenant, name))
            return Credential(key.strip(), f"the secret {name}")
        if profile.base_url:
            return Credential("", "the profile's apiKey")
        provider = profile.provider_and_model[0]
        return Credential(self._keys[provider], f"{PROVIDERS[provider].key_variable} on the runner")

    async def post(self, profile: Profile, key: str, body: bytes, asked: Mapping[str, str]) -> aiohttp.ClientResponse:
        provider, dialect = profile.provider_and_model[0], self.dialect(profile)
        headers = {"Content-Type": "application/json"}
        if dialect == "messages":
            headers |= {name: asked[name] for name in _PASSED_HEADERS if name in asked}
        if key:
            headers |= {"x-api-key": key} if dialect == "messages" else {"Authorization": f"Bearer {key}"}
        url = (profile.base_url or self._url(provider)).rstrip("/") + DIALECT_PATHS[dialect]
        if profile.base_url:
            return await self._runner.guard.request("POST", url, data=body, headers=headers)
        return await self._http.post(
            url, data=body, headers=headers, allow_redirects=False, proxy=self._proxies[provider]
        )


def _proxy(url: str) -> URL | None:
    """Looked up once: aiohttp's own `trust_env` would do it on a thread for every request."""
    try:
        proxy, login = get_env_proxy_for_url(URL(url))
    except LookupError:
        return None
    return proxy.with_user(login.login).with_password(login.password) if login else proxy
