"""A rule's due times in a zone, before any calendar closes or moves them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache, partial
from typing import Any
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError

from calendars.business_days import BusinessDays
from calendars.clock import TICK, at_offset, clock_change, wall_of, wall_time
from calendars.cron.expressions import parse_cron
from calendars.days import Days
from calendars.durations import parse_period
from calendars.patterns import (
    HORIZON_YEARS,
    DaysAndTimes,
    Pattern,
    Shifted,
    Steps,
    on_nth_day,
    on_weekdays,
)
from calendars.zones import LAST_YEAR, WEEKDAYS, parse_date, parse_moment, parse_wall_or_moment

Rule = Mapping[str, Any]
_NO_START = datetime(1800, 1, 1, tzinfo=UTC)
_NO_END = datetime(LAST_YEAR + 1, 1, 2, tzinfo=UTC)


class Recurrence(ABC):
    """Due times as moments, and as the wall times that a move to another day keeps."""

    def __init__(self, dates: BusinessDays, start: datetime, end: datetime) -> None:
        self.dates, self.zone, self.start, self.end = dates, dates.zone, start, end

    @abstractmethod
    def _after(self, moment: datetime) -> datetime | None: ...

    @abstractmethod
    def _until(self, moment: datetime) -> datetime | None: ...

    def after(self, moment: datetime) -> datetime | None:
        if moment >= self.end:
            return None
        found = self._after(moment if moment >= self.start else self.start - TICK)
        return found if found and found <= self.end else None

    def until(self, moment: datetime) -> datetime | None:
        found = self._until(min(moment, self.end)) if moment >= self.start else None
        return found if found and found >= self.start else None

    def wall_of(self, due: datetime) -> datetime:
        return wall_of(due, self.zone)

    def is_stray(self, due: datetime) -> bool:
        """Whether the clocks went back over the start of a day, and this is in the time between.

        Its wall time then belongs to the date before its own, so a calendar does not move it.
        """
        wall = wall_of(due, self.zone)
        return bool(wall.fold) and self.dates.date_of_wall(wall) != self.dates.date_of(due)

    def wall_after(self, wall: datetime) -> datetime | None:
        change = clock_change(wall, self.zone)
        found = [
            self.after(change.at - TICK if change and change.skips else wall_time(wall, self.zone))
        ]
        # The second pass of a repeated hour can hold an earlier wall time than the first.
        if found[0] and (change := clock_change(self.wall_of(found[0]), self.zone)):
            day_start = self.dates.first_wall(self.dates.date_of(change.at))
            since = max(wall, change.first_wall - TICK, day_start - TICK)
            found.append(self.after(at_offset(since, change.offset_after)))
        walls = (self.wall_of(due) for due in found if due and not self.is_stray(due))
        return min((other for other in walls if other > wall), default=None)

    def wall_until(self, wall: datetime) -> datetime | None:
        change = clock_change(wall, self.zone)
        found = [
            self.until(change.at - TICK if change and change.skips else self._second_pass(wall))
        ]
        if found[0] and (change := clock_change(self.wall_of(found[0]), self.zone)):
            found.append(self.until(min(change.at - TICK, at_offset(wall, change.offset_before))))
        walls = (self.wall_of(due) for due in found if due and not self.is_stray(due))
        return max((other for other in walls if other <= wall), default=None)

    def _second_pass(self, wall: datetime) -> datetime:
        """The moment of a wall time's second pass, or of its only pass if it is not repeated."""
        return wall.replace(tzinfo=self.zone, fold=1).astimezone(UTC)


class Interval(Recurrence):
    """Due at the start, and then after each fixed length of real time."""

    def __init__(
        self, dates: BusinessDays, start: datetime, end: datetime, step: timedelta
    ) -> None:
        super().__init__(dates, start, end)
        self.step = step

    def _after(self, moment: datetime) -> datetime:
        return self._until(moment) + self.step

    def _until(self, moment: datetime) -> datetime:
        return self.start + (moment - self.start) // self.step * self.step


class FixedTimes(Recurrence):
    """Due once at each matching wall time, even if a clock change skips or repeats it."""

    def __init__(
        self, dates: BusinessDays, start: datetime, end: datetime, pattern: Pattern
    ) -> None:
        super().__init__(dates, start, end)
        self.pattern = pattern

    def _after(self, moment: datetime) -> datetime | None:
        wall = self.pattern.after(self.dates.wall_reached(moment))
        return self.dates.moment_of(wall) if wall else None

    def _until(self, moment: datetime) -> datetime | None:
        wall = self.pattern.until(self.dates.wall_reached(moment))
        return self.dates.moment_of(wall) if wall else None

    def wall_of(self, due: datetime) -> datetime:
        """The scheduled wall time: 02:30, even on a day that skips it and so runs it at 03:00."""
        shown, before = wall_of(due, self.zone), self.dates.wall_reached(due - TICK)
        has_jumped = self.dates.wall_reached(due) - before > TICK
        return (self.pattern.after(before) or shown) if has_jumped else shown

    def wall_after(self, wall: datetime) -> datetime | None:
        found = self.pattern.after(max(wall, self._wall_before_start()))
        return found if found and self.dates.moment_of(found) <= self.end else None

    def wall_until(self, wall: datetime) -> datetime | None:
        found = self.pattern.until(min(wall, self.dates.wall_reached(self.end)))
        return found if found and found > self._wall_before_start() else None

    def _wall_before_start(self) -> datetime:
        return self.dates.wall_reached(self.start - TICK)


class WallInterval(FixedTimes):
    """Due every so many days or months. The start is due even in a repeated hour's second pass."""

    def _after(self, moment: datetime) -> datetime | None:
        return self.start if moment < self.start else super()._after(moment)

    def _until(self, moment: datetime) -> datetime:
        return max(super()._until(moment) or self.start, self.start)

    def _wall_before_start(self) -> datetime:
        wall = self.wall_of(self.start)
        return wall if self.is_stray(self.start) else wall - TICK


class RealTimes(Recurrence):
    """Whenever the clock shows a matching time: twice if it is repeated, never if skipped."""

    def __init__(
        self, dates: BusinessDays, start: datetime, end: datetime, pattern: Pattern
    ) -> None:
        super().__init__(dates, start, end)
        self.pattern = pattern

    def _after(self, moment: datetime) -> datetime | None:
        shown = wall_of(moment, self.zone)
        wall = self.pattern.after(shown)
        if change := clock_change(shown, self.zone):
            if wall and wall <= change.last_wall:
                return self._second_pass(wall) if shown.fold else wall_time(wall, self.zone)
            again = None if shown.fold else self.pattern.after(change.first_wall - TICK)
            if again and again <= change.last_wall:
                return self._second_pass(again)
        limit = shown.year + HORIZON_YEARS
        while wall and (change := clock_change(wall, self.zone)) and change.skips:
            wall = self.pattern.after(change.last_wall) if wall.year < limit else None
        return wall_time(wall, self.zone) if wall else None

    def _until(self, moment: datetime) -> datetime | None:
        shown = wall_of(moment, self.zone)
        wall = self.pattern.until(shown)
        if change := clock_change(shown, self.zone):
            if wall and wall >= change.first_wall:
                return self._second_pass(wall) if shown.fold else wall_time(wall, self.zone)
            earlier = self.pattern.until(change.last_wall) if shown.fold else None
            if earlier and earlier >= change.first_wall:
                return wall_time(earlier, self.zone)
        while wall and (change := clock_change(wall, self.zone)) and change.skips:
            wall = self.pattern.until(change.first_wall - TICK)
        return self._second_pass(wall) if wall else None


def recurrence_of(
    rule: Rule, dates: BusinessDays, anchor: datetime, days: Days | None
) -> Recurrence:
    zone, (start, end) = dates.zone, window_of(rule, dates)
    if "cron" in rule:
        cron = parse_cron(rule["cron"], rule.get("dialect", ""))
        kind = RealTimes if cron.follows_real_time else FixedTimes
        return kind(dates, start, end, cron.pattern)
    if "times" in rule:
        return FixedTimes(dates, start, end, _times_pattern(rule, days, dates.starts))
    if "every" not in rule:
        once = (
            max(anchor.astimezone(UTC), start) if "delay" in rule else moment_of(rule["at"], zone)
        )
        return Interval(dates, once, min(once, end), TICK)
    period = parse_period(rule["every"])
    first = start if "start" in rule else anchor.astimezone(UTC)
    if period.seconds:
        return Interval(dates, first, end, timedelta(seconds=period.seconds))
    origin = parse_wall_or_moment(rule["start"]) if "start" in rule else first
    if origin.tzinfo:
        return WallInterval(dates, first, end, Steps(wall_of(origin, zone), period))
    return WallInterval(dates, dates.moment_of(origin), end, Steps(origin, period))


def window_of(rule: Rule, dates: BusinessDays) -> tuple[datetime, datetime]:
    """The first and last moment that a rule includes. A `times` rule's dates are business dates."""
    day_starts = dates.starts if "times" in rule else time.min
    return (
        start_of(rule["start"], dates.zone, day_starts) if "start" in rule else _NO_START,
        end_of(rule["end"], dates.zone, day_starts) if "end" in rule else _NO_END,
    )


moment_of = lru_cache(maxsize=4096)(parse_moment)


@lru_cache(maxsize=4096)
def start_of(text: str, zone: ZoneInfo, day_starts: time = time.min) -> datetime:
    if ":" in text:
        return parse_moment(text, zone)
    return BusinessDays(zone, day_starts).start_of(date.fromisoformat(text))


def parse_start(text: str, zone: ZoneInfo, day_starts: time) -> datetime:
    """The moment that someone has typed, or for a bare date the start of that business date."""
    moment = parse_moment(text, zone)
    try:
        return BusinessDays(zone, day_starts).start_of(parse_date(text))
    except ValidationError:
        return moment


@lru_cache(maxsize=4096)
def end_of(text: str, zone: ZoneInfo, day_starts: time = time.min) -> datetime:
    """The last moment that a rule's `end` includes: for a date, the last of that day."""
    if ":" in text:
        return parse_moment(text, zone)
    day = date.fromisoformat(text)
    return _NO_END if day.year > LAST_YEAR else BusinessDays(zone, day_starts).end_of(day) - TICK


def _times_pattern(rule: Rule, days: Days | None, day_starts: time) -> Pattern:
    if "workday" in rule:
        days_in = partial(on_nth_day, rule["workday"], rule["of"], days or Days())
    elif "day" in rule:
        days_in = partial(on_nth_day, rule["day"], rule["of"], None)
    else:
        days_in = partial(on_weekdays, tuple(map(WEEKDAYS.index, rule.get("weekdays", WEEKDAYS))))
    shift = _seconds_of(day_starts)
    pattern = DaysAndTimes(days_in, _seconds_into_day(tuple(rule["times"]), shift))
    return Shifted(pattern, timedelta(seconds=shift)) if shift else pattern


@lru_cache(maxsize=4096)
def _seconds_into_day(times: tuple[str, ...], shift: int) -> list[int]:
    return sorted((_seconds_of(time.fromisoformat(at)) - shift) % 86_400 for at in times)


def _seconds_of(at: time) -> int:
    return at.hour * 3600 + at.minute * 60 + at.second
