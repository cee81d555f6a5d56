import re

import pytest

from calendars.rules import RULE_KEYS
from reports.rules import REPORT_KEYS
from scheduler_site.definitions.parsing.cleaning import fields_of
from scheduler_site.definitions.save import change_task, save_task
from scheduler_site.definitions.task.batch_forms import FileWaitForm, ForEachForm, TaskWaitForm
from scheduler_site.definitions.task.batch_keys import BATCH_KEYS
from scheduler_site.definitions.task.export import secrets_of, task_definition
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.part_forms import ParameterForm, WatchForm
from scheduler_site.definitions.task.stored import load_task
from scheduler_site.definitions.task.task_forms import TaskForm
from tasks.engine import controls
from tasks.models import Project, Task
from tests.scheduler_site.admin.wizard.everything import SECRETS, TASKS
from tests.scheduler_site.admin.wizard.form import WizardForm, words

pytestmark = pytest.mark.django_db

CLOSE = TASKS[0]["name"]


def new(client, name="first", query=""):
    form = WizardForm(client, query=query) if query else WizardForm.blank(client)
    return form.fill(name=name, work__command__command="date")


def secrets(task):
    return secrets_of(load_task(task))


def test_the_examples_use_every_key():
    def keys(part):
        entries = [task.get(part, []) for task in TASKS]
        return {
            key
            for each in entries
            for entry in (each if isinstance(each, list) else [each])
            for key in entry
        }

    assert set(fields_of(TaskForm)) <= {key for task in TASKS for key in task}
    assert set(fields_of(ParameterForm)) <= keys("parameters")
    assert set(fields_of(WatchForm)) <= keys("watch")
    assert set(fields_of(ForEachForm)) <= keys("for_each")
    assert {*fields_of(TaskWaitForm), *fields_of(FileWaitForm)} <= {
        key
        for task in TASKS
        for entry in task.get("waits_for", ())
        if isinstance(entry, dict)
        for wait in entry.get("any", [entry])
        for key in wait
    }
    assert {key for task in TASKS for key in task} >= BATCH_KEYS
    assert set(RULE_KEYS) <= keys("schedules")
    assert set(REPORT_KEYS) <= keys("reports")


def test_opening_any_task_and_saving_it_untouched_changes_nothing(admin_client, everything):
    for task in everything.values():
        before, hidden = task_definition(task), secrets(task)
        saved = WizardForm(admin_client, task).save()
        assert task_definition(saved) == before
        assert (secrets(saved), saved.revision) == (hidden, task.revision)


def test_a_copy_has_all_but_the_name_and_the_secrets(admin_client, everything):
    for name, task in everything.items():
        form = WizardForm(admin_client, query=f"?copy={task.pk}")
        if secrets(task):
            form.values |= dict.fromkeys(form.problems(), "json://127.0.0.1/other")
        copy = form.save()
        expected = task_definition(task) | {"name": f"{name} copy", "active": False}
        if "watch" in expected:
            expected["watch"]["existing"] = "ignore"
        if name == "settle":
            expected["waits_for"][1]["task"] = "settle copy"
            expected["parameters"][1]["value"] = "settle copy.total"
        assert task_definition(copy) == expected
        assert not set(secrets(copy).values()) & set(secrets(task).values())


def test_no_secret_reaches_the_browser(admin_client, everything):
    sent = ""
    for task in everything.values():
        form = WizardForm(admin_client, task)
        sent += (
            form.html + form.part("offers") + form.part("preview") + form.fill(name="").refusal()
        )
    assert sent.count("Stored. Leave blank to keep it.") == len(SECRETS)
    assert "s3cret" not in sent


def test_names_and_commands_stay_text(admin_client, everything):
    form = WizardForm(admin_client, everything[CLOSE])
    assert "<b>month" not in form.html
    assert "&lt;/textarea&gt;" in form.html
    form.fill("dependencies-0", task="<img src=x>")
    assert "<img" not in form.refusal()


def test_a_first_task_takes_a_name_a_command_and_a_schedule(admin_client):
    form = new(admin_client).fill(launch="scheduled", schedules__first__times__first__time="06:30")
    assert task_definition(form.save()) == {
        "name": "first",
        "project": "default",
        "command": "date",
        "schedules": [{"times": ["06:30"]}],
    }


@pytest.mark.parametrize(
    ("picked", "rule"),
    [
        ({"kind": "cron", "cron": " 0  6 * * * ", "every": "5"}, {"cron": "0 6 * * *"}),
        ({"kind": "every", "every": "3", "every_unit": "mo"}, {"every": "3 months"}),
        ({"kind": "delay", "delay": "1.5", "delay_unit": "h"}, {"delay": "1h30m"}),
        ({"kind": "at", "at": "2999-01-09", "at_time": "04:00"}, {"at": "2999-01-09 04:00"}),
        ({"days": "weekdays", "weekdays": ["sat"]}, {"times": ["06:30"], "weekdays": ["sat"]}),
        ({"days": "workday", "workday": "-1"}, {"times": ["06:30"], "workday": -1, "of": "month"}),
        ({"end": "2999-12-31"}, {"times": ["06:30"], "end": "2999-12-31"}),
    ],
)
def test_the_pickers_of_the_chosen_kind_make_the_schedule(admin_client, picked, rule):
    form = new(admin_client).fill(launch="scheduled")
    form.fill("schedules-first", times__first__time="06:30", **picked)
    assert task_definition(form.save())["schedules"] == [rule]


def test_the_line_breaks_of_a_browser_reach_nothing(admin_client):
    form = new(admin_client).fill(work__command__command="a\r\nb\r\n", description="c\r\nd")
    form.add("parameters", name="text", value="e\r\nf")
    definition = task_definition(form.save())
    assert definition["command"] == "a\nb\n"
    assert definition["description"] == "c\nd"
    assert definition["parameters"] == [{"name": "text", "value": "e\nf"}]


def test_only_what_shows_is_saved(admin_client, everything):
    form = WizardForm(admin_client, everything["load"])
    form.fill(type="script", work__script__text="ls", work__http__url="not a URL", launch="manual")
    definition = task_definition(form.save())
    assert definition.keys() == {"name", "project", "script", "parameters"}


def test_each_problem_names_its_field(admin_client, everything):
    form = WizardForm(admin_client, everything[CLOSE])
    form.values["parameters"].remove("1")
    form.fill(name="a/b", retries="many", work__command__command="", work__command__shell="'")
    form.fill(parameters__3__value="someday", preconditions__0__percent="200")
    form.fill(schedules__4__cron="61 * * * *", schedules__2__weekdays=None, schedules__6__every="")
    form.fill(dependencies__1__task="nobody", reports__0__to="ops")
    problems = form.problems()
    assert problems.keys() == {
        "name",
        "retries",
        "work-command-command",
        "work-command-shell",
        "parameters-3-value",
        "preconditions-0-percent",
        "schedules-4-cron",
        "schedules-2-weekdays",
        "schedules-6-every",
        "dependencies-1-task",
        "reports-0-to",
    }
    assert problems["schedules-6-every"] == "This field is required."
    assert "nobody" in problems["dependencies-1-task"]


def test_rows_left_blank_are_passed_over(admin_client, everything):
    form = new(admin_client)
    form.add("parameters")
    form.add("dependencies")
    wrong = form.add("dependencies", task="load")
    assert list(form.problems()) == [f"{wrong}-task"]
    definition = task_definition(form.fill(wrong, task="tidy").save())
    assert "parameters" not in definition
    assert definition["dependencies"] == [{"task": "tidy", "blocking": False}]


def test_a_secret_stays_with_its_row(admin_client, everything):
    form = WizardForm(admin_client, everything[CLOSE])
    form.values["schedules"] = ["4"]
    form.fill(schedules__4__cron="0 0 3 ? * 2-6", reports__3__when=["ok"])
    form.add("schedules", kind="every", every="1")
    form.add("reports", type="notify", url="json://127.0.0.1/new")
    form.values["reports"].reverse()
    assert secrets(form.save()) == {
        "parameters.key": "s3cret-value",
        "schedules.0.parameters.key": "s3cret-override",
        "reports.0.url": "json://127.0.0.1/new",
        "reports.1.url": "json://127.0.0.1/s3cret-hook",
    }
    form = WizardForm(admin_client, everything[CLOSE]).fill(parameters__5__name="renamed")
    form.values["schedules-0-sets"] = []
    assert secrets(form.save())["parameters.renamed"] == "s3cret-value"


def test_a_secret_can_be_replaced_or_removed(admin_client, everything):
    task = everything["load"]
    assert secrets(WizardForm(admin_client, task).fill(watch__password="new").save()) == {
        "watch.password": "new"
    }
    assert secrets(WizardForm(admin_client, task).fill(watch__password__clear="on").save()) == {}


def test_a_secret_that_becomes_plain_is_not_shown(admin_client, everything):
    form = WizardForm(admin_client, everything[CLOSE]).fill(parameters__5__type="text")
    assert "s3cret" not in str(task_definition(form.save()))


def test_a_schedule_can_set_a_variable_that_is_not_saved_yet(admin_client):
    form = new(admin_client).fill(launch="scheduled")
    form.fill("schedules-first", kind="every", every="5")
    form.add("parameters", name="days", type="integer", source="variable")
    assert "Set days" in form.text_of("offers")
    override = form.add("schedules-first-sets", "days", value="many")
    assert list(form.problems()) == [f"{override}-value"]
    saved = form.fill(override, value="7").save()
    assert task_definition(saved)["schedules"] == [{"every": "5m", "parameters": {"days": "7"}}]


def test_a_second_editor_is_told_and_overwrites_nothing(admin_client, everything):
    task = everything["tidy"]
    form = WizardForm(admin_client, task).fill(description="second")
    change_task(task, {"description": "first"}, None)
    assert "Someone else has changed this task" in words(form.refusal())
    assert Task.objects.get(pk=task.pk).description == "first"


def test_saving_does_not_undo_a_deactivation(admin_client, everything):
    task = everything["tidy"]
    form = WizardForm(admin_client, task).fill(description="edited")
    controls.set_active([task], False)
    form.client.post(form.url, form.values)
    assert not Task.objects.get(pk=task.pk).active
    assert WizardForm(admin_client, task).fill(active="on").save().active


def test_a_new_task_never_replaces_one_of_its_name(admin_client):
    form = new(admin_client)
    form.save()
    assert form.problems() == {"name": "Another task has this name."}
    assert Task.objects.count() == 1


def test_a_new_member_joins_its_group_or_is_not_made(admin_client, everything):
    group = everything["nightly"]
    form = new(admin_client, "loop", f"?group={group.pk}")
    form.add("dependencies", task="nightly")
    assert "cycle" in form.problems()[""]
    assert not Task.objects.filter(name="loop").exists()
    assert new(admin_client, "last", f"?group={group.pk}").save() == group
    assert task_definition(group)["group"]["members"] == ["tidy", "publish", "last"]


def test_maintains_are_listed_before_the_lock_for_a_new_member(
    admin_client, everything, calls_under_lock
):
    group = everything["nightly"]
    form = WizardForm(admin_client, query=f"?group={group.pk}")
    form.fill(name="count", type="maintain", work__maintain__name="count-rows")
    listings = calls_under_lock(LookupContext, "_load_catalog")
    assert form.save() == group
    assert set(listings) == {False}


def test_a_group_of_many_members_can_be_edited(admin_client):
    project = Project.objects.get()
    Task.objects.bulk_create(
        Task(name=f"step-{n}", type="command", project=project) for n in range(600)
    )
    members = [f"step-{n}" for n in range(600)]
    group = save_task({"name": "wide", "group": {"members": members}}, None).task
    form = WizardForm(admin_client, group)
    form.values["members"].reverse()
    assert task_definition(form.save())["group"]["members"] == members[::-1]


@pytest.mark.parametrize("query", ["?group=x", "?copy=" + "9" * 30, "?copy=12345"])
def test_an_unknown_group_or_original_is_not_found(admin_client, query):
    assert admin_client.get(f"/tasks/add/{query}").status_code == 404


def test_a_new_task_has_back_and_next_and_rare_things_start_folded(admin_client):
    creating = admin_client.get("/tasks/add/").text
    task = save_task({"name": "load", "command": "date"}, None).task
    editing = admin_client.get(f"/tasks/{task.pk}/edit/").text
    assert re.findall("data-move=[^>]*>([^<]*)", creating) == ["Back", "Next"]
    assert "data-move" not in editing
    for page in (creating, editing):
        steps = ["Basic information", "Parameters", "Launch", "Dependencies", "Report"]
        assert re.findall('"wz-title">([^<]*)', page) == steps
        folded = re.findall(r'<details class="[^"]*">\s*<summary><span>([^<]*)', page)
        assert {"Conditions", "Options"} <= set(folded)
