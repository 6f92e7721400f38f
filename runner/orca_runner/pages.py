"""Fetching a web page as text."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path

from orca_core.codec import Json, loads
from orca_core.errors import Invalid, OrcaError, TooLarge
from orca_core.limits import MIB, mebibytes
from orca_runner import guard

_PAGE_BYTES = 8 * MIB
_FETCH_SECONDS = 30
_EXTRACT_SECONDS = 30
_TOTAL_SECONDS = 180
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; OrcaFleet)", "Accept": "text/html, text/*;q=0.9, */*;q=0.5"}
_EXTRACTOR = str(Path(__file__).with_name("readable.py"))


class Pages:
    def __init__(self, way_out: guard.Guard) -> None:
        self._guard = way_out
        self._held = asyncio.Semaphore(32)
        self._extracting = asyncio.Semaphore(2)

    async def read(self, url: str) -> Json:
        """Its last `url`, its `content`, and for HTML its `title`."""
        try:
            async with asyncio.timeout(_TOTAL_SECONDS), self._held:
                url, kind, charset, body = await self._fetch(url)
                async with self._extracting:
                    return {"url": url} | await _extract(url, kind, charset, body)
        except guard.FAILURES as error:
            raise OrcaError(f"the page could not be read: {guard.explain(error)}") from None

    async def _fetch(self, url: str) -> tuple[str, str, str, bytes]:
        async with asyncio.timeout(_FETCH_SECONDS):
            url, response = await self._guard.follow(url, _HEADERS)
            async with response:
                kind = response.content_type
                if response.status >= 300:
                    raise OrcaError(f"it answered HTTP {response.status}")
                if not (kind.startswith("text/") or kind.endswith(("json", "xml", "yaml", "javascript"))):
                    raise Invalid(f"it is {kind}, and only HTML and text can be read")
                body, whole = await guard.read_start(response, _PAGE_BYTES)
        if not whole:
            raise TooLarge(f"it is over the limit of {mebibytes(_PAGE_BYTES)}")
        return url, kind, response.charset or "", body


async def _extract(url: str, kind: str, charset: str, body: bytes) -> Json:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", _EXTRACTOR, url, kind, charset),
        env={name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
    )
    try:
        output, _ = await asyncio.wait_for(process.communicate(body), _EXTRACT_SECONDS)
    except TimeoutError:
        raise OrcaError(f"finding its text took more than {_EXTRACT_SECONDS} s") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode:
        raise OrcaError("it could not be parsed: it is too complex, or names an unknown charset")
    page: Json = loads(output)
    if not page["content"]:
        raise OrcaError("it has no readable text: it may need JavaScript")
    return page
