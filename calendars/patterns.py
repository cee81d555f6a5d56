"""Recurring wall times. Nothing here knows a zone or a clock change."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Protocol

from dateutil.relativedelta import relativedelta

from calendars.clock import midnight
from calendars.days import Days
from calendars.durations import Period

#: How far ahead a due time is searched for. A 29 February on a given weekday can be 40 years away.
HORIZON_YEARS = 40
#: The spans in which `day` and `workday` count, with the most days that each can have.
SPANS = {"week": 7, "month": 31, "quarter": 92, "year": 366}


class Pattern(Protocol):
    def after(self, wall: datetime) -> datetime | None: ...

    def until(self, wall: datetime) -> datetime | None:
        """The latest matching wall time at or before `wall`."""


@dataclass(frozen=True, slots=True)
class DaysAndTimes:
    """The same times on each of some days."""

    #: Gives the matching days of a year and month, in ascending order.
    days_in: Callable[[int, int], Sequence[int]]
    #: Seconds since midnight, in ascending order.
    times: Sequence[int]
    years: int = HORIZON_YEARS

    def after(self, wall: datetime) -> datetime | None:
        later = bisect_right(self.times, _second_of_day(wall))
        first_day = wall.day + (later == len(self.times))
        this_month = wall.year * 12 + wall.month - 1
        for count in range(this_month, this_month + self.years * 12 + 1):
            year, month = divmod(count, 12)
            days = self.days_in(year, month + 1)
            position = bisect_right(days, first_day - 1) if count == this_month else 0
            if position < len(days):
                today = count == this_month and days[position] == wall.day
                return _wall(year, month + 1, days[position], self.times[later if today else 0])
        return None

    def until(self, wall: datetime) -> datetime | None:
        passed = bisect_right(self.times, _second_of_day(wall))
        last_day = wall.day - (passed == 0)
        this_month = wall.year * 12 + wall.month - 1
        for count in range(this_month, this_month - self.years * 12 - 1, -1):
            year, month = divmod(count, 12)
            days = self.days_in(year, month + 1)
            position = bisect_right(days, last_day) if count == this_month else len(days)
            if position:
                today = count == this_month and days[position - 1] == wall.day
                second = self.times[(passed if today else len(self.times)) - 1]
                return _wall(year, month + 1, days[position - 1], second)
        return None


@dataclass(frozen=True, slots=True)
class Shifted:
    """A pattern whose days, and whose times of day, count from some time after midnight."""

    pattern: Pattern
    by: timedelta

    def after(self, wall: datetime) -> datetime | None:
        found = self.pattern.after(wall - self.by)
        return found and found + self.by

    def until(self, wall: datetime) -> datetime | None:
        found = self.pattern.until(wall - self.by)
        return found and found + self.by


@dataclass(frozen=True, slots=True)
class Steps:
    """A period of days or months. Each step counts from the origin, so the 31st never drifts."""

    origin: datetime
    period: Period

    def after(self, wall: datetime) -> datetime:
        return self._step(self._passed(wall))

    def until(self, wall: datetime) -> datetime | None:
        passed = self._passed(wall)
        return self._step(passed - 1) if passed else None

    def _passed(self, wall: datetime) -> int:
        if wall < self.origin:
            return 0
        if self.period.days:
            return (wall - self.origin).days // self.period.days + 1
        months = (wall.year - self.origin.year) * 12 + wall.month - self.origin.month
        count = months // self.period.months
        return count + (self._step(count) <= wall)

    def _step(self, count: int) -> datetime:
        if self.period.days:
            return self.origin + timedelta(count * self.period.days)
        return self.origin + relativedelta(months=count * self.period.months)


@lru_cache(maxsize=4096)
def on_weekdays(weekdays: tuple[int, ...], year: int, month: int) -> tuple[int, ...]:
    first = date(year, month, 1)
    return tuple(day.day for day in _span(first, "month") if day.weekday() in weekdays)


@lru_cache(maxsize=4096)
def on_nth_day(nth: int, of: str, workdays: Days | None, year: int, month: int) -> tuple[int, ...]:
    """The days of this month that are the nth day of their week, month, quarter or year.

    With `workdays`, only workdays are counted. A span with too few days gives no day.
    """
    in_month = _span(date(year, month, 1), "month")
    found = set()
    for inside in [*in_month[::7], in_month[-1]] if of == "week" else in_month[:1]:
        counted = [day for day in _span(inside, of) if not workdays or workdays.is_workday(day)]
        if abs(nth) <= len(counted):
            found.add(counted[nth - 1 if nth > 0 else nth])
    return tuple(day.day for day in in_month if day in found)


@lru_cache(maxsize=64)
def _span(inside: date, of: str) -> list[date]:
    if of == "week":
        first, length = inside - timedelta(inside.weekday()), 7
    else:
        months = {"month": 1, "quarter": 3, "year": 12}[of]
        first = date(inside.year, inside.month - (inside.month - 1) % months, 1)
        length = (first + relativedelta(months=months) - first).days
    return [first + timedelta(count) for count in range(length)]


def _second_of_day(wall: datetime) -> int:
    return wall.hour * 3600 + wall.minute * 60 + wall.second


def _wall(year: int, month: int, day: int, second: int) -> datetime:
    return midnight(date(year, month, day)) + timedelta(0, second)
