"""What a launch by hand for a given business date stands for."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.clock import TICK
from tasks.models import Task
from tasks.models.status import Purpose, Variant
from tasks.timetables import days_by_calendar, timetable_of, values_at, variant_of

FIRST_DATE = date(1970, 1, 1)
MAX_LAUNCH_DAYS_AHEAD = 366


class DatedLaunch(NamedTuple):
    due_at: datetime
    #: The parameter values of the schedule whose due time it is.
    values: dict[str, str]
    variant: str | None
    purpose: str | None


def for_date(task: Task, day: date, variables: Mapping[str, str], now: datetime) -> DatedLaunch:
    """The date's last due time that has passed, or else the present time of day on that date."""
    dates = task.business_days
    today = dates.date_of(now)
    latest = today + timedelta(days=MAX_LAUNCH_DAYS_AHEAD)
    if not FIRST_DATE <= day <= latest:
        message = _("%(date)s is too far away. Give a date from %(first)s to %(last)s.")
        raise ValidationError(
            {"date": message % {"date": day, "first": FIRST_DATE, "last": latest}}
        )
    if found := _last_due_time(task, day, variables, now):
        return found
    if day == today:
        return DatedLaunch(now, {}, Variant.BY_HAND, None)
    due_at = dates.time_on(day, now.astimezone(dates.zone).time().replace(fold=0))
    return DatedLaunch(due_at, {}, Variant.BY_HAND, Purpose.REPAIR)


def typed_values(task: Task, given: Mapping[str, str], asked: Mapping[str, str]) -> dict[str, str]:
    """An earlier launch's `given`, less the values that a schedule added to those `asked` for."""
    added = {pair for schedule in task.schedules.all() for pair in schedule.parameters.items()}
    return {
        name: text for name, text in given.items() if name in asked or (name, text) not in added
    }


def _last_due_time(
    task: Task, day: date, variables: Mapping[str, str], now: datetime
) -> DatedLaunch | None:
    # The schedules of a file task only say when its folder is checked.
    if task.launch != Task.Launch.SCHEDULED:
        return None
    days = days_by_calendar([task]).get(task.calendar_id)
    tables = {row: timetable_of(row, task, days) for row in task.schedules.filter(problem="")}
    until = min(now, task.business_days.end_of(day) - TICK)
    lasts = (table.run_until(until) for table in tables.values())
    due_at = max((due.at for due in lasts if due), default=None)
    if due_at is None or due_at < task.business_days.start_of(day):
        return None
    # Of several runs at that time, the variables say which is meant. Without any it is the first.
    values = max(values_at(tables, due_at), key=lambda each: len(each.items() & variables.items()))
    return DatedLaunch(due_at, values, variant_of(tables, due_at, values), Purpose.REPAIR)
