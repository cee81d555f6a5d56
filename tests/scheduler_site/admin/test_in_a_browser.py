"""An operator's way through the screens, in Chromium, with a real worker."""

from playwright.sync_api import expect

from tests.support.browser import log_in


def open_site(site, page, *tasks):
    address = site.serve()
    site.apply(*tasks)
    log_in(page, address)
    return address


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_launch_with_variables_watch_the_output_arrive_and_stop(site, page, tmp_path):
    go = tmp_path / "go"
    command = (
        f'echo "Region $region"; until [ -e {go} ]; do sleep 0.1; done;'
        r"printf '\033[32mgreen\033[0m <b>plain</b>\n'; echo trouble >&2; sleep 300"
    )
    region = {"name": "region", "source": "variable", "value": "north"}
    address = open_site(site, page, {"name": "load", "command": command, "parameters": [region]})
    page.goto(f"{address}/tasks/")
    button(page, "Start load").click()
    expect(page.get_by_label("region")).to_have_value("north")
    page.get_by_label("region").fill("south")
    button(page, "Launch").dblclick()

    output = page.get_by_role("region", name="Output")
    expect(output).to_have_text("Region south")
    expect(page.locator("#status")).to_contain_text("Running")
    go.touch()
    expect(output.locator(".dl-stderr")).to_have_text("trouble")
    expect(output).to_contain_text("green <b>plain</b>")
    expect(output.get_by_text("green")).to_have_css("color", "rgb(74, 222, 128)")
    page.get_by_label("Find in output").fill("N <B>")
    expect(page.locator("[data-matches]")).to_have_text("1 / 1")

    button(page, "Stop").click()
    expect(page.locator("#status")).to_contain_text("Stopped")
    expect(button(page, "Run again")).to_be_visible()
    assert [row["status"] for row in site.history()] == ["stopped"]


def test_a_failure_is_broadcast_found_from_the_dashboard_and_resumed(site, page):
    limit = {"name": "limit", "type": "integer", "source": "variable", "value": 0}
    report = {
        "type": "broadcast",
        "when": ["error"],
        "users": ["admin"],
        "title": "${taskName} broke",
    }
    open_site(
        site,
        page,
        {"name": "export", "command": "true"},
        {"name": "check", "command": 'test "$limit" -gt 4', "parameters": [limit]},
        {"name": "post", "command": "exit 1"},
        {
            "name": "nightly",
            "group": {"members": ["export", "check", "post"]},
            "parameters": [limit],
            "reports": [report],
        },
    )
    site.run("nightly")
    expect(page.locator(".dl-toasts")).to_contain_text("nightly broke")
    expect(page.locator("#unread")).to_have_text("1")
    button(page, "Mark as read").click()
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
    address = open_site(site, page, *({"name": name, "command": "true"} for name in "abc"))
    page.goto(f"{address}/tasks/")
    page.get_by_label("Select all").check()
    page.get_by_label("Select c").uncheck()
    site.run("c")
    expect(page.locator("tbody tr").last).to_contain_text("OK")
    expect(page.get_by_label("Select c")).to_be_focused()
    expect(page.locator("#selection")).to_contain_text("Selected: 2")

    button(page, "Pause…").click()
    page.get_by_label("Reason").fill("Audit")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr", has_text="Paused")).to_have_count(2)

    button(page, "Start c").dblclick()
    expect(page.locator("#status")).to_contain_text("OK")
    assert len(site.history("c")) == 2


def test_long_output_opens_at_its_end_and_every_screen_fits_a_phone(site, page):
    task = {"name": "a-long-name-" * 6, "command": "seq 300000", "schedules": [{"every": "1h"}]}
    address = open_site(site, page, task)
    execution = site.ended(site.run(task["name"]))["id"]
    page.set_viewport_size({"width": 390, "height": 844})
    for path in [
        "",
        "tasks/",
        "tasks/1/",
        "history/",
        "forecast/",
        "workers/",
        f"executions/{execution}/",
    ]:
        page.goto(f"{address}/{path}")
        expect(page.locator("main")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 390, path

    page.get_by_label("Find in output").fill("300000")
    expect(page.locator("[data-matches]")).to_have_text("1 / 1")
    page.get_by_label("Find in output").fill("12345")
    expect(page.locator("[data-matches]")).to_have_text("0 / 0")
    button(page, "Show from the start").click()
    expect(page.locator("[data-matches]")).to_have_text("1 / 13")
