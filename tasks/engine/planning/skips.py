"""The records of due times that will not run."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from tasks.db import bulk
from tasks.engine.lifecycle import transitions
from tasks.engine.planning.missed import Span, classify, walk
from tasks.engine.queue import drafts
from tasks.models import Execution, Reason, Schedule, Task, Trigger
from tasks.timetables import days_by_calendar, timetable_of


def skipped_span(
    schedule: Schedule, key: str, span: Span, now: datetime, reason: Reason, detail: str
) -> Execution:
    fields: dict[str, Any] = {
        "trigger": Trigger.SCHEDULE,
        "schedule_id": schedule.pk,
        "last_due_at": span.last,
        "skip_count": span.count,
        "skip_count_is_partial": span.is_partial,
    }
    return drafts.skip(schedule.task, key, span.first, now, reason, detail, **fields)


def skip_vanishing(edited: Sequence[tuple[Task, Task]], why: str, now: datetime) -> None:
    """Record as missed the past due times that are not planned yet, if an edit would change them.

    `edited` holds each task before and after.
    """
    by_id = {before.pk: (before, after) for before, after in edited}
    unplanned = list(Schedule.objects.filter(task__in=by_id, next_due_at__lte=now))
    days = days_by_calendar(task for row in unplanned for task in by_id[row.task_id])
    vanishing = []
    for row in unplanned:
        tables = (
            timetable_of(row, task, days.get(task.calendar_id)) for task in by_id[row.task_id]
        )
        old, new = ([due.at for due in walk(table, row.planned_until, now)[0]] for table in tables)
        if old != new:
            row.task = by_id[row.task_id][0]
            vanishing.append(row)
    skip_unplanned(vanishing, Reason.MISSED, why, now)


def skip_unplanned(leaving: Sequence[Schedule], reason: Reason, why: str, now: datetime) -> None:
    """Record these schedules' unplanned past due times as skips: the planner will not see them."""
    passed = (row for row in leaving if row.next_due_at and row.next_due_at <= now)
    schedules = [row for row in passed if row.task.launch != Task.Launch.FILE]
    days = days_by_calendar(schedule.task for schedule in schedules)
    detail, new = f"{why} before a worker had planned it.", []
    for schedule in schedules:
        timetable = timetable_of(schedule, schedule.task, days.get(schedule.task.calendar_id))
        none_in_time = timedelta.min
        passed_times = classify(
            timetable, schedule.planned_until, now, Task.Missed.SKIP, none_in_time
        )
        schedule.planned_until = max(schedule.planned_until, now)
        spans = [
            (Span(due.at, due.at, 1), Reason.HOLIDAY, f"{due.closed_for}.")
            for due in passed_times.closed
        ]
        if missed := passed_times.missed:
            if schedule.task.was_paused(missed.first) and schedule.task.was_paused(missed.last):
                spans.append((missed, Reason.PAUSED, drafts.pause_detail(schedule.task)))
            else:
                spans.append((missed, reason, detail))
        for span, its_reason, its_detail in spans:
            key = f"unplanned:{schedule.pk}:{span.first.timestamp()}:{now.timestamp()}"
            new.append(skipped_span(schedule, key, span, now, its_reason, its_detail))
    bulk.update(schedules, ["planned_until"])
    if new:
        transitions.enqueue(new, now)
