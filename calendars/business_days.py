"""Business days: dates that begin at a chosen time of day instead of at midnight."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from calendars.clock import wall_time

_DAY = timedelta(days=1)


class BusinessDays(NamedTuple):
    zone: ZoneInfo
    starts: time = time.min

    def date_of(self, moment: datetime) -> date:
        day = moment.astimezone(self.zone).date()
        # Compare moments, not wall times, so that a repeated hour does not take the date back.
        return day - _DAY if self.starts != time.min and moment < self.start_of(day) else day

    def start_of(self, day: date) -> datetime:
        return wall_time(datetime.combine(day, self.starts), self.zone)

    def end_of(self, day: date) -> datetime:
        """The first moment that belongs to the next date."""
        return self.start_of(day + _DAY)

    def first_after(self, moment: datetime, at: time) -> datetime:
        """The first moment after `moment` at which the clock shows this time of day."""
        day = moment.astimezone(self.zone).date()
        found = wall_time(datetime.combine(day, at), self.zone)
        return found if found > moment else wall_time(datetime.combine(day + _DAY, at), self.zone)
