"""Getting the page, signing in and out, tenants and roles."""

import re

from playwright.sync_api import expect

from tests.dashboard.visits import button, region
from tests.support.api import unique
from tests.support.model import call, script


def test_the_files_need_no_key_and_are_revalidated(fleet):
    anyone = fleet.client("none")
    script_file = anyone.get("/ui/main.js")

    assert script_file.headers["Content-Type"].startswith("text/javascript")
    assert anyone.get("/ui/main.js", headers={"If-None-Match": script_file.headers["ETag"]}).status_code == 304
    for path in ("/ui/", "/ui/missing.js", "/ui/%2e%2e/auth.py"):
        assert anyone.get(path).status_code == 404
    policy = anyone.get("/").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'")
    assert "frame-ancestors 'none'" in policy
    assert set(re.findall(r"'[^']+'", policy)) == {"'none'", "'self'", "'script'"}


def test_a_key_signs_in_to_the_page_that_was_asked_for_until_it_is_revoked(new_page, api):
    key, page = api.new_key(), new_page()
    page.goto("/#/sessions")
    for typed, cause in (("ao_live_wrong", "is not known"), ("ao_live_…", "only ASCII")):
        page.get_by_label("API key").fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(cause)

    page.get_by_label("API key").fill(f" {key['token']} ")
    page.keyboard.press("Enter")
    expect(page).to_have_title("Sessions · Orca Fleet")
    page.reload()
    expect(page.get_by_text("Member key")).to_be_visible()
    assert page.context.storage_state() == {"cookies": [], "origins": []}

    api.ok("DELETE", f"/api/api-keys/{key['id']}", 204)
    expect(page.get_by_role("alert")).to_have_text("The API key was revoked.")
    assert page.evaluate("sessionStorage.length") == 0


def test_a_link_signs_in_once_and_signing_out_covers_every_tab(new_page, api):
    path, page = api.ok("POST", "/api/sign-in-links", 201)["path"], new_page()
    page.goto(path)
    expect(page.get_by_label("Tenant")).to_have_value(api.headers["X-Tenant-ID"])
    assert page.url.endswith("/#/")

    other_tab = page.context.new_page()
    other_tab.goto("/#/runs")
    button(other_tab, "Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()

    page.goto(path)
    expect(page.get_by_role("alert")).to_contain_text("has been used")


def test_the_admin_key_switches_tenant(open_page, fleet, agent):
    other = fleet.client(tenant=unique("other"))
    theirs = other.profile()
    page = open_page("profiles")
    expect(page.locator(".profile h2")).to_have_text([agent])

    page.get_by_label("Tenant").select_option(other.headers["X-Tenant-ID"])

    expect(page.locator(".profile h2")).to_have_text([theirs])


def test_a_viewer_gets_no_control_that_would_be_refused(open_page, fleet, api):
    careful = api.profile(workerMode="static", approvals=["time_now"])
    run = api.submit(careful, script(call("time_now")), title="Ask")
    page = open_page("", as_=fleet.client(api.new_key("viewer")["token"]))

    titles = {f"runs/{run.id}": "Ask", "approvals": "Approvals", f"profiles/{careful}?session={run.session}": careful}
    for route, title in titles.items():
        page.goto(f"/#/{route}")
        expect(page).to_have_title(f"{title} · Orca Fleet")
        expect(region(page, "Approval of time_now")).to_contain_text("needs a key with the role member")
        assert set(page.locator("main :is(button, input, textarea):visible").all_inner_texts()) <= {"Events"}
    page.goto(f"/#/sessions/{run.session}")
    expect(page.get_by_text("Read the conversation")).to_be_visible()
    expect(page.locator("main button, select")).to_have_count(0)
