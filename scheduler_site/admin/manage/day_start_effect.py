"""What another `day_starts` of a project does to its tasks' coming runs and stored executions."""

from copy import copy
from dataclasses import dataclass
from datetime import time

from django.utils import timezone

from scheduler_site.admin.manage.calendar_effect import (
    HORIZON,
    TASKS_COMPARED,
    TaskEffect,
    runs_between,
)
from scheduler_site.admin.wizard.effect import effect_of, first_redated
from tasks.engine.controls import redating
from tasks.models import Project, Task
from tasks.timetables import days_by_calendar


@dataclass(frozen=True)
class DayStartEffect:
    before: time
    after: time
    #: How many tasks have no `day_starts` of their own, and so follow the project.
    tasks: int
    executions: int
    by_task: list[TaskEffect]
    tasks_left_out: int


def effect_of_day_start(project: Project, day_starts: time | None) -> DayStartEffect | None:
    """`project` is the stored one. None if the change concerns no task."""
    old, new = project.day_starts or time.min, day_starts or time.min
    following = project.tasks.filter(day_starts=None)
    if old == new or not following.exists():
        return None
    timed = following.exclude(launch=Task.Launch.MANUAL).order_by("-active", "name")
    tasks = list(timed.prefetch_related("schedules")[:TASKS_COMPARED])
    calendars, now, found = days_by_calendar(tasks), timezone.now(), []
    for task in tasks:
        edited, days = copy(task), calendars.get(task.calendar_id)
        edited.project_day_starts = day_starts
        before, after = (runs_between(each, days, now, now + HORIZON) for each in (task, edited))
        runs = effect_of(before, after, edited.business_days)
        redated = None
        if task.launch == Task.Launch.SCHEDULED:
            redated = first_redated(before, after, task.business_days, edited.business_days)
        if runs.changes or redated:
            found.append(TaskEffect(task, runs, [], runs.has_more, redated))
    executions = redating.count_redated_in(project, day_starts)
    left_out = timed.count() - len(tasks)
    return DayStartEffect(old, new, following.count(), executions, found, left_out)
