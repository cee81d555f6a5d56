"""Takes rows of attention off the dashboard, and puts them back."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_noop as _

from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.details import Detail, Wording
from tasks.engine.controls.notes import write_in_timeline
from tasks.engine.lifecycle import tries
from tasks.engine.lifecycle.attention import acknowledged
from tasks.engine.lifecycle.attention.board import close
from tasks.models import Acknowledgement, Attention, Execution
from tasks.models.attention import cause_of

ACKNOWLEDGED = Wording("acknowledged", _("Acknowledged by {by}."))
REOPENED = Wording("acknowledgement_undone", _("Put back on the dashboard by {by}."))


def acknowledge_rows(rows: Iterable[Attention], by: str, note: str = "") -> int:
    """Returns the number of their batch, by which this is undone."""
    with engine_transaction():
        rows, now = _with_risks_come_true(list(rows)), timezone.now()
        batch = acknowledged.keep(rows, by, now)
        close(rows, f"It was acknowledged by {by}." if by else "It was acknowledged.")
        if by:
            _tell(rows, ACKNOWLEDGED(by=by), by, note, now)
        return batch


def undo(kept: Sequence[Acknowledgement], by: str, note: str = "") -> list[Attention]:
    """Returns the rows that came back. What has been put right meanwhile does not."""
    with engine_transaction():
        now = timezone.now()
        rows = acknowledged.reopen(kept, now)
        _tell(rows, REOPENED(by=by), by, note, now)
        return rows


def meant_by(execution: Execution) -> Execution:
    """The execution whose rows tell of this one: an item's parent, or the newest resumption."""
    stored = Execution.objects.light().select_related("task")
    meant = execution
    if execution.item is not None:
        meant = stored.filter(pk=execution.parent_id or 0).first() or execution
    root = stored.filter(pk=execution.root_id).first() if execution.root_id else execution
    newest = tries.newest_resumption(root) if root else None
    return newest if newest and newest != root else meant


def rows_of(execution: Execution) -> list[Attention]:
    """The rows of the execution and its steps, and those that nothing else would then explain.

    These are the workflows around it, its date's lateness, and the waiters that it holds up.
    """
    dated = Attention.objects.filter(date=execution.date).select_related("task")
    below = execution.lineage_of_steps
    own = Attention.objects.filter(execution_id=execution.pk).select_related("task")
    if not (taken := {row.pk: row for row in (*own, *dated.filter(lineage__startswith=below))}):
        return []
    failures = dated.filter(kind__in=Attention.OPEN_FAILURES)
    others = [row for row in failures if row.pk not in taken]
    for ancestor in reversed(execution.ancestor_ids):
        if any(f"/{ancestor}/" in f"/{row.lineage}" for row in others):
            break
        taken |= {row.pk: row for row in others if row.execution_id == ancestor}
        others = [row for row in others if row.pk not in taken]
    # A waiter that has timed out is in turn the cause of those that wait for it.
    followed: set[int] = set()
    while True:
        still_failing = {row.task_id for row in others if row.pk not in taken}
        failed = {row.task_id for row in failures if row.pk in taken}
        if not (task_ids := failed - still_failing - followed):
            return list(taken.values())
        followed |= task_ids
        for ids in bulk.batches(task_ids):
            causes = [cause_of(pk, execution.date) for pk in ids]
            is_late = Q(task__in=ids, date=execution.date, kind=Attention.Kind.LATE)
            found = Attention.objects.filter(is_late | Q(cause__in=causes)).select_related("task")
            taken |= {row.pk: row for row in found}


def _with_risks_come_true(rows: list[Attention]) -> list[Attention]:
    """A lateness hides the risk that foretold it, which must not show again in its place."""
    late = {(row.task_id, row.date) for row in rows if row.kind == Attention.Kind.LATE}
    late -= {(row.task_id, row.date) for row in rows if row.kind == Attention.Kind.AT_RISK}
    risks = Attention.objects.filter(kind=Attention.Kind.AT_RISK).select_related("task")
    return rows + [
        row
        for ids in bulk.batches({task_id for task_id, _day in late})
        for row in risks.filter(task__in=ids)
        if (row.task_id, row.date) in late
    ]


def _tell(rows: Iterable[Attention], what: Detail, by: str, note: str, now: datetime) -> None:
    for ids in bulk.batches({row.execution_id for row in rows if row.execution_id}):
        write_in_timeline(
            list(Execution.objects.filter(pk__in=ids).only("pk")), what, by, note, now
        )
