import asyncio
import html
from typing import Annotated, Any

from pydantic import Field

from orca_core.codec import Json, loads
from orca_core.errors import Invalid, OrcaError
from orca_core.limits import MIB
from orca_runner import guard
from orca_runner.tools import Call, tool
from orca_runner.tools.files import Offset

_PART_CHARACTERS = 40_000
_SEARCH_SECONDS = 20
_RESULTS_BYTES = 4 * MIB


@tool("@web")
async def web_extract(call: Call, url: Annotated[str, Field(max_length=8000)], offset: Offset = 0) -> Json:
    """The readable text of a web page. A long one comes in parts: call again with the nextOffset that is returned."""
    page, end = await call.run.runner.pages.read(url), offset + _PART_CHARACTERS
    return page | {"content": page["content"][offset:end]} | ({"nextOffset": end} if end < len(page["content"]) else {})


@tool("@web")
async def web_search(
    call: Call,
    query: Annotated[str, Field(min_length=1, max_length=400)],
    limit: Annotated[int, Field(ge=1, le=20)] = 8,
) -> Json:
    """Search the web. Returns each result's title, URL and snippet."""
    settings = call.run.runner.web_settings
    if not (settings.searxng_url or settings.brave_api_key):
        raise Invalid("no search engine is set up: set ORCA_SEARXNG_URL or ORCA_BRAVE_API_KEY on the runner")
    try:
        results = await (_searxng(call, query) if settings.searxng_url else _brave(call, query, limit))
        return {"results": results[:limit]}
    except guard.FAILURES as error:
        raise OrcaError(f"the search engine failed: {guard.explain(error)}") from None
    except AttributeError, LookupError, TypeError:
        raise OrcaError("the search engine failed: its answer is not a list of results") from None


async def _searxng(call: Call, query: str) -> list[Json]:
    url = f"{str(call.run.runner.web_settings.searxng_url).rstrip('/').removesuffix('/search')}/search"
    answer = await _get(call, url, {"q": query, "format": "json"}, {}, "add json to search.formats in its settings")
    if not answer["results"] and (silent := answer.get("unresponsive_engines")):
        raise OrcaError(f"it found nothing, and these of its engines did not answer: {str(silent)[:500]}")
    return [_result(one, "content") for one in answer["results"]]


async def _brave(call: Call, query: str, limit: int) -> list[Json]:
    settings = call.run.runner.web_settings
    assert settings.brave_api_key
    url = f"{settings.brave_url.rstrip('/')}/res/v1/web/search"
    headers = {"X-Subscription-Token": settings.brave_api_key.get_secret_value().strip()}
    params = {"q": query, "count": str(limit), "text_decorations": "false"}
    answer = await _get(call, url, params, headers, "check ORCA_BRAVE_API_KEY")
    return [_result(one, "description") for one in answer.get("web", {"results": []})["results"]]


async def _get(call: Call, url: str, params: dict[str, str], headers: dict[str, str], if_refused: str) -> Any:
    options: dict[str, Any] = {"params": params, "headers": headers | {"Accept": "application/json"}}
    async with (
        asyncio.timeout(_SEARCH_SECONDS),
        await call.run.runner.guard.request("GET", url, trusted=True, **options) as response,
    ):
        if response.status != 200:
            remedy = f": {if_refused}" if response.status in (401, 403, 422) else ""
            raise OrcaError(f"it answered HTTP {response.status}{remedy}")
        return loads((await guard.read_start(response, _RESULTS_BYTES))[0])


def _result(found: Json, snippet: str) -> Json:
    texts = {"title": found.get("title"), "snippet": found.get(snippet)}
    return {"url": found["url"], **{name: html.unescape(text or "")[:1000] for name, text in texts.items()}}
