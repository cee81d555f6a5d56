import pytest
import yaml
from playwright.sync_api import expect

from tests.scheduler_site.admin.wizard.browsing import WizardPage
from tests.scheduler_site.admin.wizard.everything import SECTIONS, TASKS
from tests.support.browser import log_in

MAINTAINS = """
from dueline import maintain

@maintain(public=True)
def load_statement(context, days: int = 30, region: str = "north"):
    pass

@maintain(public=True)
def vacuum(context, full: bool = False):
    pass
"""


@pytest.fixture
def address(site, page):
    address = site.serve("--no-worker")
    log_in(page, address)
    return address


def exported(site):
    return {task["name"]: task for task in yaml.safe_load(site.command("export").stdout)["tasks"]}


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
    wizard.box("Name").fill("load")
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
    task = exported(site)["load"]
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
    site.apply(*({"name": name, "command": "date"} for name in ("extract", "load", "unload")))
    page.set_viewport_size({"width": 375, "height": 740})
    wizard = WizardPage(page, address)
    wizard.box("Name").fill("nightly")
    wizard.choose("Group")
    wizard.picker("Task").press_sequentially("loa")
    expect(page.locator("#suggest-steps option")).to_have_count(2)
    wizard.picker("Task").fill("load")
    wizard.add("Add a member")
    wizard.picker("Task").last.fill("extract")
    wizard.button("Move up").last.click()
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    wizard.save()
    members = ["extract", "load"]
    assert exported(site)["nightly"]["group"] == {"mode": "sequential", "members": members}


def test_a_browser_saves_any_task_untouched_and_shows_an_edits_effect(site, page, address):
    site.apply(*TASKS, **SECTIONS)
    edit = {}
    page.goto(f"{address}/tasks/")
    for task in TASKS[:3]:
        link = page.get_by_role("link", name=task["name"], exact=True)
        edit[task["name"]] = link.get_attribute("href") + "edit/"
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
    expect(page.locator("#unsent")).to_contain_text("your login has run out")
    expect(page.locator("#unsent")).to_be_visible()
    expect(wizard.button("Create task")).to_be_enabled()
    page.context.add_cookies(cookies)
    wizard.save()
    assert exported(site)["patient"]["command"] == "date"
