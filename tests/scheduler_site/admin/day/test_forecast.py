from datetime import UTC, date, datetime, time, timedelta

import pytest
import time_machine

from calendars.models import Calendar
from servers.models import Server
from tasks.engine import controls
from tasks.models import Task, TaskState
from tasks.outlook import forecast
from tasks.outlook.forecast import Forecast
from tests.support.factories import make_task
from tests.support.screens import words

MONDAY = datetime(2027, 1, 4, tzinfo=UTC)


@pytest.fixture(autouse=True)
def _on_monday(db):
    with time_machine.travel(MONDAY, tick=False):
        yield


def task_of(name, seconds, *schedules, **fields):
    task = make_task(name, schedules=schedules, **fields)
    TaskState.objects.filter(task=task).update(average_seconds=seconds)
    return task


def marks(response):
    return {
        (str(lane["name"]), row["task"].name): [(mark.kind, mark.style) for mark in row["marks"]]
        for lane in response.context["lanes"]
        for row in lane["rows"]
    }


def crowds(slots):
    found = Forecast(Task.objects.all(), MONDAY, MONDAY + timedelta(days=1)).crowds(slots)
    return [(*((at - MONDAY.timestamp()) / 3600 for at in span), most) for span, most in found]


def test_a_run_is_a_bar_as_long_as_the_average_in_its_servers_lane(admin_client):
    task_of("load", 3 * 3600, {"times": ["06:00"]}, server=Server.objects.create(name="db1"))
    task_of("off", 60, {"times": ["06:00"]}, active=False)
    controls.pause([task_of("paused", 60, {"times": ["06:00"]})])
    assert marks(admin_client.get("/forecast/")) == {
        ("db1", "load"): [("run", "left:25.00%;width:12.50%")]
    }


def test_a_skipped_due_time_and_a_pause_with_an_end_leave_their_runs_out(admin_client):
    rule = {"times": ["06:00", "18:00"]}
    controls.skip_next(task_of("skips", 3 * 3600, rule), "operator")
    controls.pause([task_of("rests", 3 * 3600, rule)], until=MONDAY + timedelta(hours=12))
    evening = [("run", "left:75.00%;width:12.50%")]
    assert list(marks(admin_client.get("/forecast/")).values()) == [evening, evening]


def test_like_periods_each_count_from_their_own_start(admin_client):
    for name, hours in [("early", 18), ("late", 6)]:
        with time_machine.travel(MONDAY - timedelta(hours=hours), tick=False):
            task_of(name, 3 * 3600, {"every": "1d"})
    assert list(marks(admin_client.get("/forecast/")).values()) == [
        [("run", "left:25.00%;width:12.50%")],
        [("run", "left:75.00%;width:12.50%")],
    ]


def test_a_frequent_task_is_one_band_for_each_stretch(admin_client):
    task_of("poll", 1, {"cron": "* * 6-11,18-23 * * *"})
    (drawn,) = marks(admin_client.get("/forecast/")).values()
    assert drawn == [("band", "left:25.00%;width:25.00%"), ("band", "left:75.00%;width:25.00%")]


def test_a_closed_day_is_shaded_and_has_no_run(admin_client):
    calendar = Calendar.objects.create(name="Office")
    calendar.dates.create(date=date(2027, 1, 6), name="Epiphany")
    task_of("load", 60, {"times": ["06:00"]}, calendar=calendar)
    (drawn,) = marks(admin_client.get("/forecast/?span=week")).values()
    assert [kind for kind, _ in drawn] == ["closed"] + ["run"] * 6
    assert drawn[0][1] == "left:28.57%;width:14.29%"


def test_a_task_with_neither_a_run_nor_a_closed_day_in_the_span_is_not_drawn(admin_client):
    calendar = Calendar.objects.create(name="Office")
    task_of("load", 60, {"times": ["06:00"], "weekdays": ["mon"]}, calendar=calendar)
    assert "Nothing is due" in words(admin_client.get("/forecast/?start=2027-01-05"))


def test_it_marks_where_more_would_run_than_there_are_slots():
    task_of("long", 7200, {"times": ["01:00"]})
    for name in "ab":
        task_of(name, 7200, {"times": ["02:00"]})
    assert crowds(3) == []
    assert crowds(2) == [(2, 3, 3)]


def test_a_task_that_may_not_overlap_holds_one_slot_and_one_that_may_holds_more():
    task = task_of("slow", 300, {"cron": "* 6 * * *"})
    assert crowds(1) == []
    Task.objects.filter(pk=task.pk).update(overlap="allow")
    assert crowds(1) == [(6, 7, 5)]


def test_the_page_warns_of_too_few_slots(admin_client, engine):
    for number in range(21):
        task_of(f"task-{number}", 60, {"times": ["06:00"]})
    assert "Mon 4 Jan, 06:00 UTC: up to 21 at once" in words(admin_client.get("/forecast/"))


@pytest.mark.parametrize("limit", ["MAX_SCHEDULES", "MAX_STEPS"])
def test_past_its_limit_it_says_what_it_covers(admin_client, monkeypatch, limit):
    monkeypatch.setattr(forecast, limit, 2)
    for hour in range(1, 5):
        task_of(f"task-{hour}", 60, {"times": [f"{hour}:00"]})
    assert "only the 2 tasks that are due first" in words(admin_client.get("/forecast/"))


def test_a_closed_day_is_shaded_from_where_the_business_day_starts(admin_client, clock):
    calendar = Calendar.objects.create(name="Bank")
    calendar.dates.create(date="2027-01-05", name="Closed for once")
    make_task("load", schedules=[{"times": ["01:00"]}], calendar=calendar, day_starts=time(6))
    (lane,) = admin_client.get("/forecast/?start=2027-01-05").context["lanes"]
    closed, run = lane["rows"][0]["marks"]
    assert (closed.style, run.kind) == ("left:25.00%;width:75.00%", "run")
