"""A visit to the dashboard, which fails if a script throws, the policy is violated or another host is asked."""

from contextlib import contextmanager

PATIENCE_MS = 40_000
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Chromium logs every answer that is not a success, and tests bring many about.
_FAILED_REQUEST = "Failed to load resource"


@contextmanager
def visit(browser, url, **options):
    context = browser.new_context(base_url=url, **{"viewport": {"width": 1280, "height": 800}} | options)
    context.set_default_timeout(PATIENCE_MS)
    faults = []

    def asked(request):
        if not request.url.startswith(url.rstrip("/") + "/") or "ao_" in request.url:
            faults.append(f"a request for {request.url}")

    def logged(message):
        expected = message.text.startswith(_FAILED_REQUEST) and "/ui/" not in message.location["url"]
        if message.type == "error" and not expected:
            faults.append(message.text)

    context.on("request", asked)
    context.on("console", logged)
    context.on("weberror", lambda error: faults.append(error.error.stack or error.error.message))
    try:
        yield context.new_page()
    finally:
        context.close()
    assert not faults


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def link(scope, name):
    return scope.get_by_role("link", name=name, exact=True)


def region(scope, name):
    return scope.get_by_role("region", name=name, exact=True)


def fact(scope, name):
    """The value beside a name in a list of figures."""
    return scope.locator(f"dt:text-is('{name}') + dd")
