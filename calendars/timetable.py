"""The due times of one schedule: the one source for the worker, the preview and the forecast."""

from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from calendars.business_days import BusinessDays
from calendars.clock import TICK, midnight, wall_of, wall_time
from calendars.days import Days
from calendars.durations import parse_period
from calendars.moves import Move, Moves
from calendars.patterns import HORIZON_YEARS, Steps
from calendars.recurrences import Rule, recurrence_of

#: How far a search for a run goes through closed days before it gives up.
HORIZON = timedelta(days=366 * HORIZON_YEARS)
_DAY = timedelta(days=1)
_STEPS = {"next": 1, "previous": -1}


class DueTime(NamedTuple):
    """One due time, and what the calendar does to it. All its times are in UTC."""

    at: datetime
    #: The original due time, if this run is due only because it was moved here.
    moved_from: datetime | None = None
    #: Why nothing runs at this time: a holiday's name, or "Weekend".
    closed_for: str = ""
    #: On a closed day: when it runs instead.
    moved_to: datetime | None = None

    @property
    def runs(self) -> bool:
        return not self.closed_for


class Timetable:
    """The due times of a rule, as `clean_rule` returns it.

    `anchor` is the first due time of an `every` rule without a start, and the one due time of a
    `delay` rule, unless its start is later. The days of a `times` rule, and those of the calendar,
    are business dates that begin at `day_starts`.
    """

    def __init__(
        self,
        rule: Rule,
        zone: ZoneInfo,
        anchor: datetime,
        days: Days | None = None,
        on_closed_day: str = "skip",
        day_starts: time = time.min,
    ) -> None:
        self.rule, self.zone, self.days = rule, zone, days
        self.dates = BusinessDays(zone, day_starts)
        self._recurrence = recurrence_of(rule, self.dates, anchor, days)
        step = _STEPS.get(on_closed_day, 0)
        # A delay is never moved back: its one due time could then precede the execution that it
        # follows.
        if "delay" in rule and step < 0:
            step = 0
        self._moves = Moves(self._recurrence, days, step) if days and step else None

    @property
    def default_start_within(self) -> timedelta:
        if "every" in self.rule:
            return parse_period(self.rule["every"]).length / 2
        return timedelta(seconds=60)

    @property
    def default_missed(self) -> str:
        floats = "delay" in self.rule or ("every" in self.rule and "start" not in self.rule)
        return "latest" if floats else "skip"

    def delay_after(self, moment: datetime) -> datetime | None:
        """For a `delay` rule, its anchor once an execution has ended at `moment`."""
        if "delay" not in self.rule:
            return None
        period = parse_period(self.rule["delay"])
        if period.seconds:
            return moment.astimezone(UTC) + period.length
        wall = wall_of(moment, self.zone)
        return wall_time(Steps(wall, period).after(wall), self.zone)

    def after(self, moment: datetime) -> DueTime | None:
        """The first due time strictly after `moment`, on a closed day or not."""
        due = self._due(self._recurrence.after(moment))
        return self._or_moved_after(moment, due)

    def until(self, moment: datetime) -> DueTime | None:
        """The latest due time at or before `moment`, on a closed day or not."""
        due = self._due(self._recurrence.until(moment))
        return self._or_moved_until(moment, due)

    def run_after(self, moment: datetime) -> DueTime | None:
        """The first due time after `moment` that runs; None if there is none within HORIZON."""
        if self.days and self.days.always_closed:
            return None
        due = self._due(self._recurrence.after(moment))
        limit = (due.at if due else moment) + HORIZON
        while due and not due.runs:
            if due.moved_to and due.moved_to > moment:
                limit = min(limit, due.moved_to)
            passed = max(due.at, self.dates.end_of(self._date_of(due.at)) - TICK)
            due = self._due(self._recurrence.after(passed)) if passed < limit else None
        return self._or_moved_after(moment, due)

    def run_until(self, moment: datetime) -> DueTime | None:
        if self.days and self.days.always_closed:
            return None
        due = self._due(self._recurrence.until(moment))
        limit = (due.at if due else moment) - HORIZON
        while due and not due.runs:
            if due.moved_to and due.moved_to <= moment:
                limit = max(limit, due.moved_to)
            before = min(due.at, self.dates.start_of(self._date_of(due.at))) - TICK
            due = self._due(self._recurrence.until(before)) if before >= limit else None
        return self._or_moved_until(moment, due)

    def lost_to_day_start(self, moment: datetime) -> DueTime | None:
        """The first run in the year after `moment` that is skipped only because of `day_starts`.

        The clock shows an open day then, but its business date is the closed day before. A `times`
        rule names business dates itself, and a `delay` rule has no fixed times to lose.
        """
        days = self.days
        if not days or self.dates.starts == time.min or self.rule.keys() & {"times", "delay"}:
            return None
        today = self.dates.date_of(moment)
        for day in (today + count * _DAY for count in range(367)):
            if days.closed_for(day) and not days.closed_for(day + _DAY):
                morning = wall_time(midnight(day + _DAY), self.zone)
                due = self.after(max(moment, morning - TICK))
                if due and due.at < self.dates.end_of(day) and not due.moved_to:
                    return due
        return None

    def _date_of(self, at: datetime) -> date:
        """The date by which a due time is closed."""
        if self.dates.starts != time.min:
            return self.dates.date_of(at)
        # Where the clocks skip the last hour of a day, that hour's times stay with their day.
        return self._recurrence.wall_of(at).date()

    def _due(self, at: datetime | None) -> DueTime | None:
        if at is None:
            return None
        if self.days is None:
            return DueTime(at)
        closed_for, moved_to = self.days.closed_for(self._date_of(at)), None
        if closed_for and self._moves and not self._recurrence.is_stray(at):
            moved_to = self._moves.target_of(self._recurrence.wall_of(at))
        return DueTime(at, None, closed_for, moved_to)

    def _or_moved_after(self, moment: datetime, due: DueTime | None) -> DueTime | None:
        if self._moves is None:
            return due
        limit = due.at if due else max(moment, self._recurrence.start) + HORIZON
        moved = self._moved(self._moves.after(moment, self.dates.date_of(limit)))
        return moved if moved and (not due or (moved.at, False) < (due.at, not due.runs)) else due

    def _or_moved_until(self, moment: datetime, due: DueTime | None) -> DueTime | None:
        if self._moves is None:
            return due
        limit = due.at if due else min(moment, self._recurrence.end) - HORIZON
        moved = self._moved(self._moves.until(moment, self.dates.date_of(limit - TICK)))
        if moved and (not due or (moved.at, True) > (due.at, due.runs)):
            # Several due times can be moved to one moment. Search forwards for it, so that `until`
            # and `after` report the same `moved_from`.
            return self._or_moved_after(moved.at - TICK, None)
        return due

    def _moved(self, move: Move | None) -> DueTime | None:
        if move is None:
            return None
        source = self.dates.moment_of(move.source)
        if move.source.fold:
            source = move.source.replace(tzinfo=self.zone).astimezone(UTC)
        return DueTime(self.dates.moment_of(move.target), moved_from=source)
