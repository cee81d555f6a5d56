"""Where the due times of closed days go.

A due time keeps its time of day, so several closed days fold into one open day and their times
interleave. Each search asks every such day for one time, however many it has. The days are
business dates.
"""

from datetime import date, datetime, timedelta
from typing import NamedTuple

from calendars.clock import TICK
from calendars.days import MAX_MOVE, Days
from calendars.recurrences import Recurrence

_DAY = timedelta(days=1)


class Move(NamedTuple):
    #: Both are wall times.
    target: datetime
    source: datetime


class Moves:
    def __init__(self, recurrence: Recurrence, days: Days, step: int) -> None:
        self._recurrence, self._days, self._step = recurrence, days, step
        self._dates = recurrence.dates

    def target_of(self, source: datetime) -> datetime | None:
        """The moment to which a closed day's wall time moves."""
        day = self._days.open_day(self._dates.date_of_wall(source), self._step)
        return self._dates.time_on(day, source.time()) if day else None

    def after(self, moment: datetime, last_day: date) -> Move | None:
        """The first move that lands after `moment`, on `last_day` at the latest."""
        reached, date_of = self._dates.wall_reached(moment), self._dates.date_of_wall
        day = self._farthest_source(date_of(reached)) if self._step > 0 else date_of(reached)
        best = None
        while wall := self._recurrence.wall_after(self._dates.first_wall(day) - TICK):
            day = date_of(wall)
            shift = self._shift(day)
            if day + shift > last_day:
                break
            source = (
                self._recurrence.wall_after(max(reached - shift, wall - TICK)) if shift else None
            )
            if source and date_of(source) == day and (not best or source + shift < best.target):
                best, last_day = Move(source + shift, source), day + shift
            day += _DAY
        return best

    def until(self, moment: datetime, first_day: date) -> Move | None:
        """The last move that lands at or before `moment`, on `first_day` at the earliest."""
        reached, date_of = self._dates.wall_reached(moment), self._dates.date_of_wall
        day = self._farthest_source(date_of(reached)) if self._step < 0 else date_of(reached)
        best = None
        while wall := self._recurrence.wall_until(self._dates.first_wall(day + _DAY) - TICK):
            day = date_of(wall)
            shift = self._shift(day)
            if day + shift < first_day:
                break
            source = self._recurrence.wall_until(min(reached - shift, wall)) if shift else None
            if source and date_of(source) == day and (not best or source + shift >= best.target):
                best, first_day = Move(source + shift, source), day + shift
            day -= _DAY
        return best

    def _shift(self, day: date) -> timedelta:
        target = self._days.open_day(day, self._step) if self._days.closed_for(day) else None
        return (target or day) - day

    def _farthest_source(self, day: date) -> date:
        """The far end of the closed days that could move to `day` or past it."""
        open_day = self._days.open_day(day, -self._step)
        return open_day + self._step * _DAY if open_day else day - self._step * MAX_MOVE * _DAY
