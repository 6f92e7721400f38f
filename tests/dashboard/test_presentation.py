"""Awkward text, narrow screens, themes and the keyboard."""

import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.visits import button, link, region
from tests.support.api import unique
from tests.support.model import call, say, script

MARKUP = '</div><img src="/x" onerror="document.title=1"><b id="made">bold</b> [a](/b) &amp;'


@pytest.fixture
def tour(api):
    """Routes that between them show all that a user or a model can write, each with a part that loads last."""
    text, name = f"{MARKUP} {'W' * 300}", unique("a-name-that-goes-on" * 4)
    api.profile(name=name, workerMode="static", description=text, systemPrompt=text, approvals=["bash"])
    steps = say(text) | call("time_now", **{MARKUP: text}), call("bash", command=f"{text}\N{RIGHT-TO-LEFT OVERRIDE}")
    api.run(name, text)
    run = api.submit(name, script(*steps, note=text), title=text)
    api.until(run, "approval")
    return {
        f"runs/{run.id}": ".approval",
        "runs": ".lead",
        "approvals": ".approval",
        "sessions": ".lead",
        "profiles": ".profile",
        "runtime": ".page:has(.runner) .lead",
        f"profiles/{name}?session={run.session}": ".approval",
        f"sessions/{run.session}": ".lead",
        "": ".page:has(.bar) .lead",
    }


def test_markup_is_shown_as_text_everywhere(open_page, tour):
    page = open_page("missing")
    for route, last in tour.items():
        page.goto(f"/#/{route}")
        expect(page.locator(last).first).to_contain_text(MARKUP[:50])
        for summary in page.locator("summary").all():
            summary.click()
        assert page.locator("#made, main img").count() == 0
        if last == ".approval":
            expect(page.locator(".approval dd")).to_contain_text(r"W\u{202e}")


def test_no_page_is_wider_than_a_small_phone(open_page, tour):
    page = open_page("missing", viewport={"width": 320, "height": 640})
    for route, last in tour.items():
        page.goto(f"/#/{route}")
        expect(page.locator(last).first).to_be_visible()
        wide = "[document.documentElement, ...document.querySelectorAll('.card, .scroller, nav a')]"
        assert page.evaluate(f"{wide}.filter(e => e.scrollWidth > e.clientWidth).map(e => e.className)") == [], route


def test_the_theme_is_the_systems_until_it_is_switched(open_page):
    page = open_page("runs", color_scheme="dark")
    body, dark, light = page.locator("body"), "rgb(12, 18, 24)", "rgb(245, 247, 249)"
    expect(body).to_have_css("background-color", dark)

    button(page, "Switch between light and dark").click()
    page.reload()
    expect(body).to_have_css("background-color", light)

    button(page, "Switch between light and dark").click()
    expect(body).to_have_css("background-color", dark)
    page.emulate_media(color_scheme="light")
    expect(body).to_have_css("background-color", light)


def test_the_keyboard_alone_gets_from_the_top_to_an_approval(open_page, api):
    careful = api.profile(workerMode="static", approvals=["time_now"])
    run = api.submit(careful, script(call("time_now")), title="The one")
    page = open_page("")

    def tab_to(control):
        expect(control).to_be_visible()
        for _ in range(30):
            page.keyboard.press("Tab")
            if control.evaluate("element => element === document.activeElement"):
                return expect(control).to_have_css("outline-style", "solid")
        raise AssertionError(f"Tab never reaches {control}")

    tab_to(link(page.get_by_role("navigation"), "Runs"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("main")).to_be_focused()
    tab_to(link(page, "The one"))
    api.run(careful, "A later run, which takes the first row")
    expect(page.locator(".lead")).to_have_text([re.compile("^A later run"), "The one"])
    page.keyboard.press("Enter")
    tab_to(page.locator("summary"))
    page.keyboard.press("Space")
    expect(page.get_by_role("heading", name="Input")).to_be_visible()
    tab_to(button(page, "Approve"))
    page.keyboard.press("Enter")

    expect(region(page, "Transcript")).to_be_focused()
    assert not api.finish(run).of("tool_result")[0]["isError"]
