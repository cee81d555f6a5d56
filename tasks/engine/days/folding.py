"""Keeps the day's record small: a busy date's older rows are folded into spans."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, datetime
from itertools import groupby

from django.db.models import Count, QuerySet

from tasks.db import bulk
from tasks.models import Standing
from tasks.models.standing import RECORD_KEPT
from tasks.models.status import Variant

#: A task's date with no more rows than this keeps each of them, with its outputs.
MAX_DATE_ROWS = 60
#: The newest rows stay as they are, and so does the first, since waits most often mean these.
_NEWEST_KEPT = 20


def crowded_dates(task_ids: Collection[int], since: date) -> list[tuple[int, date]]:
    dates = _foldable().filter(task__in=task_ids, date__gte=since).values_list("task", "date")
    counts = dates.annotate(rows=Count("pk")).filter(rows__gt=MAX_DATE_ROWS)
    return [(task_id, day) for task_id, day, _rows in counts]


def fold(task_id: int, day: date) -> None:
    """Inside the engine's transaction."""
    rows = _foldable().filter(task=task_id, date=day).defer("outputs").order_by("due_at", "pk")
    older = list(rows)[1:-_NEWEST_KEPT]
    groups = [list(alike) for _kind, alike in groupby(older, _kind_of)]
    if len(groups) > MAX_DATE_ROWS - _NEWEST_KEPT - 1:
        # The outcomes alternate. Spans then overlap, and a reader goes by the worst.
        by_kind = defaultdict(list)
        for row in older:
            by_kind[_kind_of(row)].append(row)
        groups = list(by_kind.values())
    groups = [group for group in groups if len(group) > 1]
    for ids in bulk.batches(row.pk for group in groups for row in group):
        Standing.objects.filter(pk__in=ids).delete()
    bulk.insert([_span_of(group) for group in groups])


def expired(now: datetime) -> QuerySet[Standing]:
    return Standing.objects.filter(date__lt=(now - RECORD_KEPT).date())


def _foldable() -> QuerySet[Standing]:
    """A file that did not succeed keeps its row, which its repair must replace."""
    undone = (Standing.Outcome.FAILED, Standing.Outcome.NOT_RUN)
    return Standing.objects.exclude(variant=Variant.FILE, outcome__in=undone)


def _kind_of(row: Standing) -> tuple[str, ...]:
    return row.outcome, row.reason, row.variant, row.target


def _span_of(rows: Sequence[Standing]) -> Standing:
    span = max(rows, key=lambda row: row.execution_id)
    first = min(rows, key=lambda row: row.due_at)
    span.last_due_at = max(row.last_due_at or row.due_at for row in rows)
    span.due_at, span.count = first.due_at, sum(row.count for row in rows)
    span.key, span.outputs = f"fold {first.pk} {span.execution_id}", None
    return span
