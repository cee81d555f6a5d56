"""Waits, outputs, optional steps, fan-out and pools, as they are typed into the wizard."""

import re

import pytest

from scheduler_site.definitions.apply import apply_document
from scheduler_site.definitions.task.export import task_definition
from tasks.models import Task
from tests.scheduler_site.admin.wizard.form import WizardForm, log_in_with, words

pytestmark = pytest.mark.django_db


def new(client):
    return WizardForm.blank(client).fill(name="first", work__command__command="date")


def offered_outputs(html):
    return re.findall('<option value="([^"]*)">', html.partition('offered-outputs">')[2])


def test_each_key_can_be_typed(admin_client, everything):
    form = new(admin_client).fill(outputs="rows, sum", day_starts="7:00")
    form.fill("for_each", source="values", values="north\r\nsouth\r\n", lines_of="unshown")
    form.fill("for_each", **{"as": "region", "at_once": "2"})
    form.add("uses", pool="warehouse", share="all")
    form.add("only_if", "day", workday="-1", of="month")
    form.add("only_if", "value", name="day", differs="0")
    form.add("parameters", name="day", type="date", value="business-1d", format="%d.%m.")
    form.add("parameters", name="text", format="%Y")
    form.add("waits_for", "task", task="load", count="3")
    form.add("reports", type="broadcast", users="admin", when=["failed"], after="900s")
    assert task_definition(form.save()) == {
        "name": "first",
        "project": "default",
        "command": "date",
        "outputs": ["rows", "sum"],
        "day_starts": "07:00",
        "for_each": {"values": ["north", "south"], "as": "region", "at_once": 2},
        "uses": {"warehouse": "all"},
        "only_if": [
            {"day": {"workday": -1, "of": "month"}},
            {"value": {"name": "day", "differs": "0"}},
        ],
        "parameters": [
            {"name": "day", "type": "date", "value": "business-1d", "format": "%d.%m."},
            {"name": "text"},
        ],
        "waits_for": [{"task": "load", "count": 3}],
        "reports": [{"type": "broadcast", "when": ["failed"], "after": "15m", "users": ["admin"]}],
    }


def test_what_is_removed_or_left_blank_is_not_saved(admin_client, everything):
    form = WizardForm(admin_client, everything["page"]).fill(for_each__source="once")
    form.values["waits_for"] = []
    assert task_definition(form.save()).keys() == {"name", "project", "command"}
    form = new(admin_client)
    for kind in ("task", "file", "any"):
        row = form.add("waits_for", kind)
    form.add(f"{row}-any", "task")
    form.add("uses")
    assert task_definition(form.save()).keys() == {"name", "project", "command"}


def test_each_problem_names_its_field(admin_client, everything):
    form = WizardForm(admin_client, everything["settle"])
    form.fill(outputs="1st", day_starts="25:00", wait_until="500", for_each__at_once="0")
    form.fill("waits_for", **{"1__task": "", "2__count": "x", "3__any__0__task": "nobody"})
    form.fill("waits_for", **{"3__any__1__settle": "soon", "4__server": "mail"})
    form.fill(parameters__0__output="files")
    value = form.add("only_if", "value", name="files", above="many")
    assert form.problems().keys() == {
        *("outputs", "day_starts", "wait_until", "for_each-at_once", "parameters-0-output"),
        *("waits_for-1-task", "waits_for-2-count", "waits_for-3-any-0-task"),
        *("waits_for-3-any-1-settle", "waits_for-4-server", f"{value}-above"),
    }


def test_problems_with_other_tasks_and_pools_name_their_place(admin_client, everything):
    form = new(admin_client)
    row = form.add("uses", pool="warehouse", share="4")
    assert "could never start" in form.problems()[f"{row}-share"]
    form.add("uses", pool="warehouse")
    assert "twice" in form.problems()["uses"]
    form = new(admin_client).fill(for_each__source="servers")
    assert form.problems() == {"for_each-servers": "This field is required."}
    assert list(new(admin_client).fill(launch="ready").problems()) == ["launch"]
    form = WizardForm(admin_client, everything["settle"])
    row = form.add("waits_for", "task", task="page")
    ((place, message),) = form.problems().items()
    assert place.startswith(row)
    assert "page" in message


def test_the_outputs_of_awaited_tasks_are_offered_first(admin_client, everything):
    form = new(admin_client)
    closing = ["close &lt;b&gt;month.rows", "close &lt;b&gt;month.files"]
    assert offered_outputs(form.part("offers")) == [*closing, "settle.total"]
    form.add(form.add("waits_for", "any") + "-any", "task", task="settle")
    assert offered_outputs(form.part("offers")) == ["settle.total", *closing]


def test_a_copy_that_waits_for_itself_does_so_under_its_own_name(admin_client, everything):
    form = WizardForm(admin_client, query=f"?copy={everything['settle'].pk}")
    copy = task_definition(form.fill(name="settle south").save())
    assert copy["waits_for"][1] == {"task": "settle south", "date": "previous"}
    assert copy["parameters"][1]["value"] == "settle south.total"


@pytest.fixture
def reader(db):
    """A task in `sales` that waits for one in another project, and reads its output."""
    common = {"command": "date", "outputs": ["rows"]}
    tasks = [
        {"name": "payroll-run", "schedules": [{"times": ["01:00"]}], **common},
        {
            "name": "report",
            "project": "sales",
            "waits_for": ["payroll-run"],
            "wait_until": "2h",
            "start_when_ready": True,
            "parameters": [{"name": "rows", "source": "output", "value": "payroll-run.rows"}],
            **common,
        },
    ]
    apply_document({"projects": [{"name": "sales", "worker_host": True}], "tasks": tasks}, None)
    return Task.objects.get(name="report")


def test_a_wait_for_a_hidden_task_is_kept_and_not_named(client, reader):
    log_in_with(client, "sales", "edit", "schedule", "view_commands", "view_output")
    before, form = task_definition(reader), WizardForm(client, reader)
    assert "payroll" not in form.html + form.part("offers")
    assert offered_outputs(form.html) == ["report.rows"]
    assert "Saving keeps those waits" in words(form.html)
    saved = form.fill(description="edited").save()
    assert task_definition(saved) == before | {"description": "edited"}
    copy = WizardForm(client, query=f"?copy={reader.pk}")
    assert "The copy will not wait for them" in words(copy.html)


def test_a_scheduler_sets_the_day_start_and_nothing_else(client, reader):
    log_in_with(client, "sales", "schedule")
    before, form = task_definition(reader), WizardForm(client, reader)
    assert form.options["launch"] == ["ready"]
    saved = form.fill(day_starts="07:00", launch="manual").save()
    assert task_definition(saved) == before | {"day_starts": "07:00"}
