"""A task's `late_after`: how long after its due time an execution may end."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, datetime, timedelta

from django.db.models import QuerySet

from tasks import walks
from tasks.db import bulk
from tasks.db.prepared import prepared
from tasks.details import wordings
from tasks.engine.lifecycle import records
from tasks.models import Dependency, Execution, ExpectedRun, Task, TaskState, Trigger

#: Each late task takes some 30 statements, and the engine's lock is held for a batch of them.
BATCH = 20


def note_late_endings(ended: Sequence[Execution], now: datetime) -> None:
    """Mark as late the executions that ran and ended late before a sweep could notice."""
    for execution in ended:
        late_at = execution.late_at
        if late_at and execution.started_at and late_at <= (execution.finished_at or now):
            raise_late(execution, now)


def raise_late(execution: Execution, now: datetime) -> None:
    is_late = execution.item is None and not execution.is_for_past_date
    Execution.objects.filter(pk=execution.pk).update(late=is_late, late_at=None)
    if not is_late:
        return
    detail = wordings.ENDED_LATE()
    if execution.is_live:
        detail = wordings.STILL_LIVE_WHEN_LATE(status=str(execution.status))
    # A step, or a task that starts when ready, may have been reported as late before its launch.
    was_expected = execution.trigger in (Trigger.PARENT, Trigger.READY)
    is_news = not (was_expected and is_known_to_be_late(execution.task_id, execution.date))
    records.note_late(execution.task, execution.date, execution, detail, now, is_news)


def is_known_to_be_late(task_id: int, day: date) -> bool:
    return TaskState.objects.filter(pk=task_id, late_date=day).exists()


def timed_steps_below(task_ids: Collection[int]) -> dict[int, list[Task]]:
    """For each of these tasks, the active steps at any depth with a `deadline` or `late_after`."""
    parents: dict[int, list[int]] = defaultdict(list)
    timed: set[int] = set()
    seen = level = set(task_ids)
    while level:
        edges = _steps_of(level)
        for parent, child, deadline, late_after in edges:
            parents[child].append(parent)
            if deadline is not None or late_after is not None:
                timed.add(child)
        level = {child for _parent, child, *_ in edges} - seen
        seen = seen | level
    below = defaultdict(list)
    for ids in bulk.batches(timed):
        for step in Task.objects.filter(pk__in=ids).defer("config", "config_secrets"):
            for pk in walks.along(parents[step.pk], parents).intersection(task_ids):
                below[pk].append(step)
    return below


def expect_steps(new: Sequence[Execution]) -> None:
    """Start `late_after` for the steps of workflows that a person or a file has launched.

    `planning/deadlines.py` does it for a scheduled workflow, which may be skipped.
    """
    launched = {
        row.launch: row
        for row in new
        if row.steps and row.is_live and not (row.parent_id or row.schedule_id or row.purpose)
        if row.trigger != Trigger.READY
    }
    below = timed_steps_below({row.task_id for row in launched.values()})
    bulk.insert(
        [
            expected_run(step, row.date, row.due_at, row.task_id)
            for row in launched.values()
            for step in below.get(row.task_id, ())
            if step.late_after is not None
        ]
    )


def expected_run(task: Task, day: date, due_at: datetime, workflow_id: int | None) -> ExpectedRun:
    late_at = due_at + timedelta(seconds=task.late_after or 0)
    return ExpectedRun(task=task, date=day, due_at=due_at, workflow_id=workflow_id, late_at=late_at)


@prepared
def _steps_of(task_ids: Collection[int]) -> QuerySet[Dependency, tuple[int, int, object, object]]:
    edges = Dependency.objects.filter(parent__in=task_ids, child__active=True)
    return edges.values_list("parent", "child", "child__deadline", "child__late_after")
