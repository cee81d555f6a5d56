from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.support.browser import log_in


def test_a_refresh_keeps_the_pan_the_scroll_and_the_focus(site, page):
    # The tasks are due in an hour, of a business day that has begun and is far from its end.
    now = datetime.now(UTC)
    day_starts, due = (f"{now + timedelta(hours=hours):%H:%M}" for hours in (-1, 1))

    def task(number, *awaited):
        definition = {"name": f"t{number:02}", "command": "true", "waits_for": list(awaited)}
        return definition | {"schedules": [{"times": [due]}], "day_starts": day_starts}

    site.apply(task(0), *(task(number, f"t{number // 2:02}") for number in range(1, 40)))
    address = site.serve("--no-worker")
    site.run("t00")
    log_in(page, address)
    page.locator("#day-summary a").click()

    def refresh():
        page.evaluate("document.querySelector('#tasks').dataset.old = ''")
        page.evaluate("htmx.trigger(document.body, 'acted')")
        page.wait_for_selector("#tasks:not([data-old])")

    page.wait_for_url("**/day/")
    page.locator(".dl-gantt .dl-name").first.focus()
    page.keyboard.press("Enter")
    expect(page.locator("#dialog")).to_contain_text("Graph around it")
    page.keyboard.press("Escape")
    page.keyboard.press("ArrowDown")
    top = page.evaluate("document.activeElement.getBoundingClientRect().top")
    page.mouse.wheel(0, 200)
    page.wait_for_function(f"document.activeElement.getBoundingClientRect().top <= {top} - 199")
    second = page.locator(".dl-gantt .dl-name").nth(1)
    place = second.bounding_box()
    refresh()
    expect(second).to_be_focused()
    assert second.bounding_box() == place

    page.goto(f"{address}/day/?view=graph&date=2100-01-04#tasks")
    expect(page.locator(".dl-map path")).to_have_count(39)
    page.get_by_label("Show the whole graph").click()
    assert page.locator("#day-map").evaluate("box => box.scrollHeight == box.clientHeight")
    first, follower = (page.locator(".dl-node", has_text=name) for name in ("t01", "t02"))
    small = first.bounding_box()
    assert small["x"] + small["width"] < follower.bounding_box()["x"]
    for _ in range(4):
        page.keyboard.press("+")
    first.hover()
    place = first.bounding_box()
    assert place["width"] > 2 * small["width"]
    page.mouse.down()
    page.mouse.move(place["x"] + place["width"] / 2, place["y"] + place["height"] / 2 + 60, steps=3)
    page.mouse.up()
    moved = first.bounding_box()
    assert abs(moved["y"] - place["y"] - 60) < 2
    refresh()
    assert first.bounding_box() == moved
    assert not page.locator("#dialog").is_visible()

    # A link opens its dialog from the moment that a refresh has brought it.
    page.evaluate(
        """new MutationObserver((_, observer) => {
            observer.disconnect();
            document.querySelector(".dl-node a").click();
        }).observe(document.querySelector("#tasks").parentNode, { childList: true })"""
    )
    page.evaluate("htmx.trigger(document.body, 'acted')")
    page.wait_for_selector("text=Graph around it")
    assert page.locator("#dialog").is_visible()
    page.keyboard.press("Escape")

    page.locator("#day-map").focus()
    page.keyboard.press("Tab")
    expect(page.locator(".dl-node a", has_text="t00")).to_be_focused()
    expect(page.locator(".dl-node a", has_text="t00")).to_be_in_viewport()

    first.click()
    page.locator("#dialog").get_by_role("link", name="It fails").click()
    expect(page.locator("main")).to_contain_text("This is a what-if.")
