"""What every HTTP server of ours does alike: bodies, errors, bearer tokens and streams."""

import asyncio
import hmac
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from typing import Any

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Match, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from orca_core.codec import dumps
from orca_core.errors import Invalid, OrcaError, TooLarge, Unauthorized, Unavailable, describe_invalid
from orca_core.limits import mebibytes
from orca_core.tasks import Block, Interruptible

NDJSON = "application/x-ndjson"
SSE = "text/event-stream"
EXPECTED_ERRORS = (OrcaError, HTTPException, ValidationError, ClientDisconnect)
# An answer that is over by then is spared the task that watches for its client's leaving.
_UNWATCHED_SECONDS = 0.5


def json_response(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(dumps(value, by_alias=True), status, headers, "application/json")


async def error_response(_request: Request, error: Exception) -> Response:
    match error:
        case OrcaError():
            headers = {"Retry-After": str(error.retry_after)} if error.retry_after else None
            return json_response({"error": str(error)}, error.status, headers)
        case HTTPException():
            return json_response({"error": error.detail}, error.status_code, error.headers)
        case ValidationError():
            return json_response({"error": describe_invalid(error.errors())}, Invalid.status)
        case ClientDisconnect():
            return json_response({"error": "the request was cut short"}, Invalid.status)
    return json_response({"error": "internal error: see the server's log"}, 500)


def application(routes: Sequence[Route], otherwise: ASGIApp | None = None) -> ASGIApp:
    """Under Starlette's own application, each chunk of a stream would cross a dozen frames."""

    async def refuse(request: Request) -> Response:
        raise HTTPException(405 if any(route.matches(request.scope)[0] is Match.PARTIAL for route in routes) else 404)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        endpoint = refuse
        for route in routes:
            match, found = route.matches(scope)
            if match is Match.FULL:
                scope.update(found)
                endpoint = route.endpoint
                break
        if otherwise and endpoint is refuse:
            return await otherwise(scope, receive, send)
        request = Request(scope, receive)
        try:
            await (await endpoint(request))(scope, receive, send)
        except Exception as error:
            await (await error_response(request, error))(scope, receive, send)
            if not isinstance(error, EXPECTED_ERRORS):
                raise

    return app


async def read_body(request: Request, limit: int) -> bytes:
    body = bytearray()
    declared = int(request.headers.get("content-length", 0))
    if declared <= limit:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                break
    if max(declared, len(body)) > limit:
        raise TooLarge(f"the request body is over the limit of {mebibytes(limit)}")
    return bytes(body)


def bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def same_token(shown: str, expected: str) -> bool:
    return hmac.compare_digest(shown.encode(), expected.encode())


def require_token(request: Request, expected: str) -> None:
    if not same_token(bearer(request), expected):
        raise Unauthorized("the bearer token is missing or wrong")


class WhileConnected(Block):
    """It raises ClientDisconnect when the client hangs up. The body must have been read."""

    def __init__(self, receive: Receive, among: Interruptible | None = None) -> None:
        super().__init__(ClientDisconnect, among)
        self._receive = receive

    async def __aenter__(self) -> None:
        await super().__aenter__()
        self._watcher: asyncio.Handle | asyncio.Task[None]
        self._watcher = asyncio.get_running_loop().call_later(_UNWATCHED_SECONDS, self._start_watching)

    def _start_watching(self) -> None:
        async def watch() -> None:
            while (await self._receive())["type"] != "http.disconnect":
                pass
            self.interrupt()

        self._watcher = asyncio.create_task(watch())

    async def __aexit__(self, *failure: Any) -> None:
        self._watcher.cancel()
        # A cancelled task refers back to this block, which would leave the whole request to the garbage collector.
        del self._watcher
        await super().__aexit__(*failure)


class Stream(Response):
    """A streamed body whose generator is closed when the client leaves, or when `among` is interrupted."""

    def __init__(
        self,
        chunks: AsyncGenerator[bytes],
        media_type: str,
        headers: Mapping[str, str] | None = None,
        among: Interruptible | None = None,
    ) -> None:
        self._chunks = chunks
        self._among = among
        self.status_code = 200
        self.media_type = media_type
        self.background = None
        self.init_headers(headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        try:
            async with aclosing(self._chunks), WhileConnected(receive, self._among):
                async for chunk in self._chunks:
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except ClientDisconnect:
            pass
        except Unavailable:
            # The status has been sent. With no end to the body the connection is dropped, which a client notices.
            return
        await send({"type": "http.response.body"})
