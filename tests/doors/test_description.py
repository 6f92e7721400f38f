import json
import re
import subprocess
import sys

import schemathesis
from playwright.sync_api import expect, sync_playwright

from tests.dashboard.visits import CHROMIUM_FLAGS, PATIENCE_MS
from tests.doors.belongings import operations
from tests.support.tools import program


def test_the_description_is_valid_and_speaks_of_our_errors_not_fastapis(description):
    schemathesis.openapi.from_dict(description).validate()

    ids = [operation.id for operation in operations(description)]
    assert len(set(ids)) == len(ids)
    assert not re.search(r'"422"|ValidationError|"detail"', json.dumps(description))
    assert (
        description["components"]["securitySchemes"]["apiKey"].items() >= {"type": "http", "scheme": "bearer"}.items()
    )
    submit = description["paths"]["/api/runs"]["post"]["responses"]
    assert list(submit) == ["200", "202", "400", "401", "403", "404", "409", "413", "429", "500", "503"]
    assert submit["400"]["content"]["application/json"]["schema"] == {"$ref": "#/components/schemas/Error"}


def test_the_viewer_needs_nothing_but_the_conductor(bare_fleet):
    url, elsewhere = bare_fleet.conductors[0].url, []

    def only_ours(route):
        if route.request.url.startswith(f"{url}/"):
            return route.continue_()
        elsewhere.append(route.request.url)
        return route.abort()

    with sync_playwright() as playwright:
        chromium = program("chromium", "install Debian's package chromium")
        with playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS) as browser:
            page = browser.new_page()
            page.route("**/*", only_ours)
            page.goto(f"{url}/api/docs", timeout=PATIENCE_MS)

            expect(page.get_by_text("/v1/chat/completions")).to_be_visible(timeout=PATIENCE_MS)
    assert elsewhere == []


def test_the_slow_sdks_are_not_imported_to_start_a_conductor():
    code = "import sys; from orca_conductor import app; app.public(None); print(*sys.modules)"

    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()

    assert "orca_conductor.routes.a2a" in loaded
    assert {"mcp", "mcp_types", "a2a", "openai"}.isdisjoint(loaded)
