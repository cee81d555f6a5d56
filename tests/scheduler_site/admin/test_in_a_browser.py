"""An operator's way through the screens, in Chromium, with a real worker."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, log_in, watched_page

LONG_NAME = "a-long-name-" * 6


def variable(name, value="", type="text"):
    return {"name": name, "type": type, "source": "variable", "value": value}


def tasks(folder):
    load = (
        f'echo "Region $region"; until [ -e {folder}/go ]; do sleep 0.1; done;'
        r"printf '\033[32mgreen\033[0m <b>plain</b>\n'; echo trouble >&2; sleep 300"
    )
    limit = variable("limit", 0, "integer")
    report = {
        "type": "broadcast",
        "when": ["error"],
        "users": ["admin"],
        "title": "${taskName} broke",
    }
    retried = rf"""[ -e {folder}/tried ] && exit; touch {folder}/tried
        printf '\033[31mÉCHEC\033[0m: disk full\n'; seq 60000; exit 1"""
    return [
        {"name": "load", "command": load, "parameters": [variable("region", "north")]},
        {"name": "export", "command": "true"},
        {"name": "check", "command": 'test "$limit" -gt 4', "parameters": [limit]},
        {"name": "post", "command": "exit 1"},
        {
            "name": "nightly",
            "group": {"members": ["export", "check", "post"]},
            "parameters": [limit],
            "reports": [report],
        },
        *({"name": f"row-{letter}", "command": "true"} for letter in "abc"),
        {"name": "feed", "command": "exit 1"},
        *({"name": f"broken-{letter}", "command": "exit 1"} for letter in "ab"),
        {"name": LONG_NAME, "command": "seq 300000", "schedules": [{"every": "1h"}]},
        {
            "name": "pay",
            "command": 'echo "$rate in $(echo "$key" | wc -l) lines"',
            "parameters": [variable("rate", 1, "decimal"), variable("key", "old", "secret")],
        },
        {"name": "retried", "command": retried, "retries": 1, "retry_delay": "0s"},
    ]


@pytest.fixture(scope="module")
def site(new_site):
    """One for all these tests, each of which has tasks of its own."""
    with new_site() as site:
        site.apply(*tasks(site.folder))
        site.address = site.serve()
        yield site


@pytest.fixture(scope="module")
def logged_in(site):
    with chromium() as browser:
        page, faults = watched_page(browser, base_url=site.address)
        page.clock.install()
        log_in(page, site.address)
        yield page, faults
        browser.close()


@pytest.fixture
def faults(logged_in):
    return logged_in[1]


@pytest.fixture
def page(logged_in, faults):
    faults.clear()
    logged_in[0].set_viewport_size({"width": 1440, "height": 900})
    yield logged_in[0]
    assert faults == []


def skip_to_the_next_poll(page):
    page.clock.fast_forward(5000)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_launch_with_variables_watch_the_output_arrive_and_stop(site, page):
    page.goto("/tasks/?q=load")
    button(page, "Start load").click()
    expect(page.get_by_label("region")).to_have_value("north")
    page.get_by_label("region").fill("south")
    button(page, "Launch").dblclick()

    output = page.get_by_role("region", name="Output")
    expect(output).to_have_text("Region south")
    expect(page.locator("#status")).to_contain_text("Running")
    (site.folder / "go").touch()
    expect(output.locator(".dl-stderr")).to_have_text("trouble")
    expect(output).to_contain_text("green <b>plain</b>")
    expect(output.get_by_text("green")).to_have_css("color", "rgb(74, 222, 128)")
    page.get_by_label("Find in output").fill("N <B>")
    expect(page.locator("[data-matches]")).to_have_text("1 / 1")

    button(page, "Stop").click()
    expect(page.get_by_role("dialog")).to_contain_text("load is told to stop.")
    page.get_by_role("dialog").get_by_role("button", name="Stop").click()
    expect(page.locator("#status")).to_contain_text("Stopped")
    expect(button(page, "Run again")).to_be_visible()
    assert [row["status"] for row in site.history("load")] == ["stopped"]


def test_a_failure_is_broadcast_found_from_the_dashboard_and_resumed(site, page):
    page.goto("/")
    site.ended(site.run("nightly"))
    skip_to_the_next_poll(page)
    expect(page.locator(".dl-toasts")).to_contain_text("nightly broke")
    toast = page.locator(".dl-toasts").bounding_box()
    assert toast["y"] + toast["height"] <= page.locator("main").bounding_box()["y"]
    expect(page.locator("#unread")).to_have_text("1")
    button(page, "Mark as read").click()
    expect(page.locator(".dl-toasts .dl-card")).to_have_count(0)
    skip_to_the_next_poll(page)
    expect(page.locator("#unread")).to_have_text("")

    page.get_by_role("region", name="Needs attention").get_by_role("link", name="nightly").click()
    expect(page.locator(".dl-node.dl-bad")).to_contain_text(["nightly", "check"])
    button(page, "Resume").click()
    page.get_by_label("limit").fill("5")
    page.get_by_role("dialog").get_by_role("button", name="Resume").click()

    expect(page.locator(".dl-node.dl-bad")).to_contain_text(["nightly", "post"])
    button(page, "Resume").click()
    page.get_by_label("post was put right by hand").check()
    page.get_by_label("What was done").fill("Posted from the console")
    page.get_by_role("dialog").get_by_role("button", name="Resume").click()
    expect(page.locator("#status")).to_contain_text("OK")
    assert len(site.history("export")) == 1


def test_the_list_updates_by_itself_and_keeps_the_selection_and_the_focus(site, page):
    page.goto("/tasks/?q=row-")
    page.get_by_label("Select all").check()
    page.get_by_label("Select row-c").uncheck()
    site.ended(site.run("row-c"))
    skip_to_the_next_poll(page)
    expect(page.locator("tbody tr").last).to_contain_text("OK")
    expect(page.get_by_label("Select row-c")).to_be_focused()
    expect(page.locator("#selection")).to_contain_text("Selected: 2")

    button(page, "Pause…").click()
    page.get_by_label("Reason").fill("Audit")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr", has_text="Paused")).to_have_count(2)

    button(page, "Start row-c").dblclick()
    expect(page.locator("#status")).to_contain_text("OK")
    assert len(site.history("row-c")) == 2


def test_long_output_opens_at_its_end_and_every_screen_fits_a_phone(site, page):
    execution = site.ended(site.run(LONG_NAME))["id"]
    page.goto("/tasks/?q=a-long")
    task_page = page.get_by_role("link", name=LONG_NAME, exact=True).get_attribute("href")
    page.set_viewport_size({"width": 390, "height": 844})
    lists = ["/", "/tasks/", "/history/", "/forecast/", "/workers/"]
    for path in [*lists, task_page, f"/executions/{execution}/"]:
        page.goto(path)
        expect(page.locator("main")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 390, path

    page.get_by_label("Find in output").fill("300000")
    expect(page.locator("[data-matches]")).to_have_text("1 / 1")
    page.get_by_label("Find in output").fill("12345")
    expect(page.locator("[data-matches]")).to_have_text("0 / 0")
    button(page, "Show from the start").click()
    expect(page.locator("[data-matches]")).to_have_text("1 / 13")


def test_the_dialog_launches_what_was_typed_through_a_refusal_and_an_outage(site, page, faults):
    dialog = page.get_by_role("dialog")
    page.goto("/tasks/?q=pay")
    page.context.set_offline(True)
    button(page, "Start pay").click()
    expect(dialog).to_contain_text("did not answer")
    page.context.set_offline(False)
    button(page, "Close").click()

    button(page, "Start pay").click()
    page.context.grant_permissions(["clipboard-write", "clipboard-read"])
    page.evaluate("navigator.clipboard.writeText('first line\\nsecond line')")
    dialog.get_by_label("key").press("ControlOrMeta+v")
    dialog.get_by_label("rate").clear()
    dialog.get_by_label("rate").press_sequentially("12,50")
    button(page, "Launch").click()
    expect(dialog).to_contain_text("“12,50” is not a number")

    dialog.get_by_label("rate").fill("12.50")
    page.context.set_offline(True)
    button(page, "Launch").click()
    expect(dialog).to_contain_text("may or may not have been done")
    page.context.set_offline(False)
    button(page, "Launch").click()
    expect(page.get_by_role("region", name="Output")).to_have_text("12.50 in 2 lines")
    assert len(site.history("pay")) == 1
    faults[:] = [fault for fault in faults if not re.search("DISCONNECTED|^htmx:", fault)]


@pytest.fixture
def paused_clock(page):
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    yield page.clock
    page.clock.resume()


def test_no_click_reaches_a_row_that_has_just_moved_under_the_pointer(site, page, paused_clock):
    def acknowledging(name):
        return page.get_by_role("button", name=f"Acknowledge {name} ")

    def submits(click_count):
        target = acknowledging("broken-a")
        target.hover()
        page.evaluate("onsubmit = (event) => { sent = true; event.preventDefault() }; sent = false")
        page.mouse.down(click_count=click_count)
        page.mouse.up(click_count=click_count)
        return page.evaluate("sent")

    for name in ("broken-a", "broken-b"):
        site.ended(site.run(name))
    page.goto("/")
    acknowledging("broken-b").click()
    expect(acknowledging("broken-b")).to_have_count(0)
    assert not submits(click_count=1)
    paused_clock.run_for(1000)
    assert not submits(click_count=2)

    site.ended(site.run("broken-b"))
    skip_to_the_next_poll(page)
    expect(acknowledging("broken-b")).to_be_visible()
    assert not submits(click_count=1)
    paused_clock.run_for(1000)
    assert submits(click_count=1)


def test_a_hit_of_the_history_opens_at_its_match_and_back_restores_the_filters(site, page):
    site.ended(site.run("retried"))
    page.goto("/history/?output=échec: disk")
    with page.expect_navigation():
        page.get_by_label("Status").select_option("failed")
    page.go_back()
    expect(page.get_by_label("Status")).to_have_value("")
    page.get_by_role("link", name="retried").click()
    expect(page.locator("[data-matches]")).to_have_text("1 / 1")
    expect(page.get_by_label("Attempt", exact=True)).to_have_value("1")
    expect(page.get_by_text("ÉCHEC")).to_be_in_viewport()


def test_a_row_takes_a_note_is_acknowledged_and_comes_back_without_a_reload(site, page):
    site.ended(site.run("feed"))
    page.goto("/")
    page.evaluate("window.wasNotReloaded = true")
    row = page.get_by_role("region", name="Needs attention").locator("li", has_text="feed")
    dialog, outcome = page.get_by_role("dialog"), page.locator("#outcome")
    button(page, "Actions for feed").click()
    dialog.get_by_role("button", name="Note").click()
    dialog.get_by_label("Note").fill("The bank resends it.")
    button(page, "Add the note").click()
    expect(dialog).to_be_hidden()
    expect(row).to_contain_text("The bank resends it.")

    # A refresh arrives between the press and its answer.
    posts = []
    page.route("/", lambda to: posts.append(to) if to.request.method == "POST" else to.continue_())
    row.get_by_role("button", name="Acknowledge").click()
    page.evaluate("htmx.ajax('GET', '/', {source: 'main [data-live]', target: 'main [data-live]'})")
    posts[0].continue_()
    page.unroute("/")
    expect(outcome).to_contain_text("Acknowledged feed")
    expect(row).to_have_count(0)
    button(page, "Undo").click()
    expect(row).to_have_count(1)

    button(page, "Run again feed").click()
    expect(dialog).to_contain_text("feed can start now.")
    button(page, "Launch").click()
    expect(outcome).to_contain_text("Launched execution")
    assert page.evaluate("window.wasNotReloaded")
