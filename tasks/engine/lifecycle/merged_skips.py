"""Lets consecutive skips for one reason share a record."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import OuterRef, Subquery

from tasks.db import bulk
from tasks.details import Detail
from tasks.engine.days.record import extend as extend_record
from tasks.models import Execution, Status, TaskState, Trigger

_MAX_DETAIL = 500
_GROWING_FIELDS = [
    *("due_at", "last_due_at", "skip_count", "skip_count_is_partial"),
    *("detail", "detail_codes", "finished_at"),
]


def merge(
    new: Sequence[Execution], now: datetime
) -> tuple[list[Execution], list[tuple[Execution, int]]]:
    """The drafts that need rows of their own, and the stored skips that grew, and by how much."""
    if not (sharing := {draft.task_id for draft in new if _can_share(draft)}):
        return list(new), []
    latest = _latest_skips(sharing)
    separate = []
    grown: dict[Execution, int] = {}
    grown_since: dict[Execution, datetime] = {}
    for draft in new:
        before = latest.get(draft.task_id)
        if not _can_share(draft):
            latest.pop(draft.task_id, None)
            separate.append(draft)
        elif before and (before.reason, before.target) == (draft.reason, draft.target):
            _extend(before, draft, now)
            if before.pk:
                before.task = draft.task
                grown[before] = grown.get(before, 0) + draft.skip_count
                grown_since[before] = min(draft.due_at, grown_since.get(before, draft.due_at))
        else:
            latest[draft.task_id] = draft
            separate.append(draft)
    bulk.update(list(grown), _GROWING_FIELDS)
    extend_record(list(grown_since.items()))
    return separate, list(grown.items())


def _can_share(execution: Execution) -> bool:
    """Only the planner's skips are merged: someone may hold the id of any other execution."""
    return execution.status == Status.SKIPPED and execution.trigger == Trigger.SCHEDULE


def _extend(record: Execution, skip: Execution, now: datetime) -> None:
    record.last_due_at = max(record.last_due_at or record.due_at, skip.last_due_at or skip.due_at)
    record.due_at = min(record.due_at, skip.due_at)
    record.skip_count += skip.skip_count
    record.skip_count_is_partial |= skip.skip_count_is_partial
    record.finished_at = now
    if skip.detail not in record.detail and len(record.detail) < _MAX_DETAIL:
        record.coded_detail = Detail.of(record.coded_detail, skip.coded_detail)


def _latest_skips(task_ids: set[int]) -> dict[int, Execution]:
    newest = Execution.objects.filter(task=OuterRef("pk")).order_by("-pk").values("pk")[:1]
    latest = {}
    for ids in bulk.batches(task_ids):
        states = TaskState.objects.filter(pk__in=ids).annotate(newest=Subquery(newest))
        pruned_until = dict(states.exclude(newest=None).values_list("newest", "pruned_until"))
        for record in Execution.objects.light().filter(pk__in=pruned_until, attempt=0):
            pruned = pruned_until[record.pk]
            # A later, pruned execution may have been a run, which the merged span must not cover.
            is_last = not pruned or pruned <= (record.last_due_at or record.due_at)
            if _can_share(record) and is_last:
                latest[record.task_id] = record
    return latest
