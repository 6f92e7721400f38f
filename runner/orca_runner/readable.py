"""A program that reads a page's HTML from stdin, and writes its title and readable text as JSON.

It is a process of its own because it parses what strangers wrote: it holds no secret, and it can be killed.
"""

import json
import resource
import sys
from contextlib import suppress

_MEMORY_BYTES = 2**30


def main(url: str, charset: str) -> None:
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    import trafilatura

    page = sys.stdin.buffer.read()
    tree = trafilatura.load_html(page.decode(charset, "replace") if charset else page)
    title = "" if tree is None else tree.findtext(".//title") or ""
    text = None if tree is None else trafilatura.extract(tree, url=url, output_format="markdown", include_links=True)
    json.dump({"title": " ".join(title.split())[:500], "content": text or ""}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
