"""The next run of many tasks at once."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.utils import timezone

from calendars.days import Days
from tasks.models import Schedule, Task
from tasks.timetables import days_by_calendar, timetable_of


def next_runs(tasks: Iterable[Task]) -> dict[int, datetime]:
    """By task id, after calendar, pause and "skip next". Prefetch the tasks' schedules."""
    scheduled = [task for task in tasks if task.active and task.launch == Task.Launch.SCHEDULED]
    calendars = days_by_calendar(scheduled)
    now = timezone.now()
    found = {}
    for task in scheduled:
        days = calendars.get(task.calendar_id)
        run = _run_after(task, days, now)
        if run and task.skip_next_by:
            run = _run_after(task, days, run)
        if run and task.is_paused(run):
            run = task.paused_until and _run_after(
                task, days, task.paused_until - timedelta.resolution
            )
        if run:
            found[task.pk] = run
    return found


def _is_planned(schedule: Schedule) -> bool:
    return schedule.next_due_at is not None and not schedule.problem


def _run_after(task: Task, days: Days | None, moment: datetime) -> datetime | None:
    runs = (
        timetable_of(schedule, task, days).run_after(max(moment, schedule.planned_until))
        for schedule in filter(_is_planned, task.schedules.all())
    )
    return min((run.at for run in runs if run), default=None)
