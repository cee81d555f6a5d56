"""Business days: dates that begin at a chosen time of day instead of at midnight."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from calendars.clock import TICK, clock_change, wall_reached, wall_time

_DAY = timedelta(days=1)
_SECOND = timedelta(seconds=1)


class BusinessDays(NamedTuple):
    zone: ZoneInfo
    starts: time = time.min

    def date_of(self, moment: datetime) -> date:
        day = moment.astimezone(self.zone).date()
        # Compare moments, not wall times, so that a repeated hour does not take the date back.
        return day - _DAY if self.starts != time.min and moment < self.start_of(day) else day

    def start_of(self, day: date) -> datetime:
        return wall_time(self.first_wall(day), self.zone)

    def end_of(self, day: date) -> datetime:
        """The first moment that belongs to the next date."""
        return self.start_of(day + _DAY)

    def first_after(self, moment: datetime, at: time) -> datetime:
        """The first moment after `moment` at which the clock shows this time of day."""
        day = moment.astimezone(self.zone).date()
        found = wall_time(datetime.combine(day, at), self.zone)
        return found if found > moment else wall_time(datetime.combine(day + _DAY, at), self.zone)

    def time_on(self, day: date, at: time) -> datetime:
        """The moment of this business date at which the clock shows this time of day."""
        return self.moment_of(datetime.combine(day + _DAY if at < self.starts else day, at))

    def first_wall(self, day: date) -> datetime:
        return datetime.combine(day, self.starts)

    def seconds_into(self, day: date, moment: datetime) -> float:
        """On the wall clock, so that a time of day gives the same on dates when clocks change."""
        wall = moment.astimezone(self.zone).replace(tzinfo=None)
        return (wall - self.first_wall(day)).total_seconds()

    def date_of_wall(self, wall: datetime) -> date:
        return wall.date() - _DAY if wall.time() < self.starts else wall.date()

    def moment_of(self, wall: datetime) -> datetime:
        """Like `wall_time`, but a skipped time never leaves its business date.

        If the clocks skip into the next date, such a time comes a second before they change.
        """
        moment = wall_time(wall, self.zone)
        if self.starts != time.min and (change := clock_change(wall, self.zone)) and change.skips:
            return min(moment, self.end_of(self.date_of_wall(wall)) - _SECOND)
        return moment

    def wall_reached(self, moment: datetime) -> datetime:
        """The latest wall time whose `moment_of` has come by `moment`."""
        wall = wall_reached(moment, self.zone)
        if self.starts != time.min and (change := clock_change(wall + _SECOND, self.zone)):
            last = self.first_wall(self.date_of_wall(wall) + _DAY) - TICK
            if change.skips and change.first_wall <= last <= change.last_wall:
                return last
        return wall
