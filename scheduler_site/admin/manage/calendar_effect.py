"""Which coming runs a change of a calendar adds, removes or moves."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from django.utils import timezone

from calendars.days import Days
from calendars.models import Calendar
from calendars.timetable import DueTime
from scheduler_site.admin.wizard.effect import COMPARED_RUNS, Effect, effect_of
from tasks.models import Task
from tasks.timetables import timetable_of

HORIZON = timedelta(days=731)
TASKS_COMPARED = 30


@dataclass(frozen=True)
class CalendarEffect:
    by_task: list[tuple[Task, Effect]]
    tasks_left_out: int = 0


def effect_on_runs(calendar: Calendar, before: Days | None, after: Days | None) -> CalendarEffect:
    """None stands for an inactive calendar."""
    now = timezone.now()
    first = _first_difference(before or Days(), after or Days(), now.date() - timedelta(days=1))
    if first is None or calendar.pk is None:
        return CalendarEffect([])
    tasks = Task.objects.filter(calendar=calendar, active=True, launch=Task.Launch.SCHEDULED)
    found = []
    for task in tasks.order_by("name").prefetch_related("schedules")[:TASKS_COMPARED]:
        # A frequent task's next runs all come before the day that changes.
        eve = datetime.combine(first, time(), task.zone) - timedelta(microseconds=1)
        for start in (now, max(now, eve)):
            runs = (_runs(task, days, start, now + HORIZON) for days in (before, after))
            effect = effect_of(next(runs), next(runs), task.zone)
            if effect.changes:
                found.append((task, effect))
                break
    return CalendarEffect(found, max(0, tasks.count() - TASKS_COMPARED))


def _first_difference(before: Days, after: Days, start: date) -> date | None:
    def meaning(days: Days, day: date) -> tuple[bool, bool]:
        return bool(days.closed_for(day)), days.is_workday(day)

    coming = (start + timedelta(days=count) for count in range(HORIZON.days + 2))
    return next((day for day in coming if meaning(before, day) != meaning(after, day)), None)


def _runs(task: Task, days: Days | None, start: datetime, end: datetime) -> list[DueTime]:
    runs = {}
    for schedule in task.schedules.all():
        timetable, moment = timetable_of(schedule, task, days), start
        for _count in range(COMPARED_RUNS):
            due = timetable.run_after(moment)
            if due is None or due.at > end:
                break
            runs[due.at], moment = due, due.at
    return [runs[at] for at in sorted(runs)[:COMPARED_RUNS]]
