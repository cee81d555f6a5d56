"""The own times and days of jobs that a box or a condition starts."""

import pytest

from tasks.models import Execution
from tests.scheduler_site.definitions.importers.jil.files import CLOSED, Import, at, box, job

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("own", "starts"),
    [
        (at("23:30"), "04 23:30"),
        (at("21:00,02:00", days_of_week="tu"), "05 02:00"),
        (at(None, start_mins="20,50"), "04 22:20"),
        (at(None, run_window="01:00-03:00"), "05 01:00"),
    ],
)
def test_a_member_does_not_start_before_its_own_time(night, own, starts):
    imported = Import(box(**at("22:00", days_of_week="mo")) + job(box_name="box", **own))
    imported.activate()

    for moment in ("04 21:00", "04 22:00", "04 22:19"):
        assert night.at(f"2027-01-{moment}") == []
    assert night.at(f"2027-01-{starts}") == ["a"]
    assert "only_if" not in imported.tasks["a"]
    night.end("a")
    assert night.ending("box") == "ok"


def test_a_member_with_the_time_of_its_box_waits_for_nothing():
    imported = Import(box(**at("02:00")) + job(box_name="box", **at("02:00,14:00")))

    assert "waits_for" not in imported.tasks["a"]
    assert imported.fates == {"box": "whole", "a": "whole"}


@pytest.mark.parametrize(
    ("outer", "own", "said"),
    [
        ("02:00,14:00", at("03:00,15:00"), "do not fit"),
        ("02:00", at("02:00", timezone="Asia/Tokyo"), "do not fit"),
        ("02:00", at("$LATER"), "not known"),
        ("02:00", at(None, days_of_week=None, run_calendar="month-end"), "not in these files"),
        ("22:00", at("02:00", exclude_calendar="closed"), "the day after"),
        ("02:00", {"auto_hold": 1}, "auto_hold"),
    ],
)
def test_a_limit_that_cannot_be_expressed_holds_the_member_back(outer, own, said):
    imported = Import(box(**at(outer)) + job(box_name="box", **own), CLOSED)

    assert imported.tasks["a"]["waits_for"] == ["start of a (stand-in)"]
    assert said in imported.warning()


def test_a_member_and_what_follows_it_run_only_on_the_days_of_its_calendar(engine, night):
    Import(
        box(**at("02:00"))
        + job(box_name="box", **at(None, days_of_week=None, run_calendar="closing"))
        + job("next", box_name="box", condition="s(a)")
        + job("last", condition="s(next)"),
        "calendar: closing\n01/05/2027 02:00\n01/07/2027 02:00\n",
    ).activate()

    for day in range(4, 9):
        night.clock.set(f"2027-01-0{day} 02:00")
        engine.plan()
        engine.run_all()

    for name in ("a", "next", "last"):
        ran = Execution.objects.filter(task__name=name, status="ok").order_by("pk")
        assert [each.business_date.day for each in ran] == [5, 7]


def test_days_without_a_time_limit_what_a_condition_starts():
    waiter = job(condition="s(b) | s(c)", **at(None, days_of_week="sa"))
    task = Import(waiter + job("b", **at("01:00", days_of_week="sa")) + job("c")).tasks["a"]

    assert (task["start_when_ready"], task["only_if"]) == (True, [{"day": {"weekdays": "sat"}}])
