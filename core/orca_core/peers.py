"""Calling another component."""

from contextlib import suppress

import aiohttp

from orca_core.codec import loads
from orca_core.errors import Invalid, OrcaError


def client(token: str | None = None, *, read_seconds: float | None = None) -> aiohttp.ClientSession:
    """`read_seconds` bounds each silence. Without it the caller must bound the whole call."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=60, ttl_dns_cache=1),
        headers={"Authorization": f"Bearer {token}"} if token else None,
        timeout=aiohttp.ClientTimeout(sock_connect=3, sock_read=read_seconds),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("User-Agent", "Accept-Encoding", "Accept"),
    )


async def check(response: aiohttp.ClientResponse) -> None:
    """Raises the error that the other component answered with, if it did."""
    if response.status < 400:
        return
    message = f"{response.method} {response.url.path} answered {response.status}"
    with suppress(Invalid, KeyError, TypeError):
        message = loads(await response.read())["error"]
    error = OrcaError.of(response.status, message)
    if wait := response.headers.get("Retry-After"):
        error.retry_after = int(wait)
    raise error
