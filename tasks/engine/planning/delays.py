"""A `delay` schedule has a single due time, which is set anew when its execution ends."""

from collections.abc import Collection, Sequence
from datetime import datetime

from django.db.models import QuerySet

from calendars.days import Days
from tasks.db import bulk
from tasks.db.prepared import prepared
from tasks.models import Schedule, Task
from tasks.signals import Ending
from tasks.timetables import days_by_calendar, timetable_of


def on_endings(endings: Sequence[Ending], now: datetime, **_: object) -> None:
    if ids := {pk for ending in endings if (pk := ending.execution.schedule_id)}:
        schedules = _fired_delays(ids)
        days = days_by_calendar(schedule.task for schedule in schedules)
        for schedule in schedules:
            move_on(schedule, schedule.task, days.get(schedule.task.calendar_id), now)
        bulk.update(schedules, ["anchor", "next_due_at"])


@prepared
def _fired_delays(ids: Collection[int]) -> QuerySet[Schedule]:
    delays = Schedule.objects.filter(pk__in=ids, rule__has_key="delay")
    return delays.filter(next_due_at=None, problem="", task__active=True).select_related("task")


def move_on(schedule: Schedule, task: Task, days: Days | None, now: datetime) -> None:
    """Give a `delay` schedule that has fired its next due time, once its execution has ended."""
    anchor = timetable_of(schedule, task, days).delay_after(max(now, schedule.planned_until))
    if (
        anchor
        and not task.executions.live().without_items().filter(schedule_id=schedule.pk).exists()
    ):
        schedule.anchor = anchor
        due = timetable_of(schedule, task, days).after(schedule.planned_until)
        schedule.next_due_at = due and due.at
