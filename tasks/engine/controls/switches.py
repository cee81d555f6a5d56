"""Switches tasks and the scheduler on and off: activation, pauses, deletion and standby."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.engine.controls import edits
from tasks.engine.controls.acknowledging import acknowledge_rows
from tasks.engine.lifecycle.attention import old_version
from tasks.engine.lifecycle.attention.board import Board, Kind, close
from tasks.errors import Refused
from tasks.models import (
    Attention,
    Dependency,
    NamedServer,
    Schedule,
    SystemSettings,
    Task,
    TaskState,
    Watch,
)
from tasks.models.record import WRITTEN_BY_OLD_VERSION
from tasks.wakeup import wake_workers


def set_active(tasks: Iterable[Task], active: bool) -> None:
    with engine_transaction():
        edits.tasks_saved(_change(tasks, active=active))


def pause(tasks: Iterable[Task], reason: str = "", until: datetime | None = None) -> None:
    now = timezone.now()
    if until and until <= now:
        raise ValidationError({"until": _("The end of a pause must be in the future.")})
    if len(reason) > 500:
        raise ValidationError({"reason": _("A reason can be at most 500 characters long.")})
    with engine_transaction():
        paused = _change(tasks, paused_at=now, paused_until=until, pause_reason=reason)
        for batch in bulk.batches(paused):
            _adopt_old_summaries(batch)
            board = Board([task.pk for task in batch])
            for task in batch:
                if not task.deleted_at:
                    board.flag(task.pk, None, Kind.PAUSED, reason, None, now)
            board.save()


def unpause(tasks: Iterable[Task]) -> None:
    """End the tasks' pauses, and withdraw any request to skip their next due time."""
    with engine_transaction():
        unpaused = _change(
            tasks, paused_at=None, paused_until=None, pause_reason="", skip_next_by=""
        )
        for batch in bulk.batches(unpaused):
            close(_attention_of(batch).filter(kind=Kind.PAUSED), "The pause was ended.")


def skip_next(task: Task, by: str) -> None:
    if task.launch != Task.Launch.SCHEDULED:
        raise Refused(_("%s has no due time to skip.") % task.name)
    with engine_transaction():
        _change([task], skip_next_by=by)


def acknowledge(tasks: Iterable[Task], by: str = "") -> int:
    """Acknowledge all dates of the tasks. A pause is acknowledged only if nothing else is.

    Returns the number by which this is undone.
    """
    with engine_transaction():
        rows = [row for batch in bulk.batches(tasks) for row in _attention_of(batch)]
        troubled = {row.task_id for row in rows if row.kind != Kind.PAUSED}
        return acknowledge_rows(
            [row for row in rows if row.kind != Kind.PAUSED or row.task_id not in troubled], by
        )


def delete(tasks: Iterable[Task]) -> None:
    """Mark the tasks deleted. Running work finishes, and a workflow awaiting one records a skip."""
    with engine_transaction():
        for batch in bulk.batches(tasks):
            Schedule.objects.filter(task__in=batch).delete()
            Watch.objects.filter(task__in=batch).delete()
            NamedServer.objects.filter(task__in=batch).delete()
            Dependency.objects.filter(Q(parent__in=batch) | Q(child__in=batch)).delete()
            edits.tasks_saved(_change(batch, active=False))
            close(_attention_of(batch), "Its task was deleted.")
            _change(batch, deleted_at=timezone.now(), server=None, calendar=None, paused_at=None)


def set_standby(on: bool) -> None:
    with engine_transaction():
        changed, now = SystemSettings.objects.exclude(standby=on), timezone.now()
        if on:
            changed.update(standby_began_at=now)
        changed.update(standby=on, standby_changed_at=now)
        wake_workers()


def rewind_schedules() -> int:
    """After the clock was put right, plan from now again. Returns how many schedules moved."""
    now = timezone.now()
    with engine_transaction():
        ahead = edits.ahead_of_the_clock()
        tasks = list(Task.objects.filter(pk__in=ahead.values("task")))
        ahead.filter(anchor__gt=now).update(anchor=now.replace(microsecond=0))
        count = ahead.update(planned_until=now, counts_from=now)
        edits.tasks_saved(tasks)
    return count


def _attention_of(tasks: Sequence[Task]) -> QuerySet[Attention]:
    _adopt_old_summaries(tasks)
    return Attention.objects.filter(task__in=tasks)


def _adopt_old_summaries(tasks: Sequence[Task]) -> None:
    old_version.adopt(TaskState.objects.filter(WRITTEN_BY_OLD_VERSION, task__in=tasks))


def _change(tasks: Iterable[Task], **fields: Any) -> list[Task]:
    """Update the tasks' rows and the given objects. Returns the tasks as they are now stored."""
    stored: list[Task] = []
    for batch in bulk.batches(tasks):
        rows = Task.with_deleted.filter(pk__in=[task.pk for task in batch])
        rows.filter(deleted_at=None).update(**fields)
        stored += rows
        for task in batch:
            for name, value in fields.items():
                setattr(task, name, value)
    return stored
