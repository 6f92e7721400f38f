"""The one way out for every URL that a tenant or a model supplies."""

import socket
from collections.abc import Callable
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any, Self

import aiohttp
from yarl import URL

from orca_core import placement
from orca_core.errors import Forbidden

_NAT64 = ip_network("64:ff9b::/96")


def is_public(address: str) -> bool:
    """An IPv6 address that wraps an IPv4 one is judged by what it wraps."""
    parsed = ip_address(address.partition("%")[0])
    if isinstance(parsed, IPv6Address):
        translated = ip_address(int(parsed) & 0xFFFFFFFF) if parsed in _NAT64 or int(parsed) < 2**32 else None
        parsed = parsed.ipv4_mapped or parsed.sixtofour or translated or parsed
    return parsed.is_global and not parsed.is_multicast and not getattr(parsed, "is_site_local", False)


class _Private(OSError):
    pass


def _public_socket(address_info: Any) -> socket.socket:
    """Checked here, at connect time, so that no DNS answer can differ between the check and the use."""
    family, kind, protocol, _, (address, *_) = address_info
    if not is_public(address):
        raise _Private(0, "not a public address")
    return socket.socket(family, kind, protocol)


class Guard:
    def __init__(self, allowed_hosts: Callable[[], list[str]]) -> None:
        self._allowed_hosts = allowed_hosts
        self._public = self._session(aiohttp.TCPConnector(limit=0, socket_factory=_public_socket))
        self._anywhere = self._session(aiohttp.TCPConnector(limit=0))

    @staticmethod
    def _session(connector: aiohttp.TCPConnector) -> aiohttp.ClientSession:
        timeout = aiohttp.ClientTimeout(sock_connect=10, sock_read=600)
        return aiohttp.ClientSession(connector=connector, timeout=timeout, cookie_jar=aiohttp.DummyCookieJar())

    async def request(self, method: str, url: str, **options: Any) -> aiohttp.ClientResponse:
        """Follows no redirect. A caller that wants to comes back here with the new URL."""
        target = URL(url)
        names = (target.host or "", f"{target.host}:{target.port}")
        allowed = any(placement.matches(name, self._allowed_hosts()) for name in names)
        try:
            return await (self._anywhere if allowed else self._public).request(
                method, target, allow_redirects=False, **options
            )
        except aiohttp.ClientConnectorError as error:
            if "not a public address" not in str(error.os_error):
                raise
            raise Forbidden(
                f"{target.host} is not a public address: "
                "add it to the Runner's allowedHosts, or use `orcactl up --allow-host`"
            ) from None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._public.close()
        await self._anywhere.close()
