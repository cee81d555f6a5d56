import re
from datetime import UTC, date, datetime, time, timedelta

import pytest
import time_machine

from calendars.models import Calendar
from servers.models import MaintenanceWindow, Server
from tasks.engine import controls
from tasks.engine.controls.holds import hold
from tasks.models import Schedule, Worker
from tasks.outlook.simulator import play
from tests.support.factories import make_task
from tests.support.screens import words

MONDAY = datetime(2027, 1, 4, tzinfo=UTC)
SIX = {"times": ["06:00"]}
SHORTAGE = "than there are slots"


@pytest.fixture(autouse=True)
def _on_monday(db):
    with time_machine.travel(MONDAY, tick=False):
        yield


def task_of(name, seconds, *schedules, **fields):
    return make_task(name, schedules=schedules, expected=seconds, timeout=0, **fields)


def marks(response):
    return {
        (str(lane["name"]), row["task"].name): [(mark.kind, mark.style) for mark in row["marks"]]
        for lane in response.context["lanes"]
        for row in lane["rows"]
    }


def titles(client, query=""):
    """By task: what its marks say, without the date and the zone."""
    lanes = client.get(f"/forecast/{query}").context["lanes"]
    return {
        row["task"].name: [
            mark.title.replace("Mon 4 Jan, ", "").replace(" UTC", "") for mark in row["marks"]
        ]
        for lane in lanes
        for row in lane["rows"]
    }


@pytest.fixture
def two_slots(engine):
    Worker.objects.update(slots=2)


def test_a_run_is_a_bar_of_the_expected_length_in_its_servers_lane(admin_client):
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
    Schedule.objects.update(planned_until=MONDAY)
    assert list(marks(admin_client.get("/forecast/")).values()) == [
        [("run", "left:25.00%;width:12.50%")],
        [("run", "left:75.00%;width:12.50%")],
    ]


def test_a_frequent_task_is_one_band_for_each_stretch(admin_client):
    task_of("poll", 1, {"cron": "* * 6-11,18-23 * * *"})
    (drawn,) = marks(admin_client.get("/forecast/")).values()
    assert [kind for kind, _style in drawn] == ["band", "band"]
    edges = [float(number) for _kind, style in drawn for number in re.findall(r"[\d.]+", style)]
    assert edges == pytest.approx([25, 25, 75, 25], abs=1)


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


def test_a_delay_counts_from_the_end_of_each_run(admin_client):
    task_of("sync", 3 * 3600, {"delay": "6h"})
    assert titles(admin_client) == {"sync": [f"{hour:02}:00, about 3 h" for hour in (0, 9, 18)]}


def test_a_delay_whose_run_is_under_way_goes_on_after_it(admin_client, night):
    night.clock.set(MONDAY)
    task_of("sync", 3 * 3600, {"delay": "6h"})
    assert night.at("2027-01-04 06:00") == ["sync"]
    assert titles(admin_client)["sync"][:2] == ["06:00, about 3 h", "15:00, about 3 h"]


def test_tasks_that_share_a_lock_take_turns_and_need_no_more_slots(admin_client, two_slots):
    for name in "abc":
        task_of(name, 3600, SIX, locks=["ledger"])
    assert titles(admin_client) == {
        "a": ["06:00, about 1 h"],
        "b": ["06:00: waits for a lock", "07:00, about 1 h"],
        "c": ["06:00: waits for a lock", "08:00, about 1 h"],
    }
    assert SHORTAGE not in words(admin_client.get("/forecast/"))


def test_a_run_waits_for_the_end_of_its_servers_maintenance(admin_client):
    server = Server.objects.create(name="db1")
    hours = {"starts_at": MONDAY + timedelta(hours=5), "ends_at": MONDAY + timedelta(hours=9)}
    MaintenanceWindow.objects.create(server=server, **hours)
    task_of("load", 3600, SIX, server=server)
    assert titles(admin_client)["load"] == [
        *("Maintenance", "06:00: waits for the end of maintenance", "09:00, about 1 h")
    ]


@pytest.mark.parametrize(
    ("overlap", "second"),
    [
        ("skip", ["07:00: Skipped (still running)"]),
        ("queue", ["07:00: waits for its earlier run", "08:00, about 2 h"]),
        ("allow", ["07:00, about 2 h"]),
    ],
)
def test_a_due_time_during_the_run_before_follows_overlap(admin_client, overlap, second):
    task_of("load", 7200, {"times": ["06:00", "07:00"]}, overlap=overlap)
    assert titles(admin_client)["load"] == ["06:00, about 2 h", *second]


def test_parallel_members_are_drawn_and_each_takes_a_slot(admin_client, two_slots):
    members = [task_of(name, 3600) for name in "abc"]
    make_task("night", members=members, config={"mode": "parallel"}, schedules=[SIX])
    assert titles(admin_client) == {
        "night": ["06:00, about 2 h"],
        "a": ["06:00, about 1 h"],
        "b": ["06:00, about 1 h"],
        "c": ["06:00: waits for a slot", "07:00, about 1 h"],
    }
    assert "06:00 UTC: up to 1 waiting for a slot" in words(admin_client.get("/forecast/"))


def test_the_items_of_a_fan_out_take_slots_too(admin_client, two_slots):
    task_of("load", 3600, SIX, for_each={"values": list("abcde")})
    assert "up to 3 waiting for a slot" in words(admin_client.get("/forecast/"))


def test_waits_and_tasks_that_start_when_ready_are_drawn(admin_client):
    extract = task_of("extract", 7200, SIX)
    load = task_of("load", 3600, {"times": ["07:00"]}, waits_for=[extract])
    task_of("publish", 60, waits_for=[load], start_when_ready=True)
    found = titles(admin_client)
    assert found["load"] == ["07:00: waits for another task", "08:00, about 1 h"]
    assert found["publish"][-1] == "09:00, about 1 min"


@pytest.mark.parametrize("query", ["?q=first", "?tag=eod"])
def test_a_filter_narrows_the_rows_and_keeps_the_warning(admin_client, two_slots, query):
    task_of("first", 60, SIX, tags=["eod"])
    for name in "xyz":
        task_of(name, 60, SIX)
    assert list(titles(admin_client, query)) == ["first"]
    assert "up to 2 waiting for a slot" in words(admin_client.get(f"/forecast/{query}"))


def test_hidden_tasks_take_slots_but_are_neither_named_nor_counted(
    client_with, other_project, two_slots
):
    for number in range(5):
        task_of(f"salaries-{number}", 60, SIX, project=other_project)
    client = client_with("viewer")
    assert SHORTAGE not in words(client.get("/forecast/"))
    task_of("load", 60, SIX)
    assert titles(client) == {"load": ["06:00: waits for a slot", "06:02, about 1 min"]}
    response = client.get("/forecast/")
    assert "up to 1 waiting for a slot" in words(response)
    assert "salaries" not in response.text


def test_past_its_limit_it_says_what_it_left_out(admin_client, monkeypatch):
    monkeypatch.setattr(play, "MAX_PLAYED_RUNS", 2)
    for hour in range(1, 5):
        task_of(f"task-{hour}", 60, {"times": [f"{hour}:00"]})
    assert "what is due from Mon 4 Jan, 02:00 UTC on is left out" in words(
        admin_client.get("/forecast/")
    )


def test_a_date_far_ahead_is_drawn_too(admin_client):
    task_of("load", 3600, SIX)
    assert titles(admin_client, "?start=2200-01-01") == {
        "load": ["Wed 1 Jan 2200, 06:00, about 1 h"]
    }


def test_a_closed_day_is_shaded_from_where_the_business_day_starts(admin_client, clock):
    calendar = Calendar.objects.create(name="Bank")
    calendar.dates.create(date="2027-01-05", name="Closed for once")
    make_task("load", schedules=[{"times": ["01:00"]}], calendar=calendar, day_starts=time(6))
    (lane,) = admin_client.get("/forecast/?start=2027-01-05").context["lanes"]
    closed, run = lane["rows"][0]["marks"]
    assert (closed.style, run.kind) == ("left:25.00%;width:75.00%", "run")


def test_it_says_what_it_assumes_of_the_tasks_that_it_draws(admin_client, engine):
    for name in ("extract", "wages"):
        hold(task_of(name, 60, SIX), None, "ana")

    assert "Holds are released now: extract." in words(admin_client.get("/forecast/?q=extract"))
