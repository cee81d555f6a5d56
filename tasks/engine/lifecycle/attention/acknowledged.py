"""Keeps the rows of attention that someone acknowledges, and opens them again for an undo.

Endings do not look at these copies. So an undo asks the day's record whether a row is still true.
"""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Q

from tasks.db import bulk
from tasks.engine.lifecycle.attention.board import Kind, summarize
from tasks.models import Acknowledgement, Attention, Execution, Standing, Task
from tasks.models.attention import new_attention_id
from tasks.models.status import Purpose, Variant
from tasks.signals import attention_reopened

_FIELDS = [field for field in Attention._meta.concrete_fields if not field.primary_key]


def keep(rows: Sequence[Attention], by: str, now: datetime) -> int:
    """Returns the number of their batch."""
    batch = new_attention_id()
    bulk.insert(
        [
            Acknowledgement(
                id=row.pk,
                batch=batch,
                task_id=row.task_id,
                execution_id=row.execution_id,
                by=by,
                at=now,
                fields={field.attname: _as_json(getattr(row, field.attname)) for field in _FIELDS},
            )
            for row in rows
        ]
    )
    return batch


def reopen(kept: Sequence[Acknowledgement], now: datetime) -> list[Attention]:
    """Open the rows that are still true, and return them. Read `kept` with its `task`."""
    rows = [(_row_of(each), each) for each in kept]
    reopened = [row for row, each in rows if _is_still_true(row, each.task, each.at, now)]
    bulk.delete(Acknowledgement, [each.pk for each in kept])
    bulk.insert(reopened)
    summarize({row.task_id for row in reopened})
    attention_reopened.send(Attention, ids=[row.pk for row in reopened])
    return reopened


def _as_json(value: object) -> object:
    return value.isoformat() if hasattr(value, "isoformat") else value


def _row_of(kept: Acknowledgement) -> Attention:
    known = (field for field in _FIELDS if field.attname in kept.fields)
    row = Attention(id=kept.pk, **{f.attname: f.to_python(kept.fields[f.attname]) for f in known})
    if row.kind in Attention.FAILURES:
        # The task's days may have been changed since, and its executions redated.
        stored = Execution.objects.filter(pk=row.execution_id or 0)
        row.date = stored.values_list("business_date", flat=True).first() or row.date
    return row


def _is_still_true(row: Attention, task: Task, since: datetime, now: datetime) -> bool:
    """False too if a newer row tells of the same."""
    if task.deleted_at:
        return False
    newer = Attention.objects.filter(task=task, date=row.date)
    standings = Standing.objects.filter(task=task).defer("outputs")
    record = standings.filter(date=row.date) if row.date else standings.none()
    if row.kind in Attention.FAILURES:
        same = Q(is_overflow=True) if row.is_overflow else Q(work_key=row.work_key)
        is_told = newer.filter(same, kind__in=Attention.FAILURES).exists()
        return not is_told and not _is_put_right(row, task, list(record))
    if row.kind == Kind.STUCK:
        is_told = newer.filter(kind=row.kind, execution_id=row.execution_id).exists()
        waiting = Execution.objects.live().filter(pk=row.execution_id or 0, admitted=False)
        return not is_told and waiting.exists()
    if newer.filter(kind=row.kind).exists():
        return False
    if row.kind == Kind.PAUSED:
        return task.is_paused(now)
    return not any(each.is_success for each in record.filter(finished_at__gte=since))


def _is_put_right(row: Attention, task: Task, record: Sequence[Standing]) -> bool:
    if row.is_overflow:
        return not any(each.outcome == Standing.Outcome.FAILED for each in record)
    later = [
        each
        for each in record
        if each.execution_id >= (row.execution_id or 0) and each.target == row.target
    ]
    if not row.work_key.startswith(Variant.FILE) and any(_is_for_date(task, it) for it in later):
        return True
    own = [each for each in later if each.key == row.work_key] or [
        each
        for each in later
        if row.due_at and each.last_due_at and each.due_at <= row.due_at <= each.last_due_at
    ]
    return bool(own) and all(each.is_success for each in own)


def _is_for_date(task: Task, standing: Standing) -> bool:
    """A success that stands for the whole date of a task without due times of its own."""
    if standing.outcome != Standing.Outcome.SUCCEEDED:
        return False
    is_dated = standing.purpose == Purpose.REPAIR and standing.variant == Variant.BY_HAND
    if task.start_when_ready:
        return True
    # A Run again has the same marks, but repeats one piece of work.
    repeats = Execution.objects.filter(pk=standing.execution_id, origin_id__isnull=False)
    return is_dated and task.launch == Task.Launch.MANUAL and not repeats.exists()
