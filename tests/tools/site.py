"""A web site, and two search engines."""

from aiohttp import web

BRAVE_KEY = "brave-key-for-tests"
_PARAGRAPH = "<p>Orcas hunt in pods, and each pod has calls of its own that its calves learn, number {}.</p>"
_ARTICLE = """<html><head><title>Les  orques</title><script>track("me")</script></head><body>
<nav><a href="/">Home</a> <a href="/shop">Shop now</a></nav>
<article><h1>Orcas</h1><p>Un café près de la mer. See <a href="/more">the census</a> for the numbers.</p>{}</article>
<footer>Cookie settings</footer></body></html>"""


class Site:
    def __init__(self):
        self.url = ""
        self.requests = []
        self.app = web.Application()
        self.app.router.add_route("*", "/{path:.*}", self._handle)

    @property
    def unlisted_url(self):
        return self.url.replace("127.0.0.1", "localhost")

    async def _handle(self, request):
        self.requests.append(request.path_qs)
        query = request.query
        match request.path:
            case "/article":
                page = _ARTICLE.format("".join(map(_PARAGRAPH.format, range(5))))
                return web.Response(text=page, content_type="text/html", charset="windows-1252")
            case "/text":
                response = web.Response(text="é" * int(query["size"]))
                response.enable_compression()
                return response
            case "/picture":
                return web.Response(body=b"\x89PNG", content_type="image/png")
            case "/redirect":
                raise web.HTTPFound(query.get("to", "/redirect"))
            case "/search" if query["format"] == "json" and query["q"] != "refused":
                results = [{"title": query["q"], "url": f"https://{n}.example/", "content": "a"} for n in range(30)]
                return web.json_response({"results": results})
            case "/res/v1/web/search" if request.headers["X-Subscription-Token"] == BRAVE_KEY:
                result = {"title": query["q"], "url": "https://0.example/", "description": "it&#x27;s here"}
                return web.json_response({"web": {"results": [result]}} if query["q"] != "nothing" else {})
        raise web.HTTPForbidden
