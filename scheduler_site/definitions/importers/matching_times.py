"""Schedules for a scheduler whose fields must all match, the weekday and the date too.

systemd and Celery are such. Both run once in a repeated hour, where a cron with `*` for its hour or
minute runs twice, so the fields are spelt anew and not copied.
"""

from calendar import monthrange
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.clock import TICK, ClockChange, clock_change, midnight, wall_of, wall_time
from calendars.cron.spans import runs_in, step_of
from calendars.rules import clean_rule
from calendars.zones import WEEKDAYS
from scheduler_site.definitions.parsing.shapes import Definition

#: How far ahead clock changes are compared. In this time their Sunday falls on each of its dates.
_YEARS_COMPARED = 12
_MINUTE = timedelta(minutes=1)


@dataclass(frozen=True)
class MatchingTimes:
    """Each field is sorted."""

    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    #: -1 is the month's last day.
    days: tuple[int, ...]
    months: tuple[int, ...]
    #: Monday is 0.
    weekdays: tuple[int, ...]
    #: Empty for every year.
    years: tuple[int, ...] = ()

    def has_day(self, day: date) -> bool:
        return (
            day.month in self.months
            and day.weekday() in self.weekdays
            and (not self.years or day.year in self.years)
            and (
                day.day in self.days
                or day.day - monthrange(day.year, day.month)[1] - 1 in self.days
            )
        )

    def first_between(self, first: datetime, last: datetime) -> datetime | None:
        """Of wall times that are close together. `first` is a whole minute."""
        wall = first
        while wall <= last:
            if wall.minute in self.minutes and wall.hour in self.hours and self.has_day(wall):
                return wall.replace(second=self.seconds[0])
            wall += _MINUTE
        return None


class Schedules(NamedTuple):
    #: Empty if no due time is left.
    rules: list[Definition]
    #: How their times differ from the other scheduler's when the clocks change, if they do.
    difference: str = ""


def schedules_for(
    times: MatchingTimes, zone: ZoneInfo, now: datetime, *, makes_up_skipped: bool
) -> Schedules:
    """With `makes_up_skipped` the other scheduler runs a skipped 02:30 at 03:30, else never."""
    changes = [
        change
        for change in _clock_changes(zone, now.year)
        if {change.first_wall.hour, change.last_wall.hour}.intersection(times.hours)
    ]
    coming = [change for change in changes if change.at > now]
    skipped = next(_run_otherwise(times, coming, makes_up_skipped), None)
    # Fixed times would put such a job's skipped run minutes before its next one.
    keeps_its_pace = skipped is not None and len(times.hours) == 24
    rules = _rules(times, zone, now, is_fixed=bool(changes) and not keeps_its_pace)
    rules = [rule for rule in rules if _is_accepted(rule, zone, now)]
    if not rules or skipped is None:
        return Schedules(rules)
    if keeps_its_pace:
        difference = _(
            "When the clocks go back in %(zone)s, it runs in both passes of the repeated hour, "
            "and before it ran only in the first. If that matters, use the zone UTC."
        )
    elif makes_up_skipped:
        difference = _(
            "The clocks skip %(wall)s in %(zone)s. It then runs as the skipped hour ends, and "
            "before it ran later. If that matters, choose another time of day."
        )
    else:
        difference = _(
            "The clocks skip %(wall)s in %(zone)s. It then runs as the skipped hour ends, and "
            "before it lost that run. If that matters, choose another time of day."
        )
    return Schedules(rules, difference % {"zone": zone.key, "wall": f"{skipped:%Y-%m-%d %H:%M}"})


def _run_otherwise(
    times: MatchingTimes, changes: Sequence[ClockChange], makes_up_skipped: bool
) -> Iterator[datetime]:
    """The skipped wall times for which the other scheduler has no run as the skipped hour ends."""
    for change in changes:
        if change.skips and (wall := times.first_between(change.first_wall, change.last_wall)):
            end = change.last_wall + TICK
            if makes_up_skipped and wall != change.first_wall:
                yield wall
            if not makes_up_skipped and times.first_between(end, end) != end:
                yield wall


@lru_cache(maxsize=1024)
def _clock_changes(zone: ZoneInfo, year: int) -> list[ClockChange]:
    changes: list[ClockChange] = []
    for week in range(53 * _YEARS_COMPARED):
        start = midnight(date(year, 1, 1)) + timedelta(weeks=week)
        if zone.utcoffset(start) != zone.utcoffset(start + timedelta(weeks=1)):
            walls = (start + half_hours * 30 * _MINUTE for half_hours in range(-4, 7 * 48 + 1))
            changes += set(filter(None, (clock_change(wall, zone) for wall in walls)))
    return changes


def _rules(times: MatchingTimes, zone: ZoneInfo, now: datetime, is_fixed: bool) -> list[Definition]:
    if wall := _only_time(times):
        is_due = times.has_day(wall) and wall_time(wall, zone) > now
        return [{"at": wall.isoformat(" ")}] if is_due else []
    second = _spelt(times.seconds, range(60))
    minute = _spelt(times.minutes, range(60), may_use_star=not is_fixed)
    hour = _spelt(times.hours, range(24), may_use_star=not is_fixed)
    day, month = _days(times.days), _spelt(times.months, range(1, 13))
    weekday = "*" if len(times.weekdays) == 7 else _listed(times.weekdays, _weekday_name)
    needs_both = "*" not in (day, weekday)
    rule = {"cron": f"{minute} {hour} {day} {month} {weekday}"}
    if needs_both or second != "0":
        rule = {"cron": f"{second} {rule['cron']}", "dialect": "spring"}
    if not times.years:
        return [rule]
    years = [year for year in times.years if year >= wall_of(now, zone).year]
    if len(runs_in(years)) > 1 and not needs_both:
        dates = f"{day} {month} ?" if weekday == "*" else f"? {month} {weekday}"
        cron = f"{second} {minute} {hour} {dates} {_spelt(years, range(0))}"
        return [{"cron": cron, "dialect": "quartz"}]
    return [
        rule | {"start": f"{first}-01-01", "end": f"{last}-12-31"} for first, last in runs_in(years)
    ]


def _only_time(times: MatchingTimes) -> datetime | None:
    fields = (times.years, times.months, times.days, times.hours, times.minutes, times.seconds)
    if any(len(field) != 1 for field in fields):
        return None
    year, month, day, hour, minute, second = (field[0] for field in fields)
    if not 1 <= day <= monthrange(year, month)[1]:
        return None
    return datetime.combine(date(year, month, day), time(hour, minute, second))


def _is_accepted(rule: Definition, zone: ZoneInfo, now: datetime) -> bool:
    """Its syntax is right, so only a rule that never fires is refused."""
    try:
        clean_rule(rule, zone, now)
    except ValidationError:
        return False
    return True


def _days(days: Sequence[int]) -> str:
    if days[0] > 0:
        return _spelt(days, range(1, 32))
    return ",".join("L" if day == -1 else f"L{day + 1}" for day in days)


def _weekday_name(number: int) -> str:
    return WEEKDAYS[number].upper()


def _spelt(values: Sequence[int], whole: range, may_use_star: bool = True) -> str:
    step = step_of(values)
    if may_use_star and step and list(values) == list(whole[::step]) and len(values) > 2:
        return "*" if step == 1 else f"*/{step}"
    if step > 1 and len(values) > 4:
        return f"{values[0]}-{values[-1]}/{step}"
    return _listed(values, str)


def _listed(values: Sequence[int], name: Callable[[int], str]) -> str:
    return ",".join(
        name(first) if first == last else name(first) + ",-"[last - first > 1] + name(last)
        for first, last in runs_in(values)
    )
