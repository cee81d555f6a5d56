"""`deadline` and `late_after`: the `late` event."""

from collections.abc import Mapping, Sequence
from datetime import datetime, time, timedelta

from django.db.models import QuerySet

from calendars.zones import wall_time
from tasks.engine import records
from tasks.engine.database import engine_transaction
from tasks.engine.prepared import prepared
from tasks.models import Execution, Reason, Task, TaskState
from tasks.timetables import last_planned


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
            if since := [at for at in last_planned(task).values() if at >= deadline_at]:
                arm({task: max(since)})


def follow_edits(tasks: Mapping[int, Task], now: datetime) -> None:
    """A deadline that stands moves with the task's `deadline` and its zone."""
    armed = TaskState.objects.filter(pk__in=tasks, deadline_at__isnull=False)
    for pk, deadline_at in list(armed.values_list("pk", "deadline_at")):
        task = tasks[pk]
        if task.deadline is None or deadline_at is None:
            continue
        if _on_day_of(deadline_at, task, task.deadline) == deadline_at:
            continue
        TaskState.objects.filter(pk=pk).update(deadline_at=None)
        passed = [at for schedule, at in last_planned(task).items() if at >= schedule.counts_from]
        # Else it was set by a due time of a schedule that has changed since.
        earlier = task.executions.filter(schedule_id__isnull=False).exclude(reason=Reason.HOLIDAY)
        if since := passed or earlier.order_by("-pk").values_list("due_at", flat=True)[:1]:
            arm({task: max(since)})


@prepared
def _passed(now: datetime) -> QuerySet[TaskState]:
    return TaskState.objects.filter(deadline_at__lte=now).select_related("task")


def note_late_endings(ended: Sequence[Execution], now: datetime) -> None:
    """For those that ran and ended before a sweep could find them late."""
    for execution in ended:
        late_at = execution.late_at
        if late_at and execution.started_at and late_at <= (execution.finished_at or now):
            raise_late(execution, now)


def raise_late(execution: Execution, now: datetime) -> None:
    Execution.objects.filter(pk=execution.pk).update(late=True, late_at=None)
    detail = "It ended later than it should have."
    if execution.is_live:
        detail = f"It was still {execution.status} when it should have ended."
    records.note_late(execution.task, execution, detail, now)


def _on_day_of(moment: datetime, task: Task, at: time, days_later: int = 0) -> datetime:
    day = moment.astimezone(task.zone).date() + timedelta(days=days_later)
    return wall_time(datetime.combine(day, at), task.zone)
