"""A `delay` schedule has a single due time, which is set anew when its execution ends.

Until then it counts as due on the dates to come. So when it moves to another date, it may turn out
not to be due on a date for which other work is waiting already.
"""

from collections.abc import Collection, Sequence
from datetime import date, datetime

from django.db.models import QuerySet

from calendars.days import Days
from tasks.db import bulk
from tasks.db.prepared import prepared
from tasks.models import Execution, Schedule, Task
from tasks.timetables import days_by_calendar, timetable_of

#: By the id of each task whose `delay` has moved to another date: the date that it has left.
DatesLeft = dict[int, date]


def after_endings(ended: Sequence[Execution], now: datetime) -> DatesLeft:
    left: DatesLeft = {}
    if ids := {row.schedule_id for row in ended if row.schedule_id and row.item is None}:
        schedules = _fired_delays(ids)
        days = days_by_calendar(schedule.task for schedule in schedules)
        for schedule in schedules:
            left |= move_on(schedule, schedule.task, days.get(schedule.task.calendar_id), now)
        bulk.update(schedules, ["anchor", "next_due_at"])
    return left


@prepared
def _fired_delays(ids: Collection[int]) -> QuerySet[Schedule]:
    delays = Schedule.objects.filter(pk__in=ids, rule__has_key="delay")
    return delays.filter(next_due_at=None, problem="", task__active=True).select_related("task")


def move_on(schedule: Schedule, task: Task, days: Days | None, now: datetime) -> DatesLeft:
    """Give a `delay` schedule that has fired its next due time, once its execution has ended."""
    anchor = timetable_of(schedule, task, days).delay_after(max(now, schedule.planned_until))
    live = task.executions.live().without_items()
    if not anchor or live.filter(schedule_id=schedule.pk).exists():
        return {}
    before, after = map(task.business_days.date_of, (schedule.anchor, anchor))
    schedule.anchor = anchor
    due = timetable_of(schedule, task, days).after(schedule.planned_until)
    schedule.next_due_at = due and due.at
    return {task.pk: before} if before != after else {}
