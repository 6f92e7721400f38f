"""The only code that differs between the two clients: how to send, read and wait."""

import time
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Protocol
lazy import asyncio

import httpx

Reply = tuple[httpx.Response, Callable[[], Any]]
"""A response whose body is unread, and what to await for each next piece of it: empty bytes at the end."""


class Transport(Protocol):
    def __init__(self, **options: Any) -> None: ...
    def send(self, method: str, path: str, **options: Any) -> AbstractAsyncContextManager[Reply]: ...
    async def sleep(self, seconds: float) -> None: ...
    async def close(self) -> None: ...


class Awaiting:
    def __init__(self, **options: Any) -> None:
        self._http = httpx.AsyncClient(**options)

    @asynccontextmanager
    async def send(self, method: str, path: str, **options: Any) -> AsyncGenerator[Reply]:
        async with self._http.stream(method, path, **options) as response:
            chunks = response.aiter_bytes()
            yield response, lambda: anext(chunks, b"")

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        await self._http.aclose()


class Blocking:
    """Its coroutines block and never suspend, so they need no event loop."""

    def __init__(self, **options: Any) -> None:
        self._http = httpx.Client(**options)

    @asynccontextmanager
    async def send(self, method: str, path: str, **options: Any) -> AsyncGenerator[Reply]:
        with self._http.stream(method, path, **options) as response:
            chunks = response.iter_bytes()

            async def read() -> bytes:
                return next(chunks, b"")

            yield response, read

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        self._http.close()
