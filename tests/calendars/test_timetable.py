from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from calendars.clock import TICK
from calendars.days import Days
from calendars.rules import clean_rule
from calendars.timetable import Timetable
from calendars.zones import parse_moment

MADRID, NEW_YORK = ZoneInfo("Europe/Madrid"), ZoneInfo("America/New_York")
NOW = datetime(2027, 1, 1, tzinfo=UTC)
CLOSED_WEEKENDS = Days(close_weekends=True)


def timetable(rule, zone=MADRID, anchor=NOW, days=None, policy="skip"):
    return Timetable(clean_rule(rule, zone, NOW), zone, anchor, days, policy)


def runs(table, after, count=3, shown="%m-%d %R"):
    moment, found = parse_moment(after, table.zone), []
    while len(found) < count and (due := table.run_after(moment)):
        moment = due.at
        found.append(moment.astimezone(table.zone).strftime(shown))
    return found


def test_an_hourly_cron_runs_in_both_passes_of_a_repeated_hour():
    table = timetable({"cron": "30 * * * *"}, ZoneInfo("Europe/Helsinki"))
    assert runs(table, "2027-10-31 02:00", 4, "%R%z") == [
        *("02:30+0300", "03:30+0300", "03:30+0200", "04:30+0200")
    ]


@pytest.mark.parametrize("kind", ["cron", "times", "every"])
@pytest.mark.parametrize(
    ("hour", "after", "expected"),
    [
        (2, "2027-03-13 12:00", ["14 03:00-0400", "15 02:30-0400"]),
        (1, "2027-11-06 12:00", ["07 01:30-0400", "08 01:30-0500"]),
        (1, "2027-11-07T01:10-05:00", ["08 01:30-0500", "09 01:30-0500"]),
    ],
)
def test_a_fixed_time_runs_once_when_the_clocks_change(kind, hour, after, expected):
    value = {"cron": f"30 {hour} * * *", "times": f"{hour}:30", "every": "1d"}[kind]
    table = timetable({kind: value, "start": f"2027-01-01 0{hour}:30"}, NEW_YORK)
    assert runs(table, after, 2, "%d %R%z") == expected


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"cron": "0 0 */2 * 1"}, ["01-11", "01-25", "02-01"]),
        ({"cron": "30 4 1,15 * 5"}, ["01-01", "01-08", "01-15", "01-22", "01-29", "02-01"]),
        ({"cron": "0 9 * * 0"}, ["01-03", "01-10"]),
        ({"cron": "0 9 * * 7"}, ["01-03", "01-10"]),
        ({"cron": "0 9 * * 5-7"}, ["01-01", "01-02", "01-03", "01-08"]),
        ({"every": "1 month", "start": "2027-01-31"}, ["01-31", "02-28", "03-31", "04-30"]),
        ({"times": "9:00", "day": 31, "of": "month"}, ["01-31", "03-31"]),
        ({"times": "9:00", "workday": -1, "of": "quarter"}, ["03-31", "06-30"]),
        ({"times": "9:00", "day": 60, "of": "year"}, ["03-01", "02-29"]),
    ],
)
def test_a_rule_picks_its_days(rule, expected):
    assert runs(timetable(rule), "2027-01-01", len(expected), "%m-%d") == expected


def test_workdays_follow_the_public_holidays_of_the_region():
    madrid = Days(country="ES", region="MD")
    table = timetable({"times": "06:30", "workday": 3, "of": "month"}, days=madrid)
    assert runs(table, "2027-01-01", 2) == ["01-07 06:30", "02-03 06:30"]


def test_a_date_as_the_end_includes_that_day():
    table = timetable({"times": "00:00, 23:59", "start": "2027-02-01", "end": "2027-02-01"})
    assert runs(table, "2027-01-01") == ["02-01 00:00", "02-01 23:59"]


@pytest.mark.parametrize("rule", [{"every": "90m"}, {"every": "1d"}, {"delay": "1h"}])
def test_without_a_start_the_first_is_at_once_even_in_a_repeated_hour(rule):
    anchor = datetime(2027, 10, 31, 1, 30, 5, 123, tzinfo=UTC)
    table = timetable(rule, anchor=anchor)
    assert table.after(anchor - TICK).at == table.until(anchor).at == anchor
    assert table.until(anchor - TICK) is None
    assert table.default_missed == "latest"


def test_a_delay_has_one_due_time_until_its_anchor_moves():
    table = timetable({"delay": "1h", "end": "2027-01-05"})
    assert table.after(NOW) is None
    assert table.delay_after(NOW) == NOW + timedelta(hours=1)
    assert timetable(table.rule, anchor=NOW + timedelta(9)).after(NOW) is None
    assert timetable({"every": "1h"}).delay_after(NOW) is None


def test_an_interval_may_start_within_half_its_period():
    assert timetable({"every": "1h"}).default_start_within == timedelta(minutes=30)
    assert timetable({"cron": "@hourly"}).default_start_within == timedelta(seconds=60)


@pytest.mark.parametrize("rule", [{"every": "1s"}, {"cron": "* * * * * *"}])
def test_the_latest_of_ten_years_of_seconds_is_found_without_a_walk(rule):
    later = NOW + timedelta(days=3653, microseconds=5)
    assert timetable(rule).until(later).at == later.replace(microsecond=0)


def test_a_moved_run_says_where_it_came_from():
    days = Days(frozenset({(date(2027, 1, 4), "Stocktaking")}))
    table = timetable({"at": "2027-01-04 06:00"}, days=days, policy="next")
    closed = table.after(NOW)
    moved = table.after(closed.at)
    assert (closed.closed_for, closed.moved_to) == ("Stocktaking", closed.at + timedelta(1))
    assert (moved.at, moved.moved_from, moved.runs) == (closed.moved_to, closed.at, True)
    assert table.after(moved.at) is None


def test_a_skipped_time_that_is_moved_merges_with_the_next_day_s_run():
    table = timetable({"times": "02:30"}, days=CLOSED_WEEKENDS, policy="next")
    assert runs(table, "2027-03-27", 2) == ["03-29 02:30", "03-30 02:30"]


@pytest.mark.parametrize("policy", ["skip", "next", "previous"])
def test_a_calendar_that_closes_every_day_gives_no_run(policy):
    days = Days(weekend=frozenset(range(7)), close_weekends=True)
    table = timetable({"cron": "* * * * * MON"}, days=days, policy=policy)
    assert table.after(NOW)[1:] == (None, "Weekend", None)
    assert table.run_after(NOW) is None
    assert table.run_until(NOW) is None
