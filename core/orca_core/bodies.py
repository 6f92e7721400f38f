"""A bound on the memory that request bodies take together. Each alone is bounded where it is read."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orca_core.limits import LARGE_BODIES_BYTES, SMALL_BODY_BYTES
from orca_core.shares import Shares


class BoundedBodies:
    """Large bodies count as they arrive, so a slow sender holds only what it has sent. Each key has its share."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._room = Shares("large requests at once", LARGE_BODIES_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size, held, whole, key = 0, 0, False, ""

        def release() -> None:
            nonlocal held
            if held:
                self._room.give_back(key, held)
                held = 0

        async def counted() -> Message:
            nonlocal size, held, whole, key
            if whole:
                # Only a streamed answer listens on, for its client's leaving. The request itself is done with.
                release()
                return await receive()
            message = await receive()
            size, whole = size + len(message.get("body", b"")), not message.get("more_body")
            if size > SMALL_BODY_BYTES:
                key = Headers(scope=scope).get("authorization", "").rpartition(" ")[2]
                self._room.take(key, size - held)
                held = size
            return message

        try:
            await self._app(scope, counted, send)
        finally:
            release()
