"""Timetables whose days do not start at midnight. 4 January 2027 is a Monday."""

from datetime import date, time
from zoneinfo import ZoneInfo

import pytest

from calendars.days import Days
from calendars.rules import clean_rule, flags
from calendars.timetable import Timetable
from tests.support.clock import at

MADRID, NOW = ZoneInfo("Europe/Madrid"), at("2027-01-04 12:00")
WEEKENDS = Days(close_weekends=True)


def timetable(rule, days=None, policy="skip", starts="07:00"):
    rule = clean_rule(rule, MADRID, NOW)
    return Timetable(rule, MADRID, NOW, days, policy, time.fromisoformat(starts))


def runs(table, count, moment=NOW):
    """Each run's wall time, and its business date."""
    found = []
    while len(found) < count and (due := table.run_after(moment)):
        moment = due.at
        found.append(f"{moment.astimezone(MADRID):%a %d %X} {table.dates.date_of(moment):%a}")
    return found


def test_weekdays_of_a_times_rule_are_business_dates_and_those_of_a_cron_are_not():
    times = runs(timetable({"times": ["02:00"], "weekdays": "mon-fri"}), 6)
    assert times[4:] == ["Sat 09 02:00:00 Fri", "Tue 12 02:00:00 Mon"]
    cron = runs(timetable({"cron": "0 2 * * MON-FRI"}), 5)
    assert cron[3:] == ["Fri 08 02:00:00 Thu", "Mon 11 02:00:00 Sun"]


def test_the_last_workday_runs_on_the_morning_after_it():
    table = timetable({"times": ["02:00", "22:00"], "workday": -1, "of": "month"})
    assert runs(table, 2) == ["Fri 29 22:00:00 Fri", "Sat 30 02:00:00 Fri"]


def test_the_start_and_end_of_a_times_rule_are_business_dates():
    rule = {"times": ["02:00"], "start": "2027-01-06", "end": "2027-01-07"}
    assert runs(timetable(rule), 9) == ["Thu 07 02:00:00 Wed", "Fri 08 02:00:00 Thu"]
    assert flags(rule, MADRID, at("2027-01-08 00:00"), day_starts=time(7)) == []


def test_a_moved_run_has_the_date_that_it_moved_to():
    table = timetable({"times": ["02:00"], "weekdays": "sat"}, WEEKENDS, "next")
    assert runs(table, 1) == ["Tue 05 02:00:00 Mon"]


@pytest.mark.parametrize("starts", ["02:45", "03:00"])
@pytest.mark.parametrize(
    "rule",
    [{"times": ["02:30"]}, {"cron": "30 2 * * *"}, {"every": "1d", "start": "2027-03-28 02:30"}],
)
def test_a_skipped_time_stays_on_its_date_when_the_day_starts_in_that_hour(rule, starts):
    found = runs(timetable(rule, starts=starts), 2, at("2027-03-27 12:00"))
    assert found == ["Sun 28 01:59:59 Sat", "Mon 29 02:30:00 Sun"]


@pytest.mark.parametrize(
    ("rule", "policy", "lost"),
    [
        ({"cron": "0 2 * * MON-FRI"}, "skip", "2027-01-11 01:00"),
        ({"at": "2027-06-07 06:59"}, "skip", "2027-06-07 04:59"),
        ({"cron": "0 2 * * MON-FRI"}, "next", None),
        ({"cron": "0 7 * * *"}, "skip", None),
        ({"cron": "0 2 * * TUE-SUN"}, "skip", None),
        ({"times": ["02:00"]}, "skip", None),
    ],
)
def test_the_first_run_that_the_start_of_the_day_puts_on_a_closed_date(rule, policy, lost):
    due = timetable(rule, WEEKENDS, policy).lost_to_day_start(NOW)
    assert (due and due.at) == (lost and at(lost))


def test_a_holiday_closes_the_morning_after_it():
    table = timetable({"cron": "0 2 * * *"}, Days(frozenset({(date(2027, 1, 6), "Epiphany")})))
    assert runs(table, 3)[1:] == ["Wed 06 02:00:00 Tue", "Fri 08 02:00:00 Thu"]
