"""Run events, encoded once by the runner. Everything downstream passes the bytes on."""

import time
from typing import Any

from orca_core.codec import dumps, timestamp

_TERMINAL = (b'{"type":"result"', b'{"type":"error"')


def encode(kind: str, seq: int, **fields: Any) -> bytes:
    """`seq` counts a run's events from 1, and is the cursor that clients resume from."""
    return dumps({"type": kind, "seq": seq, "ts": timestamp(time.time()), **fields})


def is_terminal(event: bytes) -> bool:
    return event.startswith(_TERMINAL)


def has_type(event: bytes, kind: str) -> bool:
    return event.startswith(b'{"type":"%s"' % kind.encode())
