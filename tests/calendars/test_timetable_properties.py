"""Random rules, zones and calendars, against a walk that looks at the clock every ten minutes."""

import random
from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from calendars.business_days import BusinessDays
from calendars.clock import TICK
from calendars.days import Days
from calendars.rules import clean_rule
from calendars.timetable import Timetable
from calendars.zones import WEEKDAYS

SECOND, STEP, DAY = timedelta(seconds=1), timedelta(minutes=10), timedelta(days=1)
#: On each side of the middle: the week that is compared, and the weekend that can move into it.
WALKED = 11 * DAY
#: Days on which the clocks change: by an hour, by half of one, at midnight, or not at all.
CHANGES = {
    "Europe/Madrid": ["2027-03-28", "2027-10-31"],
    "America/New_York": ["2027-03-14", "2027-11-07"],
    "Australia/Lord_Howe": ["2027-04-04", "2027-10-03"],
    "America/Santiago": ["2026-04-04", "2026-09-06"],
    "America/Havana": ["2026-03-08", "2026-11-01"],
    "Pacific/Kiritimati": ["2028-02-29", "2027-12-31"],
}
#: Before, inside and after the hours that those changes skip or repeat.
DAY_STARTS = ["00:30", "01:00", "01:30", "02:00", "02:20", "02:30", "03:00", "07:00", "23:30"]


def date_of(wall, starts):
    return wall.date() - DAY * (wall.time() < starts)


@cache
def clock(zone, middle, starts):
    """Each moment, with its date, the wall time shown and those that come for the first time."""
    moment, ticks = middle - WALKED, []
    reached = moment.astimezone(zone).replace(tzinfo=None)
    while (moment := moment + STEP) < middle + WALKED:
        shown, new = moment.astimezone(zone).replace(tzinfo=None), []
        while reached < shown:
            new.append(reached := reached + STEP)
        day = date_of(reached, starts)
        if cut_off := [wall for wall in new if date_of(wall, starts) < day]:
            ticks.append((moment - SECOND, day - DAY, None, cut_off))
        ticks.append((moment, day, shown, new[len(cut_off) :]))
    return ticks


def some(chance, values, most=3):
    return sorted(chance.sample(list(values), chance.randint(1, most)))


def cron_rule(chance, **_):
    minutes, hours = some(chance, range(0, 60, 10)), some(chance, [0, 1, 2, 3, 12, 23])
    weekdays, days = some(chance, range(7), 7), some(chance, range(1, 32), 20)
    real_time, any_day = chance.random() < 0.5, chance.random() < 0.6
    minutes = [0, 20, 40] if real_time else minutes
    minute, hour, day, weekday = (",".join(map(str, v)) for v in (minutes, hours, days, weekdays))

    def matches(_moment, wall):
        if wall.hour not in hours or wall.minute not in minutes:
            return False
        return wall.isoweekday() % 7 in weekdays or (not any_day and wall.day in days)

    expression = f"{'*/20' if real_time else minute} {hour} {'*' if any_day else day} * {weekday}"
    return {"cron": expression}, real_time, matches


def times_rule(chance, days, starts, **_):
    times = some(chance, ["00:00", "00:30", "01:30", "02:00", "02:30", "03:00", "23:30"])
    key = chance.choice(["weekdays", "day", "workday"])
    weekdays, nth = some(chance, WEEKDAYS, 7), chance.choice([1, 2, 3, -1, -2])
    of = chance.choice(["week", "week", "month"])
    shown = set(map(time.fromisoformat, times))

    def matches(_moment, wall):
        its_day = date_of(wall, starts)
        if wall.time() not in shown or key == "weekdays":
            return wall.time() in shown and WEEKDAYS[its_day.weekday()] in weekdays
        before, length = (
            (its_day.weekday(), 7)
            if of == "week"
            else (its_day.day - 1, monthrange(its_day.year, its_day.month)[1])
        )
        span = [its_day + DAY * (count - before) for count in range(length)]
        span = [day for day in span if key == "day" or (days or Days()).is_workday(day)]
        return (span if nth > 0 else span[::-1])[abs(nth) - 1 : abs(nth)] == [its_day]

    rule = {"weekdays": weekdays} if key == "weekdays" else {key: nth, "of": of}
    return {"times": times, **rule}, False, matches


def interval_rule(chance, anchor, **_):
    period = timedelta(minutes=chance.choice([40, 50, 70, 420, 1440]))

    def matches(moment, _wall):
        return moment >= anchor and not (moment - anchor) % period

    return {"every": int(period.total_seconds())}, True, matches


def daily_rule(chance, anchor, **_):
    count = chance.choice([1, 2, 7])
    start = (anchor - 9 * DAY).replace(hour=chance.choice([0, 1, 2, 23]), tzinfo=None)

    def matches(_moment, wall):
        return wall >= start and not (wall - start) % (count * DAY)

    return {"every": f"{count}d", "start": start}, False, matches


def walk(ticks, real_time, matches, end, days, step, starts):
    """(closed, moved to, moved here) by moment."""
    comes = {wall: moment for moment, _day, _shown, new in ticks for wall in new}
    due, moved = {}, {}
    for moment, day, shown, new in ticks:
        for wall in [shown] if real_time else new:
            if wall and moment <= end and matches(moment, wall):
                closed, target = bool(days and days.closed_for(day)), wall
                while step and closed and days.closed_for(date_of(target, starts)):
                    target += step * DAY
                is_moved = closed and step and date_of(wall, starts) == day
                moved_to = comes.get(target) if is_moved else None
                due.setdefault(moment, (closed, moved_to, False))
                moved[moved_to] = (False, None, True)
    moved.pop(None, None)
    return moved | due


@pytest.mark.parametrize("seed", range(240))
def test_due_times_rise_strictly_and_match_a_walk(seed):
    chance = random.Random(seed)
    starts = time.fromisoformat(chance.choice(DAY_STARTS)) if seed >= 150 else time.min
    zone = ZoneInfo(chance.choice(list(CHANGES)))
    change = date.fromisoformat(chance.choice(CHANGES[zone.key]))
    middle = datetime(change.year, change.month, change.day, tzinfo=UTC)
    holidays = frozenset((change + DAY * count, "Feast") for count in some(chance, range(-3, 4), 4))
    days = Days(holidays, close_weekends=chance.random() < 0.5) if chance.random() < 0.85 else None
    policy = chance.choice(["skip", "next", "previous"])
    anchor = middle + STEP * chance.randint(-1200, -100)
    make = chance.choice([cron_rule, cron_rule, times_rule, interval_rule, daily_rule])
    data, real_time, matches = make(chance, anchor=anchor, days=days, starts=starts)
    end = middle + (STEP * chance.randint(0, 400) if chance.random() < 0.3 else 99 * DAY)
    rule = clean_rule({**data, "end": end}, zone, middle)
    assert clean_rule(rule, zone, middle) == rule
    timetable = Timetable(rule, zone, anchor, days, policy, starts)

    first, last = middle - 7 * DAY, middle + 7 * DAY
    step = {"skip": 0, "next": 1, "previous": -1}[policy]
    ticks = clock(zone, middle, starts)
    walked = walk(ticks, real_time, matches, end, days, step, starts)
    expected = sorted((at, *facts) for at, facts in walked.items() if first < at <= last)

    found, moment = [], first
    while (due := timetable.after(moment)) and due.at <= last:
        assert due.at > moment
        found.append(due)
        moment = due.at
    assert [(d.at, not d.runs, d.moved_to, bool(d.moved_from)) for d in found] == expected
    dates = {moment: day for moment, day, _shown, _new in ticks}
    assert all(BusinessDays(zone, starts).date_of(due.at) == dates[due.at] for due in found)

    for earlier, later in pairwise(found):
        assert timetable.until(later.at) == later
        assert timetable.until(later.at - TICK) == earlier
    runs = [due for due in found if due.runs]
    for _ in range(20):
        moment = middle + timedelta(seconds=chance.triangular(-4e5, 4e5))
        if coming := [due for due in runs if due.at > moment]:
            assert timetable.run_after(moment) == coming[0]
        if passed := [due for due in runs if due.at <= moment]:
            assert timetable.run_until(moment) == passed[-1]
