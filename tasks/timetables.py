"""A task's due times: the one source for the planner, previews, the forecast and `why`."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from calendars.clock import TICK
from calendars.days import Days, load_days
from calendars.timetable import DueTime, Timetable
from tasks.models import Schedule, Task


def timetable_of(schedule: Schedule, task: Task, days: Days | None) -> Timetable:
    zone, day_starts = task.business_days
    return Timetable(schedule.rule, zone, schedule.anchor, days, task.on_closed_day, day_starts)


def days_by_calendar(tasks: Iterable[Task]) -> dict[int | None, Days]:
    """The days of the tasks' calendars, to be looked up with `.get(task.calendar_id)`."""
    calendar_ids = {task.calendar_id for task in tasks if task.calendar_id}
    return dict(load_days(calendar_ids).items()) if calendar_ids else {}


def timetables(task: Task) -> list[Timetable]:
    days = days_by_calendar([task]).get(task.calendar_id)
    return [timetable_of(schedule, task, days) for schedule in task.schedules.all()]


def values_at(tables: Mapping[Schedule, Timetable], due_at: datetime) -> list[dict[str, str]]:
    """The parameter values of each run at this due time. Schedules with equal ones make one run."""
    found = []
    for schedule, table in tables.items():
        due = table.after(due_at - TICK)
        if due and due.at == due_at and due.runs and schedule.parameters not in found:
            found.append(schedule.parameters)
    return found


def variant_of(
    tables: Mapping[Schedule, Timetable], due_at: datetime, values: Mapping[str, str]
) -> str | None:
    """Tells apart the runs of one due time: None for the first, and then "2", "3" and so on.

    `tables` has the task's schedules in their order.
    """
    if all(schedule.parameters == values for schedule in tables):
        return None
    runs = values_at(tables, due_at)
    return next((str(place) for place, each in enumerate(runs[1:], 2) if each == values), None)


def coming(task: Task, after: datetime, closed: bool = False) -> Iterator[DueTime]:
    """The task's coming runs in order; with `closed`, also its due times on closed days."""

    def walk(timetable: Timetable) -> Iterator[DueTime]:
        step = timetable.after if closed else timetable.run_after
        moment = after
        while due := step(moment):
            yield due
            moment = due.at

    previous = None
    for due in heapq.merge(*map(walk, timetables(task)), key=lambda due: due.at):
        if due.at != previous:
            yield due
        previous = due.at


def last_planned(task: Task) -> dict[Schedule, datetime]:
    """For each schedule, the latest run at or before its `planned_until`."""
    days = days_by_calendar([task]).get(task.calendar_id)
    return {
        schedule: due.at
        for schedule in task.schedules.filter(problem="")
        if (due := timetable_of(schedule, task, days).run_until(schedule.planned_until))
    }
