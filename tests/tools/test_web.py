"""The web tools, and the guard that they go through."""

import pytest

from orca_runner.guard import is_public
from tests.support.api import unique
from tests.support.model import call
from tests.tools.agents import agent, outputs


def test_a_page_comes_back_as_its_readable_text(api, site):
    [page] = outputs(api, agent(api, "@web"), call("web_extract", url=f"{site.url}/redirect?to=/article"))

    assert (page["url"], page["title"]) == (f"{site.url}/article", "Les orques")
    assert "Un café près de la mer" in page["content"]
    assert f"[the census]({site.url}/more)" in page["content"]
    assert [junk for junk in ("track(", "Shop now", "Cookie settings") if junk in page["content"]] == []


def test_a_long_page_comes_in_parts(api, site):
    url = f"{site.url}/text?size=50000"

    first, rest = outputs(
        api, agent(api, "@web"), call("web_extract", url=url), call("web_extract", url=url, offset=40_000)
    )

    assert first == {"url": url, "content": "é" * 40_000, "nextOffset": 40_000}
    assert rest == {"url": url, "content": "é" * 10_000}


def test_each_page_that_cannot_be_read_is_refused_with_the_cause(api, site):
    hidden = unique("/hidden")
    causes = [
        ("localhost is not a public address", site.unlisted_url + hidden),
        ("localhost is not a public address", f"{site.url}/redirect?to={site.unlisted_url}{hidden}"),
        ("is not a public address", site.url.replace("127.0.0.1", "[::ffff:127.0.0.1]") + hidden),
        ("only http:// and https://", f"{site.url}/redirect?to=file:///absent"),
        ("only http:// and https://", "no url"),
        ("malformed", "http://127.0.0.1:port/"),
        ("redirects more than 10 times", f"{site.url}/redirect"),
        ("HTTP 403", f"{site.url}/closed"),
        ("it is image/png", f"{site.url}/picture"),
        ("over the limit of 8 MiB", f"{site.url}/text?size=5000000"),
    ]

    results = outputs(api, agent(api, "@web"), *(call("web_extract", url=url) for _, url in causes))

    assert [(cause, one) for (cause, _), one in zip(causes, results, strict=True) if cause not in one["error"]] == []
    assert hidden not in site.requests


def test_a_search_goes_to_the_runners_searxng_even_on_a_private_host(api):
    found, refused = outputs(
        api, agent(api, "@web"), call("web_search", query="a&b=c é", limit=2), call("web_search", query="refused")
    )

    assert found == {"results": [{"title": "a&b=c é", "url": f"https://{n}.example/", "snippet": "a"} for n in (0, 1)]}
    assert "add json to search.formats" in refused["error"]


def test_the_default_tools_need_no_setup_and_reach_nothing_outside(fleet, api):
    run = api.run(agent(api, "@default"), "hello")

    assert fleet.health(run)["tools"] == ["read_file", "time_now", "write_file"]


@pytest.mark.parametrize(
    "addresses",
    [
        "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255",
        ":: ::1 fe80::1%eth0 fc00::1 fec0::1 ff0e::1",
        "::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::a00:1 2002:a00:1:: ::10.0.0.1 ::ffff:0:a00:1",
    ],
    ids=["IPv4", "IPv6", "IPv4 within IPv6"],
)
def test_only_public_addresses_are_public(addresses):
    assert list(filter(is_public, addresses.split())) == []
    assert all(map(is_public, ("8.8.8.8", "2600::1", "::ffff:8.8.8.8", "64:ff9b::808:808")))
