import re
from html import escape

import pytest
import yaml
from playwright.sync_api import expect

from tests.scheduler_site.admin.wizard.browsing import WizardPage
from tests.scheduler_site.admin.wizard.everything import SECTIONS, TASKS
from tests.support.browser import chromium, log_in, watched_page

MAINTAINS = """
from dueline import maintain

@maintain(public=True)
def load_statement(context, days: int = 30, region: str = "north"):
    pass

@maintain(public=True)
def vacuum(context, full: bool = False):
    pass
"""
ROOM_BESIDE_THE_OPTION = """(select) => {
  const style = getComputedStyle(select);
  const canvas = document.createElement("canvas").getContext("2d");
  canvas.font = `${style.fontWeight} ${style.fontSize} ${style.fontFamily}`;
  const room = select.clientWidth - parseFloat(style.paddingLeft) - parseFloat(style.paddingRight);
  return room - canvas.measureText(select.selectedOptions[0].text).width;
}"""


@pytest.fixture(scope="module")
def site(new_site):
    """One for all these tests, so each gives its tasks names of their own."""
    with new_site() as site:
        plain = ("extract", "pack", "unpack", "doomed", "unanswered")
        steps = [{"name": name, "command": "date"} for name in plain]
        site.address = site.serve("--no-worker")
        site.apply(*TASKS, *steps, **SECTIONS)
        yield site


@pytest.fixture(scope="module")
def address(site):
    return site.address


@pytest.fixture(scope="module")
def logged_in(address):
    """One page for all too, since a new one would fetch and compile every script again."""
    with chromium() as browser:
        page, faults = watched_page(browser)
        page.on("dialog", lambda dialog: dialog.accept())
        log_in(page, address)
        yield page, faults
        browser.close()


@pytest.fixture
def faults(logged_in):
    _page, faults = logged_in
    faults.clear()
    yield faults
    assert faults == []


@pytest.fixture
def page(logged_in, faults):
    page, _faults = logged_in
    size = page.viewport_size
    yield page
    page.unroute_all()
    page.set_viewport_size(size)


def exported(site):
    return {task["name"]: task for task in yaml.safe_load(site.call("export").stdout)["tasks"]}


def cause_shown(page):
    return page.locator("#unsent [data-cause]").filter(visible=True)


def edit_path(page, address, name):
    listed = page.request.get(f"{address}/tasks/", params={"q": name}).text()
    return re.search(f'href="(/tasks/\\d+/)"[^>]*>{re.escape(escape(name))}<', listed)[1] + "edit/"


def test_waits_are_built_by_clicking_and_a_refusal_loses_none(site, page, address):
    wizard = WizardPage(page, address)
    wizard.box("Name").fill("post")
    wizard.box("Command").fill("date")
    wizard.open("Launch")
    wizard.choose("When other tasks are done")
    wizard.button("Choose them under Dependencies").click()
    expect(wizard.box("Wait until")).to_have_count(0)
    wizard.add("Wait for a task")
    page.keyboard.type("settle")
    wizard.add("Wait for one of several")
    wizard.add("A task")
    page.keyboard.type("nobody")
    wizard.picker("Until it has").last.select_option("Ended in any way")
    wizard.add("A file")
    page.keyboard.type("/out/done")
    wizard.picker("Where").select_option("bank")
    wizard.box("Wait until").fill("05:00")
    wizard.open("Parameters")
    expect(page.locator("#offered-outputs option").first).to_have_attribute("value", "settle.total")
    wizard.add("Add a parameter")
    page.keyboard.type("total")
    wizard.picker("Source").select_option("output")
    wizard.picker("Task and output").fill("settle.total")

    wizard.button("Create task").click()
    expect(wizard.step.locator(".wz-field.errors .wz-problem")).to_contain_text("nobody")
    expect(wizard.picker("Task").last).to_be_focused()
    wizard.picker("Task").last.fill("load")
    wizard.save()
    assert exported(site)["post"] == {
        "name": "post",
        "project": "default",
        "command": "date",
        "parameters": [{"name": "total", "source": "output", "value": "settle.total"}],
        "waits_for": [
            "settle",
            {"any": [{"task": "load", "ends": "any"}, {"file": "/out/done", "server": "bank"}]},
        ],
        "wait_until": "05:00",
        "start_when_ready": True,
    }


def test_a_command_is_made_step_by_step_and_an_error_loses_nothing(site, page, address):
    wizard = WizardPage(page, address)
    expect(wizard.field("Timeout")).to_have_count(0)
    expect(wizard.field("URL")).to_have_count(0)
    wizard.box("Command").fill('echo "$key"\ndate')
    wizard.box("Name").fill("backup")
    page.keyboard.press("Enter")

    wizard.add("Add a parameter")
    expect(wizard.box("Name")).to_be_focused()
    page.keyboard.type("key")
    wizard.picker("Type").select_option("Secret")
    wizard.field("Secret value").fill("s3cret")
    wizard.button("Next").click()

    wizard.choose("On a schedule")
    wizard.choose("Cron")
    wizard.box("Cron expression").fill("30 6 * * MON-FRI")
    expect(wizard.step.locator(".wz-sentence")).to_contain_text("Monday through Friday")
    expect(page.locator("#coming li")).to_have_count(10)
    wizard.box("Cron expression").fill("30 25 * * *")
    wizard.button("Next").click()
    expect(wizard.step).to_contain_text("Secrets flow down")
    wizard.button("Next").click()
    wizard.add("Add a report")
    wizard.choose("Broadcast")
    wizard.step.get_by_role("checkbox", name="admin").check()

    wizard.button("Create task").click()
    expect(wizard.box("Cron expression")).to_be_focused()
    expect(wizard.step.locator(".wz-field.errors .wz-problem")).to_contain_text("25")
    wizard.box("Cron expression").fill("30 6 * * *")
    expect(page.locator("#problems")).to_be_hidden()
    saves = []
    page.on("request", lambda request: saves.append(request.post_data or ""))
    wizard.button("Create task").dblclick()
    wizard.wait_for_the_task()
    (posted,) = [data for data in saves if "name=backup" in data and "part=" not in data]
    assert "s3cret" in posted
    assert exported(site)["backup"] == {
        "name": "backup",
        "project": "default",
        "command": 'echo "$key"\ndate',
        "parameters": [{"name": "key", "type": "secret"}],
        "schedules": [{"cron": "30 6 * * *"}],
        "reports": [
            {"type": "broadcast", "when": ["error", "timeout", "lost"], "users": ["admin"]}
        ],
    }


def test_a_maintain_brings_its_parameters(site, page, address):
    (site.home / "maintains").mkdir(exist_ok=True)
    (site.home / "maintains/jobs.py").write_text(MAINTAINS)
    (site.home / "maintains/broken.py").write_text("import absent")
    wizard = WizardPage(page, address)
    wizard.box("Name").fill("statement")
    wizard.choose("Maintain")
    expect(wizard.step).to_contain_text("broken.py does not import")
    wizard.picker("Maintain").select_option("vacuum")
    expect(wizard.step).to_contain_text("in the next step: full")
    wizard.picker("Maintain").select_option("load_statement")
    expect(wizard.step).to_contain_text("in the next step: days, region")
    wizard.button("Next").click()
    expect(wizard.box("Name")).to_have_count(2)
    expect(wizard.box("Value").first).to_have_value("30")
    wizard.box("Value").last.fill("south")
    wizard.save()
    task = exported(site)["statement"]
    assert task["maintain"] == "load_statement"
    assert task["parameters"] == [
        {"name": "days", "type": "integer", "value": "30"},
        {"name": "region", "value": "south"},
    ]


def test_a_file_watch_shows_how_many_files_match(site, page, address, tmp_path):
    for name in ("a.csv", "b.csv", "c.txt"):
        (tmp_path / name).touch()
    wizard = WizardPage(page, address)
    wizard.box("Name").fill("arrivals")
    wizard.box("Command").fill('wc "$DUELINE_FILE"')
    wizard.open("Launch")
    wizard.choose("When a file arrives")
    wizard.box("Folder").fill(str(tmp_path))
    wizard.box("Pattern").fill("*.csv")
    expect(wizard.step).to_contain_text("2 files match now.")
    wizard.save()
    task = exported(site)["arrivals"]
    assert task["watch"] == {"path": str(tmp_path), "pattern": "*.csv"}
    assert task["schedules"] == [{"every": "1m"}]


def test_a_group_is_made_on_a_phone_from_searched_members(site, page, address):
    page.set_viewport_size({"width": 375, "height": 740})
    wizard = WizardPage(page, address)
    wizard.box("Name").fill("evening")
    wizard.choose("Group")
    wizard.picker("Task").press_sequentially("pac")
    expect(page.locator("#suggest-steps option")).to_have_count(2)
    wizard.picker("Task").fill("pack")
    wizard.add("Add a member")
    wizard.picker("Task").last.fill("extract")
    wizard.button("Move up").last.click()
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    wizard.save()
    members = ["extract", "pack"]
    assert exported(site)["evening"]["group"] == {"mode": "sequential", "members": members}


def test_a_browser_saves_any_task_untouched_and_shows_an_edits_effect(page, address):
    edit = {task["name"]: edit_path(page, address, task["name"]) for task in TASKS[:3]}
    for path in edit.values():
        WizardPage(page, address, path).save("Save")
        expect(page.locator("#main")).to_contain_text("Nothing was changed")

    wizard = WizardPage(page, address, edit["load"])
    page.get_by_role("tab", name="Basic information").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    wizard.box("Every").fill("2")
    expect(page.locator("#effect")).to_contain_text("Removed")


def test_a_login_that_runs_out_loses_nothing(site, page, address, settings):
    wizard = WizardPage(page, address)
    wizard.box("Name").fill("patient")
    wizard.box("Command").fill("date")
    cookies = page.context.cookies()
    page.context.clear_cookies(name=settings.SESSION_COOKIE_NAME)
    wizard.button("Create task").click()
    expect(cause_shown(page)).to_contain_text("your login has run out")
    expect(page.locator("#unsent")).to_be_visible()
    expect(wizard.button("Create task")).to_be_enabled()
    page.context.add_cookies(cookies)
    wizard.save()
    assert exported(site)["patient"]["command"] == "date"


def test_a_lost_answer_is_not_called_unsaved(site, page, address, faults):
    def lose_the_answer(route):
        if "part=" in route.request.post_data:
            return route.continue_()
        route.fetch()
        return route.abort()

    path = edit_path(page, address, "unanswered")
    wizard = WizardPage(page, address, path)
    wizard.box("Command").fill("uptime")
    page.route(address + path, lose_the_answer)
    wizard.button("Save").click()
    expect(cause_shown(page)).to_contain_text("may or may not have been saved")
    assert exported(site)["unanswered"]["command"] == "uptime"
    page.unroute_all()
    wizard.button("Save").click()
    expect(page.locator("#problems")).to_contain_text("You have changed this task since")
    expect(page.locator("#unsent")).to_be_hidden()
    faults[:] = [each for each in faults if "ERR_FAILED" not in each and "htmx:" not in each]


def test_a_task_that_was_deleted_meanwhile_is_called_deleted(page, address, faults):
    path = edit_path(page, address, "doomed")
    wizard = WizardPage(page, address, path)
    token = page.input_value("#wizard [name=csrfmiddlewaretoken]")
    form = {"task": path.split("/")[2], "csrfmiddlewaretoken": token}
    page.request.post(f"{address}/tasks/delete/", form=form)
    wizard.button("Save").click()
    expect(cause_shown(page)).to_contain_text("has been deleted")
    faults[:] = [each for each in faults if "404" not in each]


def test_a_text_moves_into_the_secrets_box_and_the_on_picker_shows_its_option(page, address):
    wizard = WizardPage(page, address, "/tasks/add/#parameters")
    wizard.add("Add a parameter")
    wizard.box("Value").fill("one\ntwo")
    wizard.picker("Type").select_option("Secret")
    expect(wizard.field("Secret value")).to_have_value("one\ntwo")
    expect(wizard.field("Secret value")).to_have_css("-webkit-text-security", "disc")

    wizard.open("Launch")
    wizard.choose("On a schedule")
    wizard.picker("On").select_option("A numbered workday")
    for width in (1440, 1100, 375):
        page.set_viewport_size({"width": width, "height": 900})
        assert wizard.picker("On").evaluate(ROOM_BESIDE_THE_OPTION) >= 0
