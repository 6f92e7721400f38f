"""A program that reads a web page from stdin, and writes its readable text as JSON.

It is a process of its own because it parses what strangers wrote: it holds no secret, and it can be killed.
"""

import json
import resource
import sys
from contextlib import suppress

lazy import trafilatura

_MEMORY_BYTES = 2**30


def main(url: str, kind: str, charset: str) -> None:
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    page = sys.stdin.buffer.read()
    if kind in ("text/html", "application/xhtml+xml"):
        json.dump(_article(page.decode(charset, "replace") if charset else page, url), sys.stdout)
    else:
        json.dump({"content": page.decode(charset or "utf-8-sig", "replace")}, sys.stdout)


def _article(page: str | bytes, url: str) -> dict[str, str]:
    tree = trafilatura.load_html(page)
    if tree is None:
        return {"content": ""}
    title = " ".join((tree.findtext(".//title") or "").split())[:500]
    text = trafilatura.extract(tree, url=url, output_format="markdown", include_links=True)
    return {"title": title, "content": text or ""}


if __name__ == "__main__":
    main(*sys.argv[1:])
