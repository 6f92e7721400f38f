"""The runner as the client of one external server. All that it returns or raises is free of credentials."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import httpx2
from mcp import Client, MCPError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp_types import INVALID_REQUEST, METHOD_NOT_FOUND
from pydantic import ValidationError

from orca_core.catalog import Address
from orca_core.codec import Json, dumps
from orca_core.errors import OrcaError, TooLarge, describe_invalid
from orca_core.limits import MIB, mebibytes
from orca_core.tasks import Signal
from orca_runner.mcp import credentials
from orca_runner.mcp.results import output_of
from orca_runner.mcp.transport import MESSAGE_BYTES, GuardedTransport
from orca_runner.tools import strict_json
lazy from orca_runner.runner import Runner

_LIST_SECONDS = 20
_CALL_SECONDS = 600
_GOODBYE_SECONDS = 5
_CHECK = "check its url and transport"
_TOOLS = 500
_LISTING_BYTES = 2 * MIB


class _Connection:
    """The SDK's client must be entered and left by one task, so it has its own. Any task may use it meanwhile."""

    def __init__(self, runner: Runner, address: Address, headers: dict[str, str]) -> None:
        self.headers = headers
        self.transport = GuardedTransport(runner.guard, over_sse=address.transport == "sse")
        self._client: Client | None = None
        self._failure: Exception | None = None
        self._users = 0
        self._retired = False
        self._changed = Signal()
        self._task = runner.tasks.start(self._hold(address))

    @property
    def usable(self) -> bool:
        return not (self._retired or self._failure or self.transport.hung_up)

    async def _hold(self, address: Address) -> None:
        http = httpx2.AsyncClient(transport=self.transport, headers=self.headers, timeout=None, trust_env=False)
        bounded: dict[str, Any] = {"max_sse_event_size": MESSAGE_BYTES}
        if address.transport == "sse":
            mode, streams = "legacy", sse_client(address.url, httpx_client_factory=lambda *_, **__: http, **bounded)
        else:
            mode, streams = (
                "auto",
                streamable_http_client(address.url, http_client=http, keep_open_on_network_error=True, **bounded),
            )
        try:
            # A server's schemas are not run here: one pattern in them could stall every run on this runner.
            client = Client(streams, mode=mode, cache=None, validate_tool_results=False)
            async with asyncio.timeout(_LIST_SECONDS) as lifetime, client as self._client:
                lifetime.reschedule(None)
                self._changed.notify()
                while not await self._changed.until(lambda: self._retired and not self._users, 60):
                    pass
                lifetime.reschedule(asyncio.get_running_loop().time() + _GOODBYE_SECONDS)
        except Exception as error:
            self._failure = error
            self._changed.notify()
        finally:
            await http.aclose()

    @asynccontextmanager
    async def client(self) -> AsyncIterator[Client]:
        self._users += 1
        try:
            await self._changed.until(lambda: self._client or self._failure, _LIST_SECONDS)
            if self._failure or not self._client:
                raise self._failure or TimeoutError
            yield self._client
        finally:
            self._users -= 1
            self._close_if_unused()

    def retire(self) -> None:
        """It closes once the requests under way have ended."""
        self._retired = True
        self._close_if_unused()

    def _close_if_unused(self) -> None:
        if self._retired and not self._users:
            self._changed.notify()
            if not (self._client or self._failure):
                self._task.cancel()


class External:
    """Connects when first asked, and again after a failure or a change of a secret."""

    def __init__(self, runner: Runner, tenant: str, address: Address, redactor: credentials.Redactor) -> None:
        self._runner = runner
        self._tenant = tenant
        self._address = address
        self._redactor = redactor
        self._connection: _Connection | None = None
        self._closed = False

    async def tools(self) -> list[Json]:
        listed = await self._ask(_list, _LIST_SECONDS)
        return await asyncio.to_thread(lambda: [self._clean(tool) for tool in listed])

    async def call(self, name: str, arguments: Json) -> tuple[Json, bool]:
        """The output, and whether it is an error."""
        result = await self._ask(partial(_call, name, arguments), _CALL_SECONDS)
        return await asyncio.to_thread(lambda: self._clean(output_of(result))), result["isError"]

    def _clean(self, fields: Json) -> Json:
        """The fields' own names are ours, and stay."""
        return {name: self._redactor(value) for name, value in strict_json(fields).items()}

    def close(self) -> None:
        self._closed = True
        if self._connection:
            self._connection.retire()

    async def _ask[T](self, question: Callable[[Client], Awaitable[T]], seconds: float) -> T:
        try:
            async with asyncio.timeout(seconds):
                # A server that has forgotten its session did nothing. No other failure is safe to try again.
                with suppress(SessionNotFoundError):
                    return await self._attempt(question)
                return await self._attempt(question)
        except TimeoutError:
            raise OrcaError(f"it did not answer within {seconds} s") from None
        except Exception as error:
            transport = self._connection.transport if self._connection else None
            raise OrcaError(self._redactor(_explain(error, transport))[:2000]) from None

    async def _attempt[T](self, question: Callable[[Client], Awaitable[T]]) -> T:
        headers = await credentials.resolve(self._runner, self._tenant, self._address, self._redactor)
        if self._closed:
            raise OrcaError("the run has ended")
        connection = self._connection
        if not (connection and connection.usable and connection.headers == headers):
            if connection:
                connection.retire()
            connection = self._connection = _Connection(self._runner, self._address, headers)
        async with connection.client() as client:
            try:
                return await question(client)
            except ConnectionClosedError, SessionNotFoundError:
                connection.retire()
                raise


async def _list(client: Client) -> list[Json]:
    tools: list[Json] = []
    cursor, size = None, 0
    for _ in range(_TOOLS):
        page = await client.list_tools(cursor=cursor)
        found = [one.model_dump(by_alias=True, include={"name", "description", "input_schema"}) for one in page.tools]
        tools, size, cursor = tools + found, size + len(dumps(found)), page.next_cursor
        if len(tools) > _TOOLS or size > _LISTING_BYTES:
            break
        if not cursor:
            return tools
    raise TooLarge(f"its list is over the limit of {_TOOLS} tools or {mebibytes(_LISTING_BYTES)}")


async def _call(name: str, arguments: Json, client: Client) -> Json:
    return (await client.call_tool(name, arguments)).model_dump(mode="json", by_alias=True)


def _explain(error: BaseException, transport: GuardedTransport | None) -> str:
    status = transport.last_status if transport else 0
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    match error:
        case httpx2.HTTPStatusError():
            return f"it answered HTTP {error.response.status_code}, and a redirect to another origin is not followed"
        case httpx2.SSEError():
            return f"{error}: {_CHECK}"
        case OrcaError() | httpx2.RequestError():
            return str(error)
        case ConnectionClosedError() if transport and transport.failure:
            return transport.failure
        case MCPError():
            # The SDK's parse errors quote an excerpt of the answer, and an excerpt may hold half of a credential.
            message = "its answer is not MCP" if error.message.startswith("Failed to parse") else error.message
            message += f": {_CHECK}" if error.code in (INVALID_REQUEST, METHOD_NOT_FOUND) else ""
            return f"it answered HTTP {status}: {message}" if status >= 400 else message
        case ValidationError():
            return f"its answer is not valid MCP: {describe_invalid(error.errors())}"
    return f"it does not speak MCP over this transport ({type(error).__name__}): {_CHECK}"
