"""The blocking client: AsyncClient's own code, over a transport that never suspends."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from functools import wraps
from typing import Concatenate, Self

from orca_client.client import AsyncClient
from orca_client.transports import Blocking


class _OverBlocking(AsyncClient):
    _transport = Blocking


def _finish[T](work: Awaitable[T]) -> T:
    try:
        work.__await__().send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    raise AssertionError("a blocking call was suspended")


def _call[**P, T](method: Callable[Concatenate[AsyncClient, P], Awaitable[T]]) -> Callable[Concatenate[Client, P], T]:
    def call(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return _finish(method(self._inner, *args, **kwargs))

    wraps(method)(call)
    return call


def _iteration[**P, T](
    method: Callable[Concatenate[AsyncClient, P], AsyncGenerator[T]],
) -> Callable[Concatenate[Client, P], Generator[T]]:
    def iterate(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> Generator[T]:
        items = method(self._inner, *args, **kwargs)
        try:
            while True:
                yield _finish(anext(items))
        except StopAsyncIteration:
            return
        finally:
            _finish(items.aclose())

    wraps(method)(iterate)
    return iterate


class Client:
    """AsyncClient's arguments and methods, with nothing to await. Threads may share one."""

    def __init__(
        self, url: str | None = None, key: str | None = None, *, tenant: str | None = None, retry_seconds: float = 60
    ) -> None:
        self._inner = _OverBlocking(url, key, tenant=tenant, retry_seconds=retry_seconds)
        self.url = self._inner.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _call(AsyncClient.close)
    run = _call(AsyncClient.run)
    submit = _call(AsyncClient.submit)
    stream = _iteration(AsyncClient.stream)
    events = _iteration(AsyncClient.events)
    cancel = _call(AsyncClient.cancel)
    decide = _call(AsyncClient.decide)
    get_run = _call(AsyncClient.get_run)
    list_runs = _call(AsyncClient.list_runs)
    get_session = _call(AsyncClient.get_session)
    list_sessions = _call(AsyncClient.list_sessions)
    end_session = _call(AsyncClient.end_session)
    get_profile = _call(AsyncClient.get_profile)
    list_profiles = _call(AsyncClient.list_profiles)
    put_profile = _call(AsyncClient.put_profile)
    delete_profile = _call(AsyncClient.delete_profile)
    topology = _call(AsyncClient.topology)
    put = _call(AsyncClient.put)
    request = _call(AsyncClient.request)
    listing = _call(AsyncClient.listing)
