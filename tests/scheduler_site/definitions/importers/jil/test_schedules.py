import pytest

from tests.scheduler_site.definitions.importers.jil.files import CLOSED, Import, at, job
from tests.support.definitions import command

pytestmark = pytest.mark.django_db

RUN = "calendar: run\n01/05/2027 06:00\n01/06/2027 06:00\n01/09/2027 06:00\n"


@pytest.mark.parametrize(
    ("attributes", "times"),
    [
        (at('"6:30, 18\\:00"', days_of_week="we,sa"), "06T06:30 06T18:00 09T06:30 09T18:00"),
        (at("23:00", exclude_calendar="closed"), "04T23:00 05T23:00 07T23:00 08T23:00"),
        (at(None, start_mins="5,35", days_of_week="tu"), "05T00:05 05T00:35 05T01:05 05T01:35"),
        (
            at(None, start_mins="0,30", run_window="23:30-00:00"),
            "04T23:30 05T00:00 05T23:30 06T00:00",
        ),
        (at(None, days_of_week=None, run_calendar="run"), "05T06:00 06T06:00 09T06:00"),
        (
            at("07:00", days_of_week=None, run_calendar="run", exclude_calendar="closed"),
            "05T07:00 09T07:00",
        ),
    ],
)
def test_it_is_due_when_autosys_starts_it(clock, attributes, times):
    imported = Import(job(**attributes, timezone="Asia/Tokyo"), CLOSED + RUN)
    imported.activate()

    printed = command("next", "--task", "a", "--count", 4, "--after", "2027-01-04 20:00")[0]

    assert printed.split() == [f"2027-01-{each}:00+09:00" for each in times.split()]
    assert imported.fates["a"] == "whole"


@pytest.mark.parametrize("switch", [0, "n", None])
def test_without_date_conditions_every_time_attribute_is_ignored(switch):
    imported = Import(job(**at("06:00", date_conditions=switch, timezone="UTC", run_calendar="x")))

    assert not imported.tasks["a"].keys() & {"schedules", "time_zone", "calendar"}
    assert "AutoSys ignores start_times, days_of_week, run_calendar, timezone" in imported.notes


@pytest.mark.parametrize(
    ("attributes", "said"),
    [
        (at("25:00"), "start_times is left out"),
        (at(None, start_mins="60"), "start_mins is left out"),
        (at("06:00", start_mins="5"), "refuses start_times beside start_mins"),
        (at("06:00", days_of_week="mo,xx"), "days_of_week is left out"),
        (at("06:00", run_calendar="elsewhere"), "dates of “elsewhere” are not in these files"),
        (at("06:00", run_calendar="day-first"), "dates of “day-first” are not in these files"),
        (at("06:00", run_window="07:00-08:00"), "outside the run_window"),
        (at("06:00", run_window="soon"), "run_window is left out"),
        (at("06:00", date_conditions="maybe"), "date_conditions is left out"),
        (at("06:00", box_name="elsewhere"), "no box “elsewhere”"),
        (at(None), "no start time"),
    ],
)
def test_a_schedule_that_cannot_be_told_is_not_guessed(attributes, said):
    days = "calendar: day-first\n01/02/2027\n25/12/2027\n"
    imported = Import(job(**attributes) + job("b"), days)

    assert "schedules" not in imported.tasks["a"]
    assert said in imported.warning()


@pytest.mark.parametrize(
    ("attributes", "said"),
    [
        (at("06:00", timezone="Eastern"), "taken to be in UTC"),
        (at("06:00", exclude_calendar="elsewhere"), "dates of “elsewhere” are not in these files"),
        (at("06:00", run_window="05:00-07:00", condition="s(b)"), "after the run_window"),
    ],
)
def test_a_schedule_that_differs_says_so_in_the_description(attributes, said):
    imported = Import(job(**attributes) + job("b"))

    assert imported.tasks["a"]["schedules"] == [{"times": ["06:00"]}]
    assert said in imported.warning()


def test_a_job_without_a_schedule_keeps_its_calendar_for_the_one_that_it_is_given():
    task = Import(job(**at("$LATER", exclude_calendar="closed")), CLOSED).tasks["a"]

    assert task["calendar"] == "closed"
