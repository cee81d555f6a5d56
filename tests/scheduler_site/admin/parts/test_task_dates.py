from datetime import date, time

import pytest

from scheduler_site.admin.parts.task_dates import failed_dates, latest_dates
from tasks.engine import controls
from tasks.models import Execution
from tests.support.factories import make_task
from tests.support.screens import HTMX, words

pytestmark = pytest.mark.django_db

TUESDAY, WEDNESDAY = date(2027, 1, 5), date(2027, 1, 6)


@pytest.fixture
def load(clock, engine):
    """It failed for Tuesday and succeeded for Wednesday, each on the morning after."""
    clock.set("2027-01-05 08:00")
    rules = [{"times": ["01:00"]}]
    task = make_task("load", schedules=rules, day_starts=time(7), deadline=time(6))
    for day, status in [(6, "error"), (7, "ok")]:
        clock.set(f"2027-01-0{day} 01:00")
        engine.plan()
        engine.finish(engine.claim()[0], status)
        clock.set(f"2027-01-0{day} 06:01")
        engine.sweep()
    return task


def outcomes(task):
    return {
        day.date: [(each.reason or each.status, each.count) for each in day.outcomes]
        for day in latest_dates(task)
    }


def test_the_dates_and_their_deadlines_outlive_their_executions(admin_client, load):
    Execution.objects.all().delete()
    page = words(admin_client.get(f"/tasks/{load.pk}/"))
    assert "Wed 6 Jan check_circle OK alarm_on Deadline met" in page
    assert "Tue 5 Jan cancel Error alarm Deadline missed" in page
    assert "Failing for Tue 5 Jan." in page
    assert "Day starts 07:00 UTC" in page
    assert [day.outcomes[0].execution_id for day in latest_dates(load)] == [None, None]


def test_the_list_is_not_green_over_a_date_that_still_needs_attention(admin_client, load):
    assert "check_circle OK cancel Failing" in words(admin_client.get("/tasks/"))
    controls.acknowledge([load], "operator")
    assert "Failing" not in words(admin_client.get("/tasks/"))


def test_a_failed_date_is_offered_until_it_is_being_put_right(admin_client, engine, load):
    address = f"/tasks/{load.pk}/launch/"
    offered = admin_client.get(address)
    assert offered.context["failed_dates"] == [TUESDAY]
    assert not offered.context["form"]["date"].value()

    admin_client.post(address, {"date": "2027-01-05"})
    assert failed_dates(load) == []
    assert outcomes(load)[TUESDAY] == [("error", 1), ("queued", 1)]

    engine.finish(engine.claim()[0])
    assert failed_dates(load) == []
    assert outcomes(load) == {WEDNESDAY: [("ok", 1)], TUESDAY: [("ok", 1)]}


def test_a_missed_due_time_is_offered_and_counted_until_it_is_made_up_for(clock, engine):
    clock.set("2027-01-05 00:00")
    task = make_task("load", schedules=[{"times": ["01:00", "02:00"]}], missed="skip")
    clock.set("2027-01-05 20:00")
    engine.plan()
    assert (failed_dates(task), outcomes(task)) == ([TUESDAY], {TUESDAY: [("missed", 2)]})

    controls.launch(task, "operator", date=TUESDAY)
    engine.finish(engine.claim()[0])
    assert (failed_dates(task), outcomes(task)) == ([], {TUESDAY: [("missed", 1), ("ok", 1)]})


def test_a_relative_default_is_shown_as_written_and_counts_from_the_chosen_date(
    admin_client, engine
):
    day = {"name": "day", "type": "date", "source": "variable", "value": "due-1d"}
    address = f"/tasks/{make_task('load', parameters=[day]).pk}/launch/"
    form = admin_client.get(address, {"date": "2026-12-15"}).context["form"]
    assert form["variable-day"].value() == "due-1d"
    admin_client.post(address, {field.name: field.value() or "" for field in form})
    engine.run_all()
    assert Execution.objects.values_list("given", "parameters").get() == ({}, {"day": "2026-12-14"})


@pytest.mark.parametrize(
    ("typed", "cause"), [("2027-02-30", "is not a date"), ("9999-12-31", "too far away")]
)
def test_a_bad_date_is_refused_beside_its_field(admin_client, typed, cause):
    task = make_task("load")
    answer = admin_client.post(f"/tasks/{task.pk}/launch/", {"date": typed}, headers=HTMX)
    assert cause in answer.context["form"].errors["date"][0]
    assert f'value="{typed}"' in answer.text
    assert not Execution.objects.exists()


def test_the_history_goes_by_the_business_date(admin_client, load):
    (failed,) = admin_client.get("/history/?date=2027-01-05").context["found"].executions
    assert (failed.status, failed.due_at.day) == ("error", 6)
    assert "Business date was not applied" in words(admin_client.get("/history/?date=soon"))
