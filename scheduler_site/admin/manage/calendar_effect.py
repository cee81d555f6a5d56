"""Which coming runs a change of a calendar adds, removes or moves."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from calendars.clock import TICK
from calendars.days import Days
from calendars.models import Calendar
from calendars.timetable import DueTime
from scheduler_site.admin.wizard.effect import COMPARED_RUNS, Effect, RedatedRun, effect_of
from tasks.models import Task
from tasks.timetables import timetable_of

HORIZON = timedelta(days=731)
TASKS_COMPARED = 30
DAYS_SHOWN = 6
#: How many batches of COMPARED_RUNS runs are searched for a task's first changed run.
_BATCHES = 4


class TaskEffect(NamedTuple):
    task: Task
    #: The effect on the task's runs. For a file task, the runs are the checks of its folder.
    runs: Effect | None
    #: For a task with a `delay`, which has no coming times to compare: each changed day, and
    #: whether it becomes closed.
    days: list[tuple[date, bool]]
    has_more: bool
    redated: RedatedRun | None = None


@dataclass(frozen=True)
class CalendarEffect:
    by_task: list[TaskEffect]
    tasks_left_out: int = 0


def effect_on_runs(
    calendar: Calendar, before: Days | None, after: Days | None, most_tasks: int = TASKS_COMPARED
) -> CalendarEffect:
    """Compare the runs of the calendar's tasks under `before` and `after`.

    None stands for an inactive calendar. An inactive task is compared as if it were active.
    """
    now = timezone.now()
    old, new = before or Days(), after or Days()
    changed = _changed_days(old, new, now.date() - timedelta(days=2))
    if not changed or calendar.pk is None:
        return CalendarEffect([])
    flipped = [
        (day, not old.closed_for(day))
        for day in changed
        if bool(old.closed_for(day)) != bool(new.closed_for(day))
    ]
    tasks = Task.objects.filter(calendar=calendar).exclude(launch=Task.Launch.MANUAL)
    found = []
    for task in tasks.order_by("-active", "name").prefetch_related("schedules")[:most_tasks]:
        runs = _effect_on(task, before, after, changed, now)
        today = task.business_days.date_of(now)
        has_a_delay = any("delay" in schedule.rule for schedule in task.schedules.all())
        days = [each for each in flipped if has_a_delay and each[0] >= today]
        if runs or days:
            has_more = bool(runs and runs.has_more) or len(days) > DAYS_SHOWN
            found.append(TaskEffect(task, runs, days[:DAYS_SHOWN], has_more))
    return CalendarEffect(found, max(0, tasks.count() - most_tasks))


def _changed_days(before: Days, after: Days, start: date) -> list[date]:
    def meaning(days: Days, day: date) -> tuple[bool, bool]:
        return bool(days.closed_for(day)), days.is_workday(day)

    coming = (start + timedelta(days=count) for count in range(HORIZON.days + 3))
    return [day for day in coming if meaning(before, day) != meaning(after, day)]


def _effect_on(
    task: Task, before: Days | None, after: Days | None, changed: list[date], now: datetime
) -> Effect | None:
    """The first changes to the task's runs, or None if none is found.

    Only COMPARED_RUNS runs are compared at once, and for a frequent task they may all precede the
    first changed day. The search then skips ahead to the next changed day with a due time.
    """
    start: datetime | None = now
    restarts = _moments_before_days_due(task, before, after, changed)
    for _batch in range(_BATCHES):
        if start is None:
            break
        old, new = (runs_between(task, days, start, now + HORIZON) for days in (before, after))
        effect = effect_of(old, new, task.business_days)
        if effect.changes:
            return effect
        until = effect.until
        start = until and next((before_day for before_day in restarts if before_day >= until), None)
    return None


def _moments_before_days_due(
    task: Task, before: Days | None, after: Days | None, days: list[date]
) -> Iterator[datetime]:
    """The last moment before each of these days on which the task has a due time."""
    timetables = [
        timetable_of(schedule, task, calendar_days)
        for schedule in task.schedules.all()
        for calendar_days in (before, after)
    ]
    for day in days:
        before_day = task.business_days.start_of(day) - TICK
        coming = filter(None, (timetable.after(before_day) for timetable in timetables))
        if any(task.business_days.date_of(due.at) == day for due in coming):
            yield before_day


def runs_between(task: Task, days: Days | None, start: datetime, end: datetime) -> list[DueTime]:
    """The first COMPARED_RUNS of them."""
    runs = {}
    for schedule in task.schedules.all():
        timetable, moment = timetable_of(schedule, task, days), start
        for _count in range(COMPARED_RUNS):
            due = timetable.run_after(moment)
            if due is None or due.at > end:
                break
            runs[due.at], moment = due, due.at
    return [runs[at] for at in sorted(runs)[:COMPARED_RUNS]]
