"""A run's page, approvals and the playground."""

import json
import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.dashboard.visits import button, fact, link, region
from tests.support.api import unique
from tests.support.model import call, say, script
from tests.support.waiting import eventually


@pytest.fixture
def careful(api):
    return api.profile(workerMode="static", approvals=["time_now"])


def status(page):
    return page.locator(".title .badge")


def test_a_live_transcript_resumes_after_its_conductor_dies(open_page, fleet, api, model):
    gate = unique("gate")
    steps = say("Before.", gate=gate) | call("bash", command="echo $((6 * 7))"), say("After.")
    run = api.submit(api.profile(), script(*steps))
    page = open_page(f"runs/{run.id}", as_=fleet.client(tenant=api.headers["X-Tenant-ID"], conductor=1))
    expect(page.locator(".text")).to_have_text(["Before."])
    expect(status(page)).to_have_text("running")

    fleet.conductors[1].kill()
    fleet.conductors[1].start()
    expect(page.get_by_text("What you see may be out of date")).to_be_visible()
    model.open(gate)
    api.finish(run)

    expect(status(page)).to_have_text("ok")
    expect(page.locator(".text")).to_have_text(["Before.", "After."])
    expect(page.get_by_text("What you see may be out of date")).to_be_hidden()
    expect(fact(page, "Events")).to_have_text(str(len(run.events)))
    expect(fact(page, "Output tokens")).to_have_text(str(api.read(f"/api/runs/{run.id}")["usage"]["outputTokens"]))
    expect(page.locator("summary")).to_have_text(re.compile(r"bashecho \$\(\(6 \* 7\)\)[\d.]+ m?s"))
    page.locator("summary").click()
    expect(fact(page, "output")).to_have_text("42")
    with page.expect_download() as saved:
        button(page, "Events").click()
    assert [json.loads(line) for line in saved.value.path().read_text().splitlines()] == run.events


def test_the_tree_leads_through_delegated_runs_and_cancel_stops_them_all(open_page, api, model):
    gate, options = unique("never"), {"workerMode": "static", "tools": ["@orchestration"]}
    api.profile(name="leaf", **options)
    api.profile(name="middle", delegates=["leaf"], **options)
    api.profile(name="top", delegates=["middle"], **options)
    inner = call("delegate_run", profileName="leaf", prompt=script(say("Deep down.", gate=gate)))
    run = api.submit("top", script(call("delegate_run", profileName="middle", prompt=script(inner))))
    eventually(lambda: gate in model.streaming)
    page = open_page(f"runs/{run.id}")
    tree = region(page, "Delegation")

    tree.locator("li li li a").click()
    expect(page.locator(".text")).to_have_text("Deep down.")
    expect(tree.locator("strong")).to_have_text(["top", "middle", "leaf"])
    expect(tree.locator("[aria-current] strong")).to_have_text("leaf")
    tree.get_by_role("link").first.click()
    expect(link(region(page, "Transcript"), "middle")).to_be_visible()

    button(page, "Cancel run").click()
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    assert api.status(run) == "running"
    button(page, "Cancel run").click()
    button(page.get_by_role("dialog"), "Cancel run").click()
    expect(status(page)).to_have_text("cancelled")
    expect(tree.locator("a .muted")).to_have_text([re.compile("^cancelled")] * 3)
    expect(button(page, "Cancel run")).to_have_count(0)


def test_calls_are_approved_and_denied_in_the_transcript(open_page, api, careful):
    run = api.submit(careful, script(call("time_now"), call("time_now"), call("time_now")))
    page = open_page(f"runs/{run.id}")
    expect(status(page)).to_have_text("waiting")

    button(page, "Approve").click()
    expect(page.get_by_text("time_now was approved by admin")).to_be_visible()
    page.get_by_label("Reason").fill("once is enough")
    button(page, "Deny").click()
    expect(page.locator(".note.bad")).to_have_text("time_now was denied by admin: once is enough")
    expect(button(page, "Approve")).to_be_visible()
    api.ok("DELETE", f"/api/runs/{run.id}", 202)

    expect(page.get_by_text("was still waiting when the run ended")).to_be_visible()
    assert [event["isError"] for event in api.finish(run).of("tool_result")] == [False, True, True]


def test_a_late_answer_to_a_decision_leaves_what_the_run_said_of_it(open_page, api, careful):
    run = api.submit(careful, script(call("time_now"), call("time_now")))
    page = open_page(f"runs/{run.id}")
    held = []
    page.route("**/approvals/*", lambda route: held.append(route), times=1)
    denial = page.locator(".note.bad")

    page.get_by_label("Reason").fill("not today")
    button(page, "Deny").click()
    # Playwright calls a route's handler only while it is being asked something.
    eventually(lambda: page.title() and held)
    answer = held[0].fetch()
    expect(denial).to_have_text("time_now was denied by admin: not today")
    with page.expect_request_finished(lambda request: request.method == "POST"):
        held[0].fulfill(response=answer)
    button(page, "Approve").click()

    expect(page.get_by_text("Finished")).to_be_visible()
    assert denial.text_content() == "time_now was denied by admin: not today"


def test_a_new_request_neither_moves_nor_clears_the_one_being_decided(open_page, api, careful):
    first = api.submit(careful, script(call("time_now")), title="first")
    page = open_page("approvals")
    reason = page.get_by_label("Reason").first
    reason.fill("not to")
    place = reason.bounding_box()

    second = api.submit(careful, script(call("time_now")), title="second")
    expect(page.locator(".origin a")).to_have_text(["first", "second"])
    expect(page.locator(".counter")).to_have_text("2")
    assert reason.bounding_box() == place
    page.keyboard.type("day")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".origin a")).to_have_text(["second"])
    # The second click of a double click that began on another card decides nothing.
    button(page, "Deny").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    button(page, "Approve").click()

    expect(region(page, "Latest decisions").locator(".badge")).to_have_text(["approved", "denied"])
    assert api.finish(first).outputs == [{"error": "the call was denied by admin: not today"}]
    assert not api.finish(second).of("tool_result")[0]["isError"]


def test_the_playground_keeps_one_conversation_until_a_new_chat(open_page, api, agent):
    page = open_page("profiles")
    page.get_by_role("link", name=agent).click()
    box = page.get_by_label(f"Message {agent}")

    def chat(text, key="Enter"):
        expect(button(page, "Send")).to_be_visible()
        box.fill(text)
        box.press(key)

    chat("one", "Shift+Enter")
    page.keyboard.type("more")
    button(page, "Send").click()
    expect(page.locator(".text")).to_contain_text([r'["one\nmore"]'])
    page.reload()
    expect(page.get_by_text("Finished")).to_be_visible()
    chat("two")
    expect(page.locator(".text")).to_contain_text([r'["one\nmore"]', r'["one\nmore", "two"]'])
    expect(box).to_be_empty()

    chat(script(say("Thinking", gate=unique("never"))))
    expect(page.locator(".text").last).to_have_text("Thinking")
    button(page, "Stop").click()
    expect(page.locator(".failure")).to_contain_text("The run was cancelled")

    link(page, "New chat").click()
    expect(page.get_by_text(f"Chat with {agent}")).to_be_visible()
    chat("three")
    expect(page.locator(".text")).to_contain_text(['["three"]'])
    assert len(api.read("/api/sessions")) == 2


def test_a_refused_message_stays_in_the_box(open_page, api):
    name = api.profile(runnerSelector={"gpu": "yes"})
    page = open_page(f"profiles/{name}")

    page.get_by_role("textbox").fill("a long and careful question")
    page.keyboard.press("Enter")

    expect(page.locator(".notice")).to_contain_text("cannot run")
    expect(page.get_by_role("textbox")).to_have_value("a long and careful question")


def test_long_text_is_shown_whole(open_page, api, agent):
    text = "a line of words\n" * 500 + "word " * 1500 + "x" + "🐋" * 4000
    run = api.run(agent, script(say(text)))
    page = open_page(f"runs/{run.id}", viewport={"width": 1280, "height": 20_000})

    expect(page.get_by_text("Finished")).to_be_visible()
    assert "".join(page.locator(".text").all_text_contents()) == text


def test_a_run_of_fifty_thousand_events_keeps_few_elements(open_page, fleet, api, agent):
    run = api.run(agent, script(say("Step.") | call("time_now"), say("Done.")))
    text, asked, answered = (run.of(kind)[0] for kind in ("assistant", "tool_call", "tool_result"))
    # An agent would take minutes over so many steps, so one real step is repeated in the store.
    events = [one for step in range(16_667) for one in (text | {"message": f"Step {step}."}, asked, answered)]
    lines = [
        json.dumps(event | {"seq": seq}, separators=(",", ":"))
        for seq, event in enumerate([*events, run.events[-1]], 1)
    ]
    with closing(sqlite3.connect(fleet.folder / "orca.db", timeout=30)) as store, store:
        store.execute("DELETE FROM run_events WHERE run_id = ?", [run.id])
        row = api.headers["X-Tenant-ID"], run.id, len(lines), "\n".join(lines).encode()
        store.execute("INSERT INTO run_events (tenant, run_id, last_seq, lines) VALUES (?, ?, ?, ?)", row)
    page = open_page(f"runs/{run.id}")

    expect(fact(page, "Events")).to_have_text("50,002")
    expect(page.get_by_text("Step 0.")).to_be_in_viewport()
    button(page, "Jump to the end").click()
    expect(page.get_by_text("Step 16666.")).to_be_in_viewport()
    expect(page.get_by_text("Finished")).to_be_in_viewport()
    expect(page.get_by_text("Step 0.")).to_have_count(0)
    assert page.locator("*").count() < 4000


def test_the_view_follows_the_end_until_the_reader_scrolls_up(open_page, api, model, agent):
    first, second = unique("gate"), unique("gate")
    filler = "line\n" * 100
    steps = [say(f"{filler}{word}", gate=gate) | call("time_now") for word, gate in (("A", first), ("B", second))]
    run = api.submit(agent, script(*steps, say(filler)))
    page = open_page(f"runs/{run.id}")
    expect(page.locator(".text").last).to_have_text(re.compile("A$"))
    model.open(first)
    expect(page.locator(".text", has_text=re.compile("B$"))).to_be_in_viewport()

    region(page, "Transcript").press("Home")
    expect(page.locator(".prompt")).to_be_in_viewport()
    model.open(second)
    expect(status(page)).to_have_text("ok")

    expect(page.locator(".prompt")).to_be_in_viewport()
    expect(button(page, "Jump to the end")).to_be_visible()
