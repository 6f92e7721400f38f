"""One model call: admitted, sent on with the real key, passed back byte for byte, and counted."""

from collections.abc import AsyncIterable, Mapping
from contextlib import suppress

import aiohttp
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from orca_core import web
from orca_core.codec import dumps
from orca_core.errors import Conflict, Forbidden, Overloaded, TooLarge
from orca_core.limits import KIB
from orca_core.providers import DIALECT_PATHS, SCRIPTED
from orca_runner import budget, metrics
from orca_runner.gateway import admission, scripted
from orca_runner.gateway.meter import Meter
from orca_runner.gateway.upstreams import Credential
from orca_runner.run import Run

_PARALLEL_CALLS = 4
_ERROR_BYTES = 64 * KIB
_PASSED_BACK = ("content-type", "retry-after", "retry-after-ms", "x-should-retry")


class ModelCall(Response):
    def __init__(self, run: Run, path: str, body: bytes, asked: Mapping[str, str]) -> None:
        self._run = run
        self._profile = run.session.profile
        self._provider, self._model = self._profile.provider_and_model
        dialect = run.runner.upstreams.dialect(self._profile)
        if path != DIALECT_PATHS[dialect]:
            raise Forbidden(f"this session may call only POST {DIALECT_PATHS[dialect]}")
        self._request, self._body = admission.admit(body, self._profile, dialect)
        self._asked = asked
        self._meter: Meter | None = None
        self._started = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        run = self._run
        if run.model_calls >= _PARALLEL_CALLS:
            raise Overloaded(f"a run may have {_PARALLEL_CALLS} model calls under way at once")
        run.model_calls += 1
        try:
            async with run.activity():
                await budget.begin_turn(run)
                refusal = await self._metered(send)
        except Conflict, TooLarge:
            if not self._started:
                raise
        else:
            if refusal:
                return await refusal(scope, receive, send)
        finally:
            run.model_calls -= 1
        # A stream that was cut ends here too. The worker sees that its reply never finished.
        return await send({"type": "http.response.body"})

    async def _metered(self, send: Send) -> Response | None:
        run, identity = self._run, {"gen_ai.provider.name": self._provider, "gen_ai.request.model": self._model}
        span = run.span(f"chat {self._model}", {"gen_ai.operation.name": "chat", **identity}, "CLIENT")
        refusal = None
        try:
            refusal = await self._relay(send)
        finally:
            if refusal or not self._meter:
                run.turns -= 1
                metrics.MODEL_ERRORS.labels(self._provider).inc()
                span.end(error=str(refusal.status_code) if refusal else "refused")
            else:
                usage = self._meter.usage()
                run.spend(usage)
                for kind, count in usage.__dict__.items():
                    if count:
                        metrics.TOKENS.labels(self._provider, kind.removesuffix("_tokens")).inc(count)
                read = usage.total - usage.output_tokens
                span.end({"gen_ai.usage.input_tokens": read, "gen_ai.usage.output_tokens": usage.output_tokens})
        return refusal

    async def _relay(self, send: Send) -> Response | None:
        upstreams = self._run.runner.upstreams
        if self._provider == SCRIPTED:
            await self._pass_on(scripted.reply(self._request), web.SSE, send)
            return None
        credential = await upstreams.credential(self._run.session)
        # From here on the provider may charge for the request, even if the run ends before it answers.
        self._meter = Meter(len(self._body), streamed=True)
        try:
            async with await upstreams.post(self._profile, credential.key, self._body, self._asked) as response:
                if response.status >= 300:
                    return await _refusal(response, credential)
                with suppress(aiohttp.ClientError):
                    log, logged = self._run.log, self._run.log.size
                    chunks = upstreams.beat.paced(response, has_spoken=lambda: log.size > logged)
                    await self._pass_on(chunks, response.content_type, send)
        except (aiohttp.ClientError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
            return web.json_response({"error": f"it could not be reached: {cause}"}, 502)
        except Forbidden as error:
            return web.json_response({"error": str(error)}, error.status)
        return None

    async def _pass_on(self, chunks: AsyncIterable[bytes], media_type: str, send: Send) -> None:
        self._meter = meter = Meter(len(self._body), streamed=media_type != "application/json")
        self._request, self._body, self._started = {}, b"", True
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", media_type.encode())]})
        async for chunk in chunks:
            meter.feed(chunk)
            await send({"type": "http.response.body", "body": chunk, "more_body": True})


async def _refusal(response: aiohttp.ClientResponse, credential: Credential) -> Response:
    headers = {name: response.headers[name] for name in _PASSED_BACK if name in response.headers}
    if response.status == 401:
        # Providers quote part of a key that they refuse.
        error = {"type": "authentication_error", "message": f"it refused the key: check {credential.source}"}
        return Response(dumps({"type": "error", "error": error}), 401, media_type="application/json")
    body = b""
    while len(body) < _ERROR_BYTES and (chunk := await response.content.readany()):
        body += chunk
    if credential.key:
        body = body.replace(credential.key.encode(), b"[redacted]")
    return Response(body, response.status if response.status >= 400 else 502, headers)
