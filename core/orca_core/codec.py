"""JSON and NDJSON as every component reads and writes them."""

from collections.abc import AsyncGenerator, AsyncIterable
from datetime import UTC, datetime
from typing import Any

import jiter
from pydantic_core import to_json

from orca_core.errors import Invalid, TooLarge
from orca_core.limits import LINE_BYTES, mebibytes

Json = dict[str, Any]
dumps = to_json


def loads(data: bytes) -> Any:
    """Refuses more than 200 levels of nesting, and repeated keys, which two parsers may read differently."""
    try:
        return jiter.from_json(data, allow_inf_nan=False, catch_duplicate_keys=True, cache_mode="keys")
    except ValueError as error:
        raise Invalid(f"malformed JSON: {error}") from None


def line(value: Any) -> bytes:
    return to_json(value) + b"\n"


def unbreakable(encoded: bytes) -> bytes:
    """JSON leaves three of Unicode's line breaks raw, and clients built on `splitlines`, as httpx is, split there."""
    if not encoded.isascii():
        for character in "\x85\u2028\u2029":
            encoded = encoded.replace(character.encode(), b"\\u%04x" % ord(character))
    return encoded


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


class LineSplitter:
    """Turns chunks of bytes into whole lines, in time linear in their length."""

    def __init__(self, limit: int = LINE_BYTES) -> None:
        self._limit = limit
        self._partial = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        *lines, rest = chunk.split(b"\n")
        if lines and self._partial:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        self._partial += rest
        if len(self._partial) > self._limit:
            raise TooLarge(f"a line is longer than {mebibytes(self._limit)}")
        return lines


async def line_batches(chunks: AsyncIterable[bytes]) -> AsyncGenerator[list[bytes]]:
    """The non-empty lines of a stream, in the batches that they arrived in. A heartbeat gives an empty batch."""
    splitter = LineSplitter()
    async for chunk in chunks:
        if lines := splitter.feed(chunk):
            yield [one for one in lines if one]
