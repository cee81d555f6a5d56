"""What becomes of a wait that goes on: `wait_until` ends it, or else someone is told, once."""

from datetime import datetime

from django.db.models import QuerySet

from calendars.zones import format_moment
from tasks.db import bulk
from tasks.db.prepared import prepared
from tasks.db.timed_checks import in_batches
from tasks.details import Detail, Wording
from tasks.engine.lifecycle import propagation, records, transitions
from tasks.engine.queue.causes import with_root_causes
from tasks.engine.queue.gates.waits import Waits
from tasks.engine.waits import limits, wordings
from tasks.models import Execution, ExecutionEvent


def already_said(ids: list[int], wording: Wording) -> set[int]:
    """Those of the executions whose timelines have this sentence."""
    events = ExecutionEvent.objects.filter(execution__in=ids, code=wording.code)
    return set(events.values_list("execution", flat=True))


def _end_or_report(overdue_ids: list[int], now: datetime) -> None:
    rows = list(propagation.locked().filter(pk__in=overdue_ids))
    ids = [row.pk for row in rows]
    # The gate sets the time again whenever it blocks one anew.
    Execution.objects.filter(pk__in=ids).update(wait_ends_at=None)
    waiting = [row for row in rows if row.blocked_by == Waits.name]
    causes, told = with_root_causes(waiting, now), already_said(ids, wordings.STILL_WAITING)
    timed_out, stuck = {}, []
    for row in (row for row in waiting if row.pk in causes):
        if limit := limits.times_out_at(row):
            at = format_moment(limit, row.task.zone)
            timed_out[row] = Detail.of(wordings.TIMED_OUT(time=at), causes[row.pk])
        elif row.pk not in told:
            stuck.append((row, Detail.of(wordings.STILL_WAITING(), causes[row.pk])))
    records.note_stuck(stuck, now)
    transitions.time_out_waits(timed_out, now)
    # Time alone can meet a wait, by making an earlier date too old to be known.
    transitions.reconsider([row.pk for row in waiting if row.pk not in causes], now)


@prepared
def _overdue(now: datetime) -> QuerySet[Execution, int]:
    overdue = Execution.objects.filter(wait_ends_at__lte=now).order_by("wait_ends_at")
    return overdue.values_list("pk", flat=True)[: bulk.BATCH]


CHECK = in_batches(_overdue, _end_or_report)
