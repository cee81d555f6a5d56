"""Dates and records what a worker of version 0.1.0 has written since the upgrade.

Such a worker stores no business date and knows nothing of the day's record, so nothing that waits
would hear of its endings. The upgrade's migration does the same for the rows that were there.
"""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from django.db.models import Max, Q
from django.db.models.functions import Coalesce
from django.utils import timezone

from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.engine.days import record
from tasks.engine.lifecycle import transitions
from tasks.models import Attention, Execution, Standing, SystemSettings, Task, Trigger, Wait
from tasks.models.status import Purpose, Variant
from tasks.timetables import days_by_calendar, timetable_of, variant_of

#: A result is stored some time after its execution ended, and hosts' clocks differ.
_MARGIN = timedelta(minutes=10)
_DATING = ["business_date", "variant", "purpose"]


class Takeover:
    """Follows the executions while a released worker lives. Taking one over twice is harmless."""

    def __init__(self) -> None:
        self._last_id: int | None = None
        self._live: set[int] = set()

    def follow(self) -> None:
        """Take over what is new or has ended since the last call. The first reads every row."""
        last_id = Execution.objects.aggregate(last=Max("pk"))["last"] or 0
        live = set(Execution.objects.live().values_list("pk", flat=True))
        if self._last_id is None:
            _take_over(_since_the_upgrade())
        else:
            new = Execution.objects.filter(pk__gt=self._last_id).values_list("pk", flat=True)
            _take_over({*new, *(self._live - live)})
        self._last_id, self._live = last_id, live


def finish(last_heard: datetime) -> None:
    """The released workers are gone. Read every row, since one may have added to an old skip."""
    _take_over(_since_the_upgrade())
    # They may have pruned executions that nobody had recorded yet.
    earlier = Q(record_began_at=None) | Q(record_began_at__lt=last_heard)
    with engine_transaction():
        SystemSettings.objects.filter(earlier).update(record_began_at=last_heard)


def _since_the_upgrade() -> list[int]:
    rows = Execution.objects.all()
    if began := SystemSettings.load().record_began_at:
        rows = rows.filter(Q(business_date=None) | Q(finished_at__gte=began - _MARGIN))
    return list(rows.values_list("pk", flat=True))


def _take_over(ids: Collection[int]) -> None:
    # In the order of their ids, a root is dated before its steps.
    for some in bulk.batches(sorted(ids)):
        with engine_transaction():
            rows = Execution.objects.select_related("task").defer("result", "secret_values")
            batch = {row.pk: row for row in rows.filter(pk__in=some)}
            if undated := [row for row in batch.values() if row.business_date is None]:
                # A newer worker may have launched steps below an undated root, so date it whole.
                roots = {row.root_id or row.pk for row in undated}
                family = rows.filter(pk__in=roots) | rows.filter(root__in=roots)
                batch |= _date(list(family.order_by("pk")))
            ended = [row for row in batch.values() if not row.is_live]
            record.write(ended)
            _release([row for row in ended if not row.admitted or row.parent_id])


def _release(ended: Sequence[Execution]) -> None:
    """These endings may be old, and must not start a task that was made ready for them later."""
    waits = Wait.objects.filter(awaited__in={row.task_id for row in ended})
    ready = waits.filter(task__start_when_ready=True).values("awaited").order_by()
    saved_at = Coalesce("task__revisions__created_at", "task__created_at")
    since = dict(ready.annotate(at=Max(saved_at)).values_list("awaited", "at"))
    old = {
        row
        for row in ended
        if row.task_id in since and row.finished_at and row.finished_at < since[row.task_id]
    }
    now = timezone.now()
    transitions.release([row for row in ended if row not in old], now)
    if old:
        transitions.follow_edits({row.task_id for row in old}, now)


def _date(family: Sequence[Execution]) -> dict[int, Execution]:
    by_id = {row.pk: row for row in family}
    for row in family:
        if root := by_id.get(row.root_id or 0):
            row.business_date, row.variant, row.purpose = root.date, root.variant, root.purpose
        elif row.business_date is None:
            row.business_date, row.variant, row.purpose = row.date, _variant(row), _purpose(row)
    bulk.update(family, _DATING)
    # A newer worker may have recorded one, or raised attention for it, without its variant.
    for some in bulk.batches(row for row in family if row.variant and not row.is_live):
        Standing.objects.filter(
            task__in={row.task_id for row in some},
            date__in={row.date for row in some},
            execution_id__in=[row.pk for row in some],
        ).delete()
        noted = list(Attention.objects.filter(execution_id__in=[row.pk for row in some]))
        for attention in noted:
            attention.work_key = by_id[attention.execution_id or 0].work_key
        bulk.update(noted, ["work_key"])
    return by_id


def _variant(root: Execution) -> str | None:
    if root.file:
        return Variant.FILE
    if root.trigger == Trigger.FILE:
        return Variant.CHECK
    # A schedule's due times are whole seconds, so any other repeats a launch by hand.
    is_unscheduled = root.due_at >= root.created_at or root.due_at.microsecond
    if root.trigger in (Trigger.MANUAL, Trigger.RESUME) and is_unscheduled:
        return Variant.BY_HAND
    is_planners_skip = root.skip_count and not root.given
    return None if is_planners_skip else _variant_by_values(root.task, root)


def _variant_by_values(task: Task, root: Execution) -> str | None:
    schedules = list(task.schedules.filter(problem=""))
    if len(schedules) < 2:
        return None
    days = days_by_calendar([task]).get(task.calendar_id)
    tables = {schedule: timetable_of(schedule, task, days) for schedule in schedules}
    return variant_of(tables, root.due_at, root.given)


def _purpose(root: Execution) -> str | None:
    if root.trigger == Trigger.BACKFILL:
        return Purpose.BACKFILL
    is_again = root.trigger == Trigger.MANUAL and root.due_at < root.created_at
    return Purpose.REPAIR if is_again or root.trigger == Trigger.RESUME else None
