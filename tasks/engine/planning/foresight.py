"""Drafts the runs of the next due time shortly before it comes, without the engine's lock.

Nothing is stored early. At the due time the planner reads the schedules as always, and uses what is
drafted here only if every cell of the schedule and its task, and the calendar, are still the same.
So a draft that is outdated, or missing, costs time and changes nothing.

Only the usual case is drafted: one run, on time, of a task that is not paused.
"""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from django.utils import timezone

from calendars.clock import TICK
from calendars.days import Days
from tasks.db.row_reader import Cells
from tasks.engine.planning.missed import start_within_of
from tasks.engine.queue import drafts
from tasks.models import Execution, Schedule, Task, Trigger
from tasks.timetables import days_by_calendar, timetable_of


class _Run(NamedTuple):
    schedule: Schedule
    days: Days | None
    draft: Execution
    next_due_at: datetime | None
    #: After this the run is late, or another one is due.
    holds_until: datetime


class Foresight:
    def __init__(self, schedules: dict[Cells, Schedule] | None = None) -> None:
        #: As they were read ahead. The planner takes out each one that it finds unchanged.
        self.schedules = schedules or {}
        self._runs: dict[int, _Run] = {}

    def draft_runs(self, due_at: datetime) -> None:
        """Draft as many as there is time for before they are due."""
        days = days_by_calendar(schedule.task for schedule in self.schedules.values())
        for schedule in self.schedules.values():
            if timezone.now() >= due_at:
                return
            # The planner meets a schedule's error again, and records it.
            with suppress(Exception):
                if run := _run_at(due_at, schedule, days.get(schedule.task.calendar_id)):
                    self._runs[schedule.pk] = run

    def take(self, due: Collection[Schedule], days: Days | None, now: datetime) -> Execution | None:
        """The draft for a task's due schedules, if it still holds. The schedule then moves on."""
        schedule, *others = due
        run = self._runs.pop(schedule.pk, None)
        if not run or others or run.schedule is not schedule or run.days != days:
            return None
        if not run.draft.due_at <= now <= run.holds_until:
            return None
        schedule.planned_until, schedule.next_due_at = now, run.next_due_at
        run.draft.created_at = now
        return run.draft


def _run_at(due_at: datetime, schedule: Schedule, days: Days | None) -> _Run | None:
    task = schedule.task
    if task.paused_at and (not task.paused_until or task.paused_until > due_at):
        return None
    if task.skip_next_by or task.launch == Task.Launch.FILE or task.run_on == Task.RunOn.EVERY:
        return None
    timetable = timetable_of(schedule, task, days)
    due = timetable.after(schedule.planned_until)
    if not (due and due.at == due_at and due.runs):
        return None
    holds_until = due_at + start_within_of(task, timetable)
    if coming := timetable.after(due_at):
        holds_until = min(holds_until, coming.at - TICK)
    (draft,) = drafts.scheduled(schedule, due, Trigger.SCHEDULE, due_at)
    return _Run(schedule, days, draft, coming and coming.at, holds_until)
