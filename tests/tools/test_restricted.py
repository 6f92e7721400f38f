"""A runner in a locked-down place: behind a proxy, with a private CA, and with no bubblewrap."""

import asyncio
import ssl
import subprocess
import threading
from contextlib import suppress
from socket import create_connection
from socketserver import StreamRequestHandler, ThreadingTCPServer

import aiohttp
import pytest
from yarl import URL

from orca_runner.guard import pinned
from tests.support.model import call
from tests.support.tools import program
from tests.tools.agents import agent, outputs
from tests.tools.mcp_server import mcp_server
from tests.tools.site import BRAVE_KEY


class Relay(StreamRequestHandler):
    """A forward proxy that takes every request, whatever host it names, to that port of the loopback address."""

    rbufsize = 0

    def handle(self):
        head = [self.rfile.readline()]
        while head[-1].strip():
            head.append(self.rfile.readline())
        method, target, _ = head[0].decode().split()
        self.server.asked.append(target)
        if target.startswith("refused."):
            self.wfile.write(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
            return
        with create_connection(("127.0.0.1", URL(target if "//" in target else f"//{target}").port)) as onward:
            if method == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                onward.sendall(b"".join(head))
            threading.Thread(target=self._pump, args=(onward, self.connection), daemon=True).start()
            self._pump(self.connection, onward)

    @staticmethod
    def _pump(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(1)


@pytest.fixture(scope="module")
def proxy():
    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads, server.asked = True, []
        server.url = f"http://user:proxy-password@127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """An MCP server whose certificate, for tools.test alone, is its own CA."""
    folder = tmp_path_factory.mktemp("tls")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out ca -subj /CN=tools.test"
    command = [program("openssl", "install OpenSSL"), *request.split(), "-addext", "subjectAltName=DNS:tools.test"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    with mcp_server(ssl_certfile=folder / "ca", ssl_keyfile=folder / "key") as server:
        server.ca = folder / "ca"
        yield server


@pytest.fixture(scope="module")
def api(new_fleet, proxy, secure, site, tmp_path_factory):
    env = {
        "HTTPS_PROXY": proxy.url,
        "http_proxy": proxy.url.removeprefix("http://"),
        "NO_PROXY": "127.0.0.1",
        "SSL_CERT_FILE": str(secure.ca),
        "PATH": str(tmp_path_factory.mktemp("no-programs")),
        "ORCA_BRAVE_URL": site.url.replace("127.0.0.1", "search.test"),
        "ORCA_BRAVE_API_KEY": BRAVE_KEY,
    }
    with new_fleet(policy={"allowedHosts": ["*.test", "127.0.0.1"]}, env=env) as fleet:
        yield fleet.api


def trial(api, url):
    return api.ok("POST", "/api/mcp-servers/test", json={"url": url})


def test_https_goes_through_the_proxy_and_trusts_the_private_ca(api, proxy, secure):
    named, misnamed, refused = (
        trial(api, secure.entry()["url"].replace("127.0.0.1", f"{name}.test")) for name in ("tools", "other", "refused")
    )

    assert named["ok"], named
    assert f"tools.test:{URL(secure.url).port}" in proxy.asked
    assert "certificate of other.test is not trusted" in misnamed["error"]
    assert refused["error"] == "the runner's outbound proxy answered 407"


def test_the_proxy_opens_no_private_address_and_no_proxy_skips_it(api, proxy, site):
    proxy.asked.clear()
    urls = (site.unlisted_url, site.unlisted_url.replace("http", "https"), f"{site.url}/text?size=1")

    plain, tunnelled, direct = outputs(api, agent(api, "@web"), *(call("web_extract", url=url) for url in urls))

    assert "localhost is not a public address" in plain["error"]
    assert tunnelled == plain
    assert direct["content"] == "é"
    assert proxy.asked == []


def test_a_request_pinned_to_an_address_names_the_host_to_the_server_and_not_to_the_proxy(proxy, secure):
    async def get(host):
        target, options = pinned(URL(secure.url).with_host(host), "127.0.0.1", {"headers": {"X-Kept": "1"}})
        trust = ssl.create_default_context(cafile=secure.ca)
        async with aiohttp.ClientSession() as http, http.get(target, proxy=proxy.url, ssl=trust, **options):
            return secure.headers[-1]

    headers, port = asyncio.run(get("tools.test")), URL(secure.url).port

    assert (headers["host"], headers["x-kept"], proxy.asked[-1]) == (f"tools.test:{port}", "1", f"127.0.0.1:{port}")
    with pytest.raises(aiohttp.ClientConnectorCertificateError):
        asyncio.run(get("other.test"))


def test_a_search_goes_to_brave_through_the_proxy(api, proxy):
    found, nothing = outputs(api, agent(api, "@web"), *(call("web_search", query=one) for one in ("orcas", "nothing")))

    assert found == {"results": [{"title": "orcas", "url": "https://0.example/", "snippet": "it's here"}]}
    assert nothing == {"results": []}
    assert any("search.test" in target for target in proxy.asked)


def test_with_no_bubblewrap_commands_are_refused_with_the_remedy_and_files_still_work(api):
    api.ok("POST", "/api/skills", 201, json={"name": "s", "body": "s", "resources": [{"path": "s.sh", "content": ""}]})

    command, skill_script, _, listed = outputs(
        api,
        agent(api, "bash", "@fs", skills=["s"]),
        call("bash", command="true"),
        call("run_skill_script", skill="s", script="s.sh"),
        call("write_file", path="a/b", content="c"),
        call("search_files", query="c"),
    )

    assert "install bubblewrap" in command["error"]
    assert skill_script == command
    assert listed == {"matches": [{"path": "/workspace/a/b", "line": 1, "text": "c"}]}
