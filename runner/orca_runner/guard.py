"""The one way out for every URL that a tenant or a model supplies."""

import asyncio
import socket
from collections.abc import Callable
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any, Self
from urllib import request as environment

import aiohttp
from yarl import URL

from orca_core import placement
from orca_core.errors import Forbidden, Invalid, OrcaError

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
_CONNECT_SECONDS = 10
_REDIRECTS = 10
# What a request, or reading its answer, can raise. `explain` words each.
FAILURES = (aiohttp.ClientError, TimeoutError, ValueError, OrcaError)


def is_public(address: str) -> bool:
    """An IPv6 address that wraps an IPv4 one is judged by what it wraps."""
    parsed = ip_address(address.partition("%")[0])
    if isinstance(parsed, IPv6Address):
        translated = ip_address(int(parsed) & 0xFFFFFFFF) if parsed in _NAT64 or int(parsed) < 2**32 else None
        parsed = parsed.ipv4_mapped or parsed.sixtofour or translated or parsed
    return parsed.is_global and not parsed.is_multicast and (parsed.version == 4 or parsed in _GLOBAL_UNICAST)


def is_among(target: URL, hosts: list[str]) -> bool:
    """`hosts` are globs of `host` or `host:port`."""
    return any(placement.matches(name, hosts) for name in (target.host or "", f"{target.host}:{target.port}"))


def pinned(target: URL, address: str, options: dict[str, Any]) -> tuple[URL, dict[str, Any]]:
    """The same request, addressed so that a proxy has no name to look up. The certificate must still fit the name."""
    named = {"headers": {**options.get("headers", {}), "Host": target.host_port_subcomponent}}
    return target.with_host(address), options | named | {"server_hostname": target.raw_host}


def explain(error: BaseException) -> str:
    """Quotes no URL, since a proxy's or a server's may hold a credential."""
    match error:
        case OrcaError():
            return str(error)
        case TimeoutError():
            return "it did not answer in time"
        case aiohttp.ClientHttpProxyError():
            return f"the runner's outbound proxy answered {error.status}"
        case aiohttp.ClientProxyConnectionError():
            return "the runner's outbound proxy cannot be reached"
        case aiohttp.ClientConnectorCertificateError():
            return f"the certificate of {error.host} is not trusted: for a private CA, set SSL_CERT_FILE on the runner"
        case aiohttp.ClientConnectorDNSError():
            return f"the name {error.host} does not resolve"
        case aiohttp.ClientSSLError():
            return f"the TLS handshake with {error.host}:{error.port} failed"
        case aiohttp.ClientConnectorError():
            return f"{error.host}:{error.port} accepts no connection"
        case ValueError():
            return "its URL or a header is malformed"
    return f"the connection failed ({type(error).__name__})"


class _Private(OSError):
    pass


def _public_socket(address_info: Any) -> socket.socket:
    """Checked here, at connect time, so that no DNS answer can differ between the check and the use."""
    family, kind, protocol, _, (address, *_) = address_info
    if not is_public(address):
        raise _Private(0, "not a public address")
    return socket.socket(family, kind, protocol)


def _refusal(target: URL) -> Forbidden:
    return Forbidden(
        f"{target.host} is not a public address: add it to the Runner's allowedHosts, or use `orcactl up --allow-host`"
    )


class Guard:
    def __init__(self, allowed_hosts: Callable[[], list[str]], *, proxy_resolves_names: bool = False) -> None:
        self._allowed_hosts = allowed_hosts
        self._proxies = environment.getproxies_environment()
        self._proxy_resolves_names = proxy_resolves_names
        self._public = self._session(aiohttp.TCPConnector(limit=0, socket_factory=_public_socket))
        self._anywhere = self._session(aiohttp.TCPConnector(limit=0))

    @staticmethod
    def _session(connector: aiohttp.TCPConnector) -> aiohttp.ClientSession:
        timeout = aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=600)
        return aiohttp.ClientSession(connector=connector, timeout=timeout, cookie_jar=aiohttp.DummyCookieJar())

    async def request(self, method: str, url: str, *, trusted: bool = False, **options: Any) -> aiohttp.ClientResponse:
        """Follows no redirect. `trusted` is for a URL from the runner's own settings, which may be private."""
        target = URL(url)
        if target.scheme not in ("http", "https") or not target.raw_host:
            raise Invalid("only http:// and https:// URLs can be reached")
        allowed, proxy = trusted or is_among(target, self._allowed_hosts()), self._proxy_for(target)
        if proxy and not allowed:
            address = await self._checked_address(target)
            if address and not self._proxy_resolves_names:
                target, options = pinned(target, address, options)
        try:
            client = self._anywhere if allowed or proxy else self._public
            return await client.request(method, target, allow_redirects=False, proxy=proxy, **options)
        except aiohttp.ClientConnectorError as error:
            if "not a public address" not in str(error):
                raise
            raise _refusal(target) from None

    async def follow(self, url: str, headers: dict[str, str]) -> tuple[str, aiohttp.ClientResponse]:
        """A GET whose every redirect is checked like the first URL. Gives the last URL too."""
        for _ in range(_REDIRECTS + 1):
            response = await self.request("GET", url, headers=headers)
            if response.status not in (301, 302, 303, 307, 308) or "Location" not in response.headers:
                return url, response
            response.close()
            url = str(URL(url).join(URL(response.headers["Location"])))
        raise Invalid(f"it redirects more than {_REDIRECTS} times")

    def _proxy_for(self, target: URL) -> str | None:
        proxy = self._proxies.get(target.scheme)
        if not proxy or environment.proxy_bypass_environment(f"{target.raw_host}:{target.port}", self._proxies):  # type: ignore[attr-defined]
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    async def _checked_address(self, target: URL) -> str | None:
        """A proxy makes the connection, so the check cannot wait until then."""
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                found = await asyncio.get_running_loop().getaddrinfo(target.raw_host, None, type=socket.SOCK_STREAM)
        except OSError:
            if self._proxy_resolves_names:
                return None
            raise Forbidden(
                f"the name {target.host} does not resolve on the runner, so it cannot be checked: "
                "if only the outbound proxy resolves names, see ORCA_PROXY_RESOLVES_NAMES"
            ) from None
        addresses = [str(address) for *_, (address, *_) in found]
        if not all(map(is_public, addresses)):
            raise _refusal(target)
        # The proxy may have no route for IPv6.
        return min(addresses, key=lambda address: ":" in address)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._public.close()
        await self._anywhere.close()


async def read_start(response: aiohttp.ClientResponse, limit: int) -> tuple[bytes, bool]:
    """At most `limit` bytes of the body, and whether that is all of it."""
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > limit:
            return bytes(body[:limit]), False
    return bytes(body), True
