"""`deadline` and `late_after`: the `late` event."""

from collections.abc import Mapping
from datetime import datetime, time, timedelta

from django.db.models import QuerySet

from calendars.zones import wall_time
from tasks.engine import records
from tasks.engine.database import engine_transaction
from tasks.engine.prepared import prepared
from tasks.models import Execution, Task, TaskState
from tasks.timetables import days_by_calendar, timetable_of


def arm(first_passed: Mapping[Task, datetime]) -> None:
    """Each task has had a due time on an open day: its next deadline now counts."""
    for task, due_at in first_passed.items():
        if task.deadline is not None:
            deadline_at = _on_day_of(due_at, task, task.deadline)
            if deadline_at <= due_at:
                deadline_at = _on_day_of(due_at, task, task.deadline, days_later=1)
            TaskState.objects.filter(task=task, deadline_at=None).update(deadline_at=deadline_at)


def check_deadlines(now: datetime) -> None:
    if not _passed(now):
        return
    with engine_transaction():
        for state in _passed(now):
            task, deadline_at = state.task, state.deadline_at or now
            TaskState.objects.filter(pk=state.pk).update(deadline_at=None)
            if task.deadline is None or not task.active:
                continue
            previous = _on_day_of(deadline_at, task, task.deadline, days_later=-1)
            if not state.succeeded_at or state.succeeded_at <= previous:
                live = Execution.objects.live().filter(task=task).order_by("pk").first()
                detail = f"It had not succeeded by its deadline, {task.deadline:%H:%M}."
                records.note_late(task, live, detail, now)
            # A due time that was planned while this deadline stood could not set its own.
            days = days_by_calendar([task]).get(task.calendar_id)
            since = [
                due.at
                for schedule in task.schedules.filter(problem="")
                if (due := timetable_of(schedule, task, days).run_until(schedule.planned_until))
                and due.at >= deadline_at
            ]
            if since:
                arm({task: max(since)})


@prepared
def _passed(now: datetime) -> QuerySet[TaskState]:
    return TaskState.objects.filter(deadline_at__lte=now).select_related("task")


def raise_late(execution: Execution, now: datetime) -> None:
    Execution.objects.filter(pk=execution.pk).update(late=True, late_at=None)
    detail = f"It was still {execution.status} when it should have ended."
    records.note_late(execution.task, execution, detail, now)


def _on_day_of(moment: datetime, task: Task, at: time, days_later: int = 0) -> datetime:
    day = moment.astimezone(task.zone).date() + timedelta(days=days_later)
    return wall_time(datetime.combine(day, at), task.zone)
