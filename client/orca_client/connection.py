"""Requests that are tried again when that is safe, and the stream that resumes at its cursor."""

import json
import random
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import Any

import httpx

from orca_client.context import Context
from orca_client.errors import Unreachable
from orca_client.events import TERMINAL, Event
from orca_client.transports import Transport
from orca_core.codec import LineSplitter
from orca_core.errors import Invalid, OrcaError, Overloaded, Unavailable

# A quiet stream is pinged every 15 s, so three missed pings mean that it is dead.
_TIMEOUT = httpx.Timeout(45, connect=5)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout)
_BRIEF_RETRIES = 2
_LONGEST_PAUSE = 5.0


class _Patience:
    """The pauses between attempts, from the first failure until `seconds` have passed."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline = 0.0
        self.failures = 0

    def pause(self, error: OrcaError, *, brief: bool) -> float:
        """Raises the error when it is time to give up."""
        if not self.failures:
            self._deadline = time.monotonic() + self._seconds
        self.failures += 1
        left = self._deadline - time.monotonic()
        if left <= 0 or (brief and self.failures > _BRIEF_RETRIES):
            raise error from None
        # Random, so that the clients of a conductor that has stopped do not all return at once.
        growing = min(0.05 * 2 ** min(self.failures, 10), _LONGEST_PAUSE) * random.uniform(0.5, 1)
        return float(min(left, max(growing, error.retry_after or 0)))


class Connection:
    def __init__(self, transport: type[Transport], context: Context, tenant: str | None, retry_seconds: float) -> None:
        try:
            host = httpx.URL(context.url).host
        except httpx.InvalidURL as error:
            raise Invalid(f"the API's URL {context.url!r} is malformed ({error}): check ORCA_API_URL") from None
        if tenant and not (tenant.isascii() and tenant.replace("-", "").isalnum()):
            raise Invalid(f"the tenant {tenant!r} must be a namespace's name: lower-case letters, digits and hyphens")
        self.url = context.url
        self._retry_seconds = retry_seconds
        # An API that has never answered is more likely a wrong URL than a restart, and is not waited for.
        self._reached = False
        self.transport = transport(
            base_url=context.url,
            headers={"Authorization": f"Bearer {context.key}"} | ({"X-Tenant-ID": tenant} if tenant else {}),
            timeout=_TIMEOUT,
            # Each followed run holds a connection, and must not make other calls queue.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
            # A proxy cannot reach this machine's loopback, and should not see the key.
            trust_env=host not in _LOOPBACK,
        )

    async def call(self, method: str, path: str, **options: Any) -> tuple[Any, httpx.Headers]:
        """The answer's JSON, or None if it has no body, and its headers."""
        repeatable = method not in ("POST", "PATCH") or "Idempotency-Key" in options.get("headers", {})
        patience = _Patience(self._retry_seconds)
        while True:
            try:
                async with self.transport.send(method, path, **options) as (response, read):
                    await self._check(response, read)
                    return self._json(await _whole(read)), response.headers
            except httpx.RequestError as error:
                failure: OrcaError = self._unreachable(error)
                if not (repeatable or isinstance(error, _NEVER_SENT)):
                    raise failure from None
            except UnicodeEncodeError as error:
                raise Invalid(f"the request holds something that is not Unicode text: {error.reason}") from None
            except (Overloaded, Unavailable) as error:
                if not (repeatable or isinstance(error, Overloaded)):
                    raise
                failure = error
            # A refusal is an answer, and is asked about only briefly. Silence is waited out.
            brief = not (self._reached and isinstance(failure, Unreachable))
            await self.transport.sleep(patience.pause(failure, brief=brief))

    async def follow(self, path: str, cursor: int) -> AsyncGenerator[Event]:
        patience = _Patience(self._retry_seconds)
        while True:
            try:
                # The event at the cursor is asked for again: it tells whether the run had already ended there.
                async with aclosing(self._frames(path, max(cursor - 1, 0))) as frames:
                    async for event in frames:
                        if event is None or event["seq"] > cursor:
                            patience.failures = 0
                        if event and event["seq"] > cursor:
                            cursor = event["seq"]
                            yield event
                        if event and event["type"] in TERMINAL:
                            return
                failure: OrcaError = self._unreachable("the stream closed before the run had ended")
            except httpx.RequestError as error:
                failure = self._unreachable(error)
            except (Overloaded, Unavailable) as error:
                failure = error
            await self.transport.sleep(patience.pause(failure, brief=not self._reached))

    async def _lines(self, path: str, **options: Any) -> AsyncGenerator[bytes]:
        """Split as bytes: httpx would also split at characters, such as U+2028, that JSON strings may hold."""
        async with self.transport.send("GET", path, **options) as (response, read):
            await self._check(response, read)
            splitter = LineSplitter()
            while chunk := await read():
                for line in splitter.feed(chunk):
                    yield line

    async def stored(self, path: str) -> AsyncGenerator[Event]:
        try:
            async with aclosing(self._lines(path)) as lines:
                async for line in lines:
                    if line:
                        yield self._json(line)
        except httpx.RequestError as error:
            raise self._unreachable(error) from None

    async def _frames(self, path: str, after: int) -> AsyncGenerator[Event | None]:
        """None stands for a ping."""
        async with aclosing(self._lines(path, headers={"Last-Event-ID": str(after)})) as lines:
            async for line in lines:
                if line.startswith(b"data:"):
                    yield self._json(line[5:])
                elif line.startswith(b":"):
                    yield None

    async def _check(self, response: httpx.Response, read: Callable[[], Any]) -> None:
        self._reached = True
        if response.is_success:
            return
        body, status = await _whole(read), response.status_code
        try:
            error = OrcaError.of(status, str(json.loads(body)["error"]))
        except ValueError, KeyError, TypeError:
            cause = f"HTTP {status} {response.reason_phrase}"
            # A proxy says this while no conductor is behind it.
            raise (self._unreachable(cause) if status in (502, 503, 504) else self._foreign(cause)) from None
        with suppress(ValueError):
            error.retry_after = int(response.headers.get("retry-after", ""))
        raise error

    def _json(self, body: bytes) -> Any:
        try:
            return json.loads(body) if body else None
        except ValueError:
            raise self._foreign("something that is not JSON") from None

    def _foreign(self, what: str) -> OrcaError:
        return OrcaError(f"{self.url} answered {what}, not as Orca Fleet does: check ORCA_API_URL, and any proxy")

    def _unreachable(self, cause: Exception | str) -> Unreachable:
        self._reached = self._reached or not isinstance(cause, _NEVER_SENT)
        return Unreachable(
            f"{self.url} does not answer ({str(cause) or type(cause).__name__}): "
            "start it with `orcactl up`, or check ORCA_API_URL"
        )


async def _whole(read: Callable[[], Any]) -> bytes:
    chunks = []
    while chunk := await read():
        chunks.append(chunk)
    return b"".join(chunks)
