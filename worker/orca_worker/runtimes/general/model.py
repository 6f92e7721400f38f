"""What the three dialects share: one streamed call through a vendor's SDK, and its failures."""

import ssl
from abc import ABC, abstractmethod
from functools import cached_property
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

import httpx2
import jiter

from orca_core.codec import Json, LineSplitter, dumps
from orca_core.providers import DIALECT_PATHS
from orca_worker import runtimes
from orca_worker.turn import RunFailed, ToolResult, Turn

_HEADERS = ("Content-Type", "anthropic-version")
_clients: dict[ModuleType, Any] = {}


class Call(NamedTuple):
    id: str
    name: str
    arguments: str


class Model(ABC):
    """Reads the provider's events as plain JSON: the SDKs' typed events cost several times the CPU."""

    sdk: ClassVar[ModuleType]

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.gateway = turn.envelope["gateway"]
        self.system_prompt = turn.envelope["profile"]["systemPrompt"]
        self.finished = False

    @classmethod
    def client(cls) -> Any:
        """One for the process. Each call brings its own session's URL and token."""
        if cls.sdk not in _clients:
            # The gateway is plain HTTP, so loading the machine's certificates would be wasted.
            http = cls.sdk.DefaultAioHttpClient(
                verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                trust_env=False,
                limits=httpx2.Limits(max_connections=10**6),
            )
            http.headers.clear()

            class Client(cls.sdk.AsyncClient):  # type: ignore[name-defined, misc]
                @cached_property
                def default_headers(self) -> dict[str, str]:
                    """The gateway drops all the others, and to build them is an eighth of a worker's CPU."""
                    return {name: value for name, value in super().default_headers.items() if name in _HEADERS}

            _clients[cls.sdk] = Client(api_key="unused", http_client=http, timeout=None)
            runtimes.resources.push_async_callback(_clients[cls.sdk].close)
        return _clients[cls.sdk]

    @abstractmethod
    def begin(self) -> bytes:
        """Forgets the last reply, and gives the next request's body."""

    @abstractmethod
    def read(self, event: Json) -> None:
        """Takes one streamed event, and sets `finished` on the one that completes the reply."""

    @abstractmethod
    def reply(self) -> tuple[list[Json], list[Call]]:
        """The messages to add to the history, and the tool calls in them."""

    @abstractmethod
    def tool_results(self, results: list[tuple[Call, ToolResult]]) -> list[Json]: ...

    def body(self, fields: Json, history_field: str, first: Json | None = None) -> bytes:
        """The history is spliced in as it is stored, so a long one is never parsed."""
        given = {name: value for name, value in fields.items() if value or value is False}
        history = (dumps(first) + b"," if first else b"") + self.turn.history[:-1].replace(b"\n", b",")
        head = dumps({"model": self.gateway["model"], "stream": True, **given})
        return b'%s,"%s":[%s]}' % (head[:-1], history_field.encode(), history)

    async def complete(self) -> tuple[list[Json], list[Call]]:
        self.finished = False
        try:
            response: httpx2.Response = await self.client().post(
                self.gateway["url"] + DIALECT_PATHS[self.gateway["dialect"]],
                cast_to=httpx2.Response,
                content=self.begin(),
                options={"headers": self.turn.authorization},
                stream=True,
            )
        except self.sdk.APIStatusError as error:
            raise self.turn.provider_failure(f"answered {error.status_code}", error.body or error.message) from None
        except self.sdk.APIConnectionError as error:
            raise RunFailed(f"the runner's model gateway is out of reach: {error.__cause__}") from None
        try:
            await self._stream(response)
        except (httpx2.HTTPError, ValueError) as error:
            raise self.turn.provider_failure("sent a broken stream", str(error)) from None
        finally:
            await response.aclose()
        if not self.finished:
            raise self.turn.provider_failure("sent a broken stream", "it ended before the reply was complete")
        return self.reply()

    async def _stream(self, response: httpx2.Response) -> None:
        splitter = LineSplitter()
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        async for chunk in response.stream:
            for line in splitter.feed(chunk):
                if line.startswith(b"data:") and line[5:12].strip()[:1] == b"{":
                    event = jiter.from_json(line[5:], cache_mode="keys")
                    if event.get("error") or event.get("type") == "error":
                        raise self.turn.provider_failure("failed in mid-stream", event)
                    self.read(event)
