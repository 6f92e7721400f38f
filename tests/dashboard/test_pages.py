"""The overview, the runtime and the lists."""

import re
import signal

from playwright.sync_api import expect

from tests.dashboard.visits import button, fact, link, region
from tests.support.api import unique
from tests.support.model import fail, say, script


def test_a_new_tenant_is_told_what_to_do_on_every_page(open_page):
    page = open_page("")
    for route, advice in {
        "": "orcactl run PROFILE",
        "sessions": "The first run opens one",
        "runs": "orcactl run PROFILE",
        "approvals": "approvals: [bash]",
        "profiles": "orcactl apply -f",
        "runs?status=error": "Change or clear the filters",
        "runs?status=nonsense": "Status: Input should be",
        "runs/run-missing": "No run 'run-missing'",
        "constructor": "No such page",
    }.items():
        page.goto(f"/#/{route}")
        expect(page.get_by_role("main")).to_contain_text(advice)


def test_the_overview_charts_what_the_ledger_holds(open_page, api, agent):
    other = api.profile(workerMode="static")
    for profile, step in ((agent, say("a")), (agent, say("b")), (agent, fail(400)), (other, say("c"))):
        api.run(profile, script(step))
    tokens = sum(sum(row["usage"].values()) for row in api.read("/api/usage", days=2))
    page = open_page("")

    expect(page.locator(".figure")).to_have_text(["4", "25%", re.compile("s$"), str(tokens), "\N{EN DASH}"])
    expect(region(page, "Busiest profiles").get_by_role("link")).to_have_text([agent, other])
    for name in ("Runs", "Errors", "Latency", "Tokens"):
        expect(region(page, name).locator(".bar")).to_have_count(24)
        expect(region(page, name).locator(".bar i").last).to_be_visible()

    page.get_by_label("Profile", exact=True).select_option(agent)
    page.get_by_label("Period", exact=True).select_option("30d")
    runs = region(page, "Runs")
    expect(runs.locator(".bar")).to_have_count(30)
    runs.get_by_role("group").press("Home")
    expect(runs.locator(".readout")).to_contain_text("0 ended")
    read = 0
    # Midnight may have fallen between the runs.
    for key in ("End", "ArrowLeft"):
        page.keyboard.press(key)
        read += int(runs.locator(".readout span").last.inner_text().split()[0])
    assert read == 3


def test_runs_are_filtered_paged_and_kept_current(open_page, api, agent):
    session = None
    for number in range(26):
        session = api.run(agent, script(say("done")), session, title=f"task {number}").session
    page = open_page("runs")
    titles = page.locator(".lead")
    expect(titles).to_have_text([f"task {number}" for number in range(25, 0, -1)])

    button(page, "Next").click()
    expect(titles).to_have_text(["task 0"])
    expect(button(page, "Next")).to_be_disabled()
    page.get_by_label("Status").select_option("error")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    api.run(agent, script(fail(400)), title="broken")
    expect(titles).to_have_text(["broken"])
    page.reload()
    expect(titles).to_have_text(["broken"])
    expect(page.get_by_label("Status")).to_have_value("error")


def test_a_session_is_found_opened_and_ended(open_page, api, agent):
    wanted = api.run(agent, "about whales")
    api.run(agent, "about seals")
    page = open_page("sessions")
    expect(page.locator(".lead")).to_have_count(2)

    page.get_by_role("searchbox").fill("whale")
    expect(page.locator(".lead code")).to_have_text([wanted.session])
    page.locator(".lead").click()
    expect(link(region(page, "Runs"), "about whales")).to_be_visible()
    button(page, "End session").click()
    button(page.get_by_role("dialog"), "End session").click()

    expect(page.locator(".title .badge")).to_have_text("shutdown")
    assert api.session(wanted)["status"] == "shutdown"


def test_the_runtime_page_follows_runners_as_they_change(open_page, new_fleet, model):
    with new_fleet() as fleet:
        (runner,), (conductor,) = fleet.runners, fleet.conductors
        page = open_page("runtime", as_=fleet.api)
        card = region(page, f"Runner {runner.hash}")
        slot = card.get_by_role("listitem").filter(has_text="general")
        expect(fact(page, "Live runners")).to_have_text("1 of 1")
        expect(fact(card, "Memory")).to_have_text(re.compile(r"^\d+ MiB$"))
        expect(card.locator(".chip").first).to_have_text("general")
        expect(slot.locator(".badge.quiet")).to_have_text("cold")
        expect(card).to_contain_text("At least 1 worker seen")

        run = fleet.api.run(fleet.api.profile(), "in a sandbox")
        fleet.api.run(fleet.api.profile(workerMode="static"), "on the shared worker")
        expect(card).to_contain_text("2 general")
        expect(card).to_contain_text("1 bound1 warm")
        expect(slot).to_have_text("generallive1 session")
        expect(page.get_by_role("row").filter(has_text=run.session).get_by_role("cell").nth(4)).to_have_text(
            runner.hash
        )

        gate = unique("gate")
        fleet.api.submit(fleet.api.profile(workerMode="static"), script(say("Busy.", gate=gate)))
        runner.send(signal.SIGTERM)
        expect(card.locator(".title .badge")).to_have_text("draining")
        model.open(gate)
        expect(card.locator(".title .badge")).to_have_text("unreachable")
        expect(fact(page, "Live runners")).to_have_text("0 of 1")

        # A conductor that starts now has never heard from the runner.
        conductor.restart()
        expect(fact(card, "Memory")).to_have_text("not probed")
