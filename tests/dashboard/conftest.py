"""Real Chromium against a real stack. Each test has a tenant of its own, and a browser context of its own."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dashboard.visits import CHROMIUM_FLAGS, PATIENCE_MS, visit
from tests.support.api import unique
from tests.support.tools import program

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="package")
def fleet(new_fleet):
    with new_fleet(conductors=2, policy={"sandboxes": {"max": 4}}) as fleet:
        yield fleet


# Playwright keeps an event loop running on this thread, which would break `asyncio.run` in any other module.
@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium", "install Debian's package chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def api(fleet):
    api = fleet.client(tenant=unique("team"))
    yield api
    for run in api.read("/api/runs", status="running"):
        api.ok("POST", f"/api/runs/{run['id']}/terminate")


@pytest.fixture
def agent(api):
    return api.profile(workerMode="static")


@pytest.fixture
def new_page(browser, fleet):
    """A page that is not signed in. It takes the options of a browser context."""
    with ExitStack() as stack:
        yield lambda url=fleet.conductors[0].url, **options: stack.enter_context(visit(browser, url, **options))


@pytest.fixture
def open_page(new_page, api):
    """A page at `route`, signed in with the key and the tenant of the client `as_`."""

    def open_page(route, as_=api, **options):
        page = new_page(str(as_.base_url), **options)
        page.goto(as_.ok("POST", "/api/sign-in-links", 201)["path"])
        expect(page.get_by_role("navigation")).to_be_visible()
        page.goto(f"/#/{route}")
        return page

    return open_page
