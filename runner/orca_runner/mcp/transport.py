"""The SDK's HTTP requests, sent through the guard."""

from collections.abc import AsyncIterator

import aiohttp
import httpx2

from orca_core import web
from orca_core.limits import MIB, mebibytes
from orca_runner import guard

MESSAGE_BYTES = 16 * MIB
# aiohttp frames and compresses, so these would be wrong on one side of it or the other.
_FRAMING = ("host", "connection", "content-length", "transfer-encoding", "accept-encoding", "content-encoding")


class GuardedTransport(httpx2.AsyncBaseTransport):
    """Serves one connection. The SDK follows redirects only within the server's origin, so headers stay there."""

    def __init__(self, way_out: guard.Guard, *, over_sse: bool) -> None:
        self._guard = way_out
        self._over_sse = over_sse
        self._responses: set[aiohttp.ClientResponse] = set()
        self.last_status = 0
        self.failure: str | None = None
        """Why a request got no answer, in words for users. The SDK says only that the connection closed."""
        self.hung_up = False
        """The one stream that the SSE transport gets its answers on has ended."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = {name: value for name, value in request.headers.items() if name not in _FRAMING}
        # A user and password in the URL are in the Authorization header by now.
        url = str(request.url.copy_with(userinfo=b""))
        try:
            response = await self._guard.request(
                request.method, url, headers=headers, data=await request.aread() or None
            )
        except guard.FAILURES as error:
            raise self.failed(guard.explain(error)) from None
        if request.method == "POST":
            self.last_status = response.status
        if self._over_sse and response.status >= 400:
            response.close()
            raise self.failed(f"it answered HTTP {response.status}")
        self._responses.add(response)
        passed = [(name, value) for name, value in response.raw_headers if name.decode().lower() not in _FRAMING]
        return httpx2.Response(response.status, headers=passed, stream=_Body(self, response))

    def failed(self, why: str) -> httpx2.RequestError:
        self.failure = self.failure or why
        # Over SSE, the SDK would leave its caller waiting for the answer for as long as the stream is open.
        for response in self._responses if self._over_sse else ():
            response.close()
        return httpx2.RequestError(why)

    def finished(self, response: aiohttp.ClientResponse) -> None:
        self._responses.discard(response)
        self.hung_up |= self._over_sse and response.content_type == web.SSE
        response.release()

    async def aclose(self) -> None:
        for response in list(self._responses):
            self.finished(response)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, transport: GuardedTransport, response: aiohttp.ClientResponse) -> None:
        self._transport = transport
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            if self._response.content_type == web.SSE:
                # The SDK bounds each event.
                async for chunk in self._response.content.iter_any():
                    yield chunk
                return
            body, whole = await guard.read_start(self._response, MESSAGE_BYTES)
        except guard.FAILURES as error:
            raise self._transport.failed(guard.explain(error)) from None
        finally:
            await self.aclose()
        if not whole:
            raise self._transport.failed(f"its answer is over the limit of {mebibytes(MESSAGE_BYTES)}")
        yield body

    async def aclose(self) -> None:
        self._transport.finished(self._response)
