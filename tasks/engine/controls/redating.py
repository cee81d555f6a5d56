"""Gives scheduled executions and their records new dates when a task's business days change.

Only labels change: no due time moves, and each keeps its launch key, so none can come twice.
Launches by hand and files keep their dates, since a person or a file's name may have chosen them.
"""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from datetime import datetime, time

from django.dispatch import Signal
from django.utils import timezone

from calendars.business_days import BusinessDays
from tasks.db import bulk
from tasks.engine.controls import edits
from tasks.engine.days.moved_dates import MovedDates, moved_roots
from tasks.engine.planning import skips
from tasks.models import Execution, Need, Project, Status, Task

#: Sent inside the transaction, once the executions and the day's record have their new dates. It
#: has `tasks`, whose business days changed, and `moved`, a `MovedDates`.
redated = Signal()

#: A task's whole record is in memory while it is redated.
_TASKS_PER_BATCH = 50


@edits.changing_due_dates()
def follow_project(project: Project) -> None:
    """Call this inside the engine's transaction, after the project's `day_starts` was stored."""
    starts, now = project.day_starts, timezone.now()
    tasks = Task.with_deleted.filter(project=project)
    edited = _with_project_day(list(tasks.filter(deleted_at=None)), starts)
    tasks.update(project_day_starts=starts)
    for some in bulk.batches(edited):
        skips.skip_vanishing(some, "The start of its day was changed", now)
        edits.restart_schedules([after.pk for _before, after in some], now)
    redate(edited, now)
    edits.tasks_saved(after for _before, after in edited)


def redate(edited: Sequence[tuple[Task, Task]], now: datetime) -> None:
    """`edited` holds each task before and after. The tasks are stored already."""
    changed = [pair for pair in edited if pair[0].business_days != pair[1].business_days]
    concerned: set[int] = set()
    for some in bulk.batches(changed, _TASKS_PER_BATCH):
        moved = MovedDates(some)
        moved.store()
        concerned |= moved.task_ids
        redated.send(Task, tasks=[after for _before, after in some], moved=moved)
    _judge_waiters_again(concerned, now)


def count_redated(new_days: Mapping[int, BusinessDays]) -> int:
    """For previews: how many stored executions, steps included, would get another date.

    `new_days` has the `business_days` that each task would have, by its id. Nothing is written.
    """
    count = 0
    for ids in bulk.batches(new_days):
        roots = moved_roots({pk: new_days[pk] for pk in ids})
        steps = (Execution.objects.filter(root__in=some) for some in bulk.batches(roots))
        count += len(roots) + sum(some.without_items().count() for some in steps)
    return count


def count_redated_in(project: Project, day_starts: time | None) -> int:
    """`count_redated` for a new `day_starts` of a project."""
    tasks = project.tasks.only("time_zone", "day_starts", "project_day_starts", "project")
    edited = _with_project_day(list(tasks), day_starts)
    return count_redated({after.pk: after.business_days for _before, after in edited})


def _with_project_day(tasks: Sequence[Task], starts: time | None) -> list[tuple[Task, Task]]:
    """Each task before and after, if this start of its project's day changes its own."""
    pairs = [(task, copy(task)) for task in tasks]
    for _before, after in pairs:
        after.project_day_starts = starts
    return [pair for pair in pairs if pair[0].business_days != pair[1].business_days]


def _judge_waiters_again(task_ids: Collection[int], now: datetime) -> None:
    """The queued executions of these tasks, and those that wait for them, need other dates now."""
    waiting = set(task_ids)
    for ids in bulk.batches(task_ids):
        waiting.update(
            Need.objects.filter(task_id__in=ids).values_list("execution__task", flat=True)
        )
    for ids in bulk.batches(waiting):
        queued = Execution.objects.live().filter(task__in=ids, status=Status.QUEUED)
        Need.objects.filter(execution__in=queued).delete()
        edits.follow_in_queue(Task.with_deleted.filter(pk__in=queued.values("task")).in_bulk(), now)
