import re
from datetime import UTC, datetime

import pytest
import time_machine

from tasks.engine import controls
from tasks.models import Execution
from tests.support.api import Caller
from tests.support.factories import make_task
from tests.support.screens import HTMX, words

pytestmark = pytest.mark.django_db


def variable(name, type="text", value="", **more):
    return {"name": name, "type": type, "value": value, "source": "variable", **more}


def as_shown(response):
    """What a browser would send for the untouched dialog."""
    form = response.context["form"]
    return {field.name: field.value() or "" for field in form if field.widget_type != "checkbox"}


@time_machine.travel(datetime(2027, 1, 4, 23, 30, tzinfo=UTC), tick=False)
def test_the_dialog_has_exactly_the_variables_each_with_its_control(admin_client):
    parameters = [
        {"name": "fixed", "value": "1"},
        variable("day", "date", "due-1d"),
        variable("moment", "datetime", "due"),
        variable("count", "integer", "7"),
        variable("dry", "boolean", "no"),
        variable("region", "choice", "south", choices=["north", "south"]),
        variable("password", "secret", secret="hunter2"),
    ]
    task = make_task("load", parameters=parameters, time_zone="Europe/Madrid")
    page = admin_client.get(f"/tasks/{task.pk}/launch/").text
    for control in [
        'type="date" name="variable-day" value="2027-01-04"',
        'type="datetime-local" name="variable-moment" value="2027-01-05T00:30:00"',
        'type="text" name="variable-count" value="7"',
        '<option value="false" selected>',
        '<option value="south" selected>',
        'type="password" name="variable-password"',
    ]:
        assert control in page
    assert "variable-fixed" not in page
    assert "hunter2" not in page
    assert not Execution.objects.exists()


def test_a_dialog_sent_twice_launches_once_with_what_was_typed(admin_client, engine):
    parameters = [variable("next", value="a"), variable("lines", value="one\ntwo")]
    task = make_task("load", parameters=parameters)
    address = f"/tasks/{task.pk}/launch/"
    form = as_shown(admin_client.get(address)) | {
        "variable-next": " b ",
        "variable-lines": "one\r\ntwo",
    }
    answers = {admin_client.post(address, form).url for _ in range(2)}
    engine.run_all()
    execution = Execution.objects.get()
    assert answers == {f"/executions/{execution.pk}/"}
    assert execution.parameters == {"next": " b ", "lines": "one\ntwo"}
    admin_client.post(address, as_shown(admin_client.get(address)))
    assert Execution.objects.count() == 2


def test_a_value_that_does_not_fit_is_refused_beside_its_field(admin_client):
    task = make_task("load", parameters=[variable("count", "integer", "1")])
    response = admin_client.post(f"/tasks/{task.pk}/launch/", {"variable-count": "x"}, headers=HTMX)
    assert "is not a whole number" in response.context["form"].errors["variable-count"][0]
    assert not Execution.objects.exists()


def test_a_typed_secret_outlasts_a_refusal_without_being_shown(admin_client, engine):
    parameters = [variable("rate", "decimal", "1"), variable("key", "secret", secret="old")]
    address = f"/tasks/{make_task('load', parameters=parameters).pk}/launch/"
    refused = admin_client.post(address, {"variable-rate": "12,50", "variable-key": "hunter2"})
    assert "“12,50” is not a number such as 12.5" in words(refused)
    assert "hunter2" not in refused.text
    assert "Left empty and unticked, the stored secret is used." in words(refused)
    ticked = dict(re.findall(r'type="checkbox" name="(\S+)" value="(\S+)" checked', refused.text))
    admin_client.post(address, {"variable-rate": "12.50", "variable-key": ""} | ticked)
    engine.run_all()
    execution = Execution.objects.get()
    assert (execution.parameters["rate"], execution.secret_values) == ("12.50", {"key": "hunter2"})


def test_pasted_lines_are_still_lines_after_a_refusal(admin_client):
    task = make_task("load", parameters=[variable("count", "integer"), variable("names")])
    form = {"variable-count": "12x", "variable-names": "one\r\ntwo"}
    page = admin_client.post(f"/tasks/{task.pk}/launch/", form).text
    assert '<textarea name="variable-names"' in page


def test_run_again_keeps_a_time_in_the_hour_that_a_clock_change_repeats(admin_client, engine):
    task = make_task("load", parameters=[variable("at", "datetime")], time_zone="Europe/Madrid")
    first = controls.launch(task, "operator", {"at": "2026-10-25T02:30:00+01:00"})
    engine.run_all()
    admin_client.post(f"/executions/{first.pk}/run-again/", {"variable-at": "2026-10-25T02:30"})
    engine.run_all()
    used = [execution.parameters["at"] for execution in Execution.objects.all()]
    assert used == ["2026-10-25T02:30:00+01:00"] * 2


def test_launching_an_inactive_task_says_why_not(admin_client):
    task = make_task("load", active=False)
    assert "load is inactive" in words(admin_client.post(f"/tasks/{task.pk}/launch/"))


def test_run_again_reuses_values_secrets_and_the_due_time(admin_client, engine):
    parameters = [variable("region", value="north"), variable("key", "secret", secret="default")]
    task = make_task("load", 'test "$key" = hunter2', parameters=parameters)
    first = controls.launch(task, "operator", {"region": "south", "key": "hunter2"})
    engine.run_all()
    address = f"/executions/{first.pk}/run-again/"
    dialog = admin_client.get(address)
    assert "hunter2" not in dialog.text
    assert "the secret that was typed for that launch is used" in words(dialog)
    assert as_shown(dialog)["variable-region"] == "south"
    admin_client.post(address, as_shown(dialog))
    engine.run_all()
    again = Execution.objects.exclude(pk=first.pk).get()
    assert (again.status, again.parameters["region"], again.due_at) == ("ok", "south", first.due_at)


def test_resume_marks_a_step_as_done_only_with_a_note(admin_client, engine):
    steps = [make_task("first"), make_task("broken", "exit 1"), make_task("last")]
    root = controls.launch(make_task("nightly", members=steps), "operator")
    engine.run_all()
    broken = Execution.objects.get(task__name="broken")
    address = f"/executions/{broken.pk}/resume/"
    assert words(admin_client.get(address)).count("count it as done") == 1
    form = {f"done-{broken.pk}": "on"}
    assert "Say what was done" in words(admin_client.post(address, form))
    response = admin_client.post(address, form | {f"note-{broken.pk}": "Loaded by hand"})
    engine.run_all()
    resumed = Execution.objects.get(resumed_from_id=root.pk)
    assert (response.url, resumed.status) == (f"/executions/{resumed.pk}/", "ok")
    assert "Loaded by hand" in Execution.objects.get(root=resumed, task__name="broken").detail
    assert f"Resumed as #{resumed.pk}" in words(admin_client.get(f"/executions/{root.pk}/"))


def test_a_backfill_is_counted_first_and_launched_once(admin_client):
    task = make_task("load", schedules=[{"times": ["06:00"]}], time_zone="Asia/Tokyo")
    address = f"/tasks/{task.pk}/backfill/"
    form = {"start": "2024-03-01T06:00", "end": "2024-03-03T06:00"}
    counted = admin_client.post(address, form)
    assert "3 due times , from Fri 1 Mar 2024, 06:00 JST" in words(counted)
    form |= {name: counted.context[name] for name in ("counted", "newest")}
    assert "4 due times" in words(admin_client.post(address, form | {"end": "2024-03-04T06:00"}))
    assert not Execution.objects.exists()
    for _ in range(2):
        assert admin_client.post(address, form).url == f"/tasks/{task.pk}/"
    assert Execution.objects.count() == 3


def test_stopping_what_has_ended_is_a_message(admin_client, engine):
    execution = controls.launch(make_task("load"), "operator")
    engine.run_all()
    response = admin_client.post(f"/executions/{execution.pk}/stop/", follow=True)
    assert "has already ended" in response.text


@pytest.mark.parametrize(
    ("day", "typed", "at_fault"),
    [("1900-01-01", "5", "date"), ("2020-01-01", "x", "variable-date")],
)
def test_the_business_date_is_not_taken_for_a_variable_named_date(
    admin_client, admin_user, day, typed, at_fault
):
    task = make_task("load", parameters=[variable("date", "integer", "1")])
    dialog = admin_client.post(f"/tasks/{task.pk}/launch/", {"date": day, "variable-date": typed})
    assert list(dialog.context["form"].errors) == [at_fault]
    body = {"date": day, "parameters": {"date": typed}}
    answer = Caller(admin_user).send("POST tasks/load/run", body)
    assert ("parameters" in answer.text) == (at_fault != "date")
