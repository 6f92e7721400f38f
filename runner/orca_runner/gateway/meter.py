"""Counts the tokens of one model call from the bytes that pass, parsing only the lines that hold usage."""

import re
from contextlib import suppress

from orca_core.codec import Json, loads
from orca_core.errors import Invalid, TooLarge
from orca_core.limits import LINE_BYTES
from orca_core.wire import Usage

_USAGE = re.compile(rb'"usage"\s*:\s*\{')
_BYTES_PER_TOKEN = 4
# About what surrounds the text of one streamed event.
_FRAME_BYTES = 200


class Meter:
    def __init__(self, request_bytes: int, *, streamed: bool) -> None:
        self._request_bytes = request_bytes
        self._streamed = streamed
        self._unread = bytearray()
        self._bytes = self._frames = 0
        self._reported: Json = {}
        self._final = False

    def feed(self, chunk: bytes) -> None:
        self._bytes += len(chunk)
        self._frames += chunk.count(b"data:")
        self._unread += chunk
        if self._streamed and (last := chunk.rfind(b"\n")) >= 0:
            end = len(self._unread) - len(chunk) + last
            position = 0
            while found := _USAGE.search(self._unread, position, end):
                start = self._unread.rfind(b"\n", 0, found.start()) + 1
                position = self._unread.index(b"\n", found.start())
                if self._unread.startswith(b"data:", start):
                    self._read(bytes(self._unread[start + 5 : position]))
            del self._unread[: end + 1]
        if len(self._unread) > LINE_BYTES:
            raise TooLarge("the provider's reply has a line that is too long")

    def _read(self, document: bytes) -> None:
        with suppress(Invalid, AttributeError, KeyError, TypeError):
            event = loads(document)
            # Anthropic reports input as the message starts, and output only as it ends.
            holder = next((event[name] for name in ("message", "response", "x_groq") if name in event), event)
            usage = event.get("usage") or holder["usage"]
            self._reported |= {name: value for name, value in usage.items() if value is not None}
            self._final = event.get("type") != "message_start"

    def usage(self) -> Usage:
        """What the provider did not get to report is estimated from the sizes of the request and the reply."""
        if not self._streamed:
            self._read(bytes(self._unread))
        reported = self._reported
        details = reported.get("prompt_tokens_details") or reported.get("input_tokens_details")
        cached = _count(details, "cached_tokens") if isinstance(details, dict) else 0
        read = (
            _count(reported, "prompt_tokens", "input_tokens") if reported else self._request_bytes // _BYTES_PER_TOKEN
        )
        written = _count(reported, "completion_tokens", "output_tokens")
        if not self._final:
            written = max(written, self._frames, (self._bytes - self._frames * _FRAME_BYTES) // _BYTES_PER_TOKEN)
        return Usage(
            input_tokens=max(0, read - cached),
            output_tokens=written,
            cache_read_tokens=cached + _count(reported, "cache_read_input_tokens"),
            cache_create_tokens=_count(reported, "cache_creation_input_tokens"),
        )


def _count(reported: Json, *names: str) -> int:
    """A tenant's own server may report anything."""
    return next((min(max(0, value), 10**9) for name in names if isinstance(value := reported.get(name), int)), 0)
