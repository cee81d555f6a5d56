"""Building a task and repairing a night by keyboard alone, with a real worker."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.site import ADMIN_PASSWORD

#: Why the element that has the focus cannot be seen to have it, or nothing.
UNSEEN = """() => {
    const control = document.activeElement;
    if (control === document.body) return;
    const shown = control.closest(".wz-chips label") ?? control;
    const { outlineStyle, outlineWidth } = getComputedStyle(shown);
    const isDate = control.matches("[type=date], [type=time], [type=datetime-local]");
    if (!isDate && (outlineStyle === "none" || outlineWidth === "0px")) {
        return `no ring: ${control.outerHTML}`;
    }
    const { left, top, width, height } = shown.getClientRects()[0];
    const above = document.elementFromPoint(left + width / 2, top + Math.min(height / 2, 20));
    if (!shown.contains(above)) return `covered: ${control.outerHTML}`;
}"""
MOST_STOPS = 150


class Keyboard:
    def __init__(self, page):
        self.page, self.type, self.press = page, page.keyboard.type, page.keyboard.press

    def reach(self, control, key="Tab"):
        """Tabs to it. The focus must show at each stop on the way."""
        expect(control).to_be_visible()
        for _ in range(MOST_STOPS):
            if control.evaluate("control => control === document.activeElement"):
                return
            self.press(key)
            assert self.page.evaluate(UNSEEN) is None
        pytest.fail(f"Tab does not reach {control}")

    def use(self, role, name, key="Tab", within=None):
        self.reach((within or self.page).get_by_role(role, name=name, exact=True).first, key)
        self.press("Enter")

    def open(self, name, key="Tab", within=None):
        """Follows a link, and skips the menu of the page to which it leads."""
        with self.page.expect_navigation():
            self.use("link", name, key, within)
        self.skip_the_menu()

    def skip_the_menu(self):
        expect(self.page.get_by_role("heading", level=1)).to_be_visible()
        self.press("Tab")
        expect(self.page.get_by_role("link", name="Skip the menu")).to_be_focused()
        self.press("Enter")
        expect(self.page.get_by_role("heading", level=1)).to_be_focused()

    def log_in(self, address):
        self.page.goto(f"{address}/login/?next=/")
        self.reach(self.page.get_by_label("Username"))
        self.type("admin")
        self.press("Tab")
        self.type(ADMIN_PASSWORD)
        self.press("Enter")
        self.page.wait_for_url(f"{address}/")
        self.skip_the_menu()


def refresh(page):
    """Has the live regions refresh now, and waits until what had the focus is replaced."""
    old = page.evaluate_handle("document.activeElement")
    page.evaluate("htmx.trigger('main [data-live]', 'acted')")
    page.wait_for_function("old => !old.isConnected", arg=old)


@pytest.mark.thorough
def test_a_task_is_built_and_the_menus_work_on_a_phone(site, page):
    site.apply(calendars=[{"name": "Office"}])
    address = site.serve("--no-worker")
    keys = Keyboard(page)
    keys.log_in(address)
    page.goto(f"{address}/tasks/")
    keys.skip_the_menu()
    keys.open("New task")

    keys.reach(page.get_by_role("textbox", name="Name", exact=True))
    keys.type("backup")
    keys.reach(page.get_by_role("textbox", name="Command", exact=True))
    keys.type("echo saved")
    keys.use("button", "Next")
    keys.use("button", "Next")
    keys.reach(page.locator("[name=launch]:checked"))
    keys.press("ArrowRight")
    keys.reach(page.locator("[name=schedules-first-kind]:checked"))
    while not page.get_by_role("radio", name="Cron").is_checked():
        keys.press("ArrowRight")
    cron = page.get_by_role("textbox", name="Cron expression")
    keys.reach(cron)
    keys.type("30 25 * * *")
    keys.use("button", "Create task")
    expect(cron).to_be_focused()
    expect(cron).to_have_accessible_description(re.compile("25"))
    expect(page.get_by_role("tab", name="Launch (has a problem)")).to_be_visible()
    keys.press("Control+a")
    keys.type("30 6 * * *")
    keys.use("button", "Create task")
    expect(page.get_by_role("heading", level=1)).to_contain_text("backup")
    expect(page.locator("main")).to_contain_text("06:30")

    # An arrow key chooses in a filter, and sends nothing.
    page.goto(f"{address}/tasks/")
    keys.skip_the_menu()
    keys.reach(page.get_by_role("combobox", name="State"))
    page.evaluate("addEventListener('submit', () => window.sent = true)")
    keys.press("ArrowDown")
    assert page.evaluate("!window.sent && !location.search")

    page.set_viewport_size({"width": 360, "height": 740})
    menu = page.get_by_role("navigation", name="Menu")
    keys.use("button", "Menu", "Shift+Tab")
    keys.reach(menu.get_by_role("link", name="Day", exact=True))
    keys.press("Escape")
    expect(menu).to_be_hidden()
    expect(page.get_by_role("button", name="Menu")).to_be_focused()

    page.goto(f"{address}/calendars/1/?year=2030")
    keys.skip_the_menu()
    keys.reach(page.get_by_role("button", name="1 January", exact=True))
    keys.press("ArrowDown")
    keys.press("ArrowRight")
    expect(page.get_by_role("button", name="9 January", exact=True)).to_be_focused()
    expect(page.locator(".mg-month button:not([tabindex='-1'])")).to_have_count(1)

    keys.use("button", "Menu", "Shift+Tab")
    keys.reach(menu.locator("summary", has_text=re.compile("admin")))
    keys.press("Enter")
    keys.use("button", "Dark")
    expect(page.locator("html")).to_have_class("dark")
    keys.use("button", "Log out")
    expect(page.get_by_text("Your tasks go on running.")).to_be_visible()


@pytest.mark.thorough
def test_a_night_is_repaired(site, page):
    site.apply(
        {"name": "feed", "command": "exit 1"},
        {"name": "load", "command": "true", "waits_for": ["feed"]},
    )
    address = site.serve()
    site.ended(site.run("feed"))
    load = site.run("load")
    keys, dialog = Keyboard(page), page.get_by_role("dialog")
    keys.log_in(address)

    # A dialog takes the focus, and gives it back although its button has been replaced.
    actions = page.get_by_label("Needs attention").get_by_role("button", name="Actions for feed")
    keys.reach(actions)
    opener = actions.element_handle()
    keys.press("Enter")
    expect(dialog.locator(":focus")).to_have_count(1)
    page.wait_for_function("old => !old.isConnected", arg=opener)
    keys.press("Escape")
    expect(actions).to_be_focused()

    keys.open("Day", "Shift+Tab")
    rows = page.locator(".dl-gantt .dl-name")
    keys.reach(rows.first)
    keys.press("ArrowDown")
    expect(rows.nth(1)).to_be_focused()
    with page.expect_navigation():
        keys.use("link", "Graph", "Shift+Tab")
    node = page.locator(".dl-node a", has_text="feed")
    keys.reach(node)
    refresh(page)
    expect(node).to_be_focused()
    keys.press("Enter")
    keys.open("Execution and output", within=dialog)

    # The order is that of the screen, and a refresh does not move the focus to a neighbour.
    tops = page.locator("main section").evaluate_all("all => all.map(each => each.offsetTop)")
    assert tops == sorted(tops)
    page.goto(f"{address}/executions/{load}/")
    keys.skip_the_menu()
    last = page.get_by_label("Summary").locator("header button").last
    keys.reach(last)
    refresh(page)
    expect(last).to_be_focused()

    # A dialog that leads to another keeps the focus, and a refusal puts it in the faulty field.
    keys.open("Dashboard", "Shift+Tab")
    keys.reach(actions)
    keys.press("Enter")
    keys.use("button", re.compile("Set to OK"), within=dialog)
    note = dialog.get_by_role("textbox")
    expect(note).to_be_focused()
    keys.type(" ")
    keys.use("button", "Set to OK", within=dialog)
    expect(note).to_have_attribute("aria-invalid", "true")
    expect(note).to_be_focused()
    keys.type("Fed by hand")
    keys.use("button", "Set to OK", within=dialog)
    expect(page.get_by_text("All is well")).to_be_visible()
    assert site.ended(load)["status"] == "ok"
    # The row is gone. What stands in for its button does nothing on Enter but lead to a page.
    expect(page.locator("main a:focus, h1:focus")).to_have_count(1)
