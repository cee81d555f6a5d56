"""Closes the rows of attention that no ending or person closes."""

from collections.abc import Callable
from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet

from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.db.prepared import prepared, queryset_of
from tasks.db.timed_checks import TimedCheck
from tasks.engine.lifecycle.attention import old_version
from tasks.engine.lifecycle.attention.board import Kind, close
from tasks.models import Attention, Deadline, Execution, Risk, Task, TaskState
from tasks.models.record import WRITTEN_BY_OLD_VERSION
from tasks.models.standing import RECORD_KEPT


def tidy(now: datetime) -> None:
    """Delete the rows of attention, deadlines and risks that are older than the day's record."""
    oldest = (now - RECORD_KEPT).date()
    # Version 0.1.0 ends an execution without closing its row.
    is_queued = Exists(Execution.objects.live().filter(pk=OuterRef("execution_id")))
    is_old = Q(date__lt=oldest, at__lt=now - RECORD_KEPT)
    stale = Attention.objects.filter(is_old | Q(~is_queued, kind=Kind.STUCK))
    _close_all(lambda: list(stale.values_list("pk", flat=True)[: bulk.BATCH]), "It is over.")
    for model in (Deadline, Risk):
        old = model.objects.filter(date__lt=oldest)
        while ids := list(old.values_list("pk", flat=True)[: bulk.BATCH]):
            with engine_transaction():
                model.objects.filter(pk__in=ids).delete()


def _close_all(find_ids: Callable[[], list[int]], why: str) -> None:
    while find_ids():
        with engine_transaction():
            close(Attention.objects.filter(pk__in=find_ids()[: bulk.BATCH]), why)


@prepared
def _of_ended_pauses(now: datetime) -> QuerySet[Attention, int]:
    ended = Task.with_deleted.filter(paused_at__isnull=False, paused_until__lte=now)
    pauses = Attention.objects.filter(task__in=ended, date=None, kind=Kind.PAUSED)
    return pauses.values_list("pk", flat=True)


@prepared
def _of_admitted_executions() -> QuerySet[Attention, int]:
    admitted = Execution.objects.filter(admitted=True).values("pk")
    stuck = Attention.objects.filter(execution_id__in=admitted, kind=Kind.STUCK)
    return stuck.values_list("pk", flat=True)


#: What these read does not grow with the number of rows.
CHECKS = (
    TimedCheck(
        lambda _now: TaskState.objects.filter(WRITTEN_BY_OLD_VERSION),
        lambda _now: old_version.adopt_all(),
    ),
    TimedCheck(
        queryset_of(_of_ended_pauses),
        lambda now: _close_all(lambda: _of_ended_pauses(now), "The pause has ended."),
    ),
    TimedCheck(
        lambda _now: queryset_of(_of_admitted_executions)(),
        lambda _now: _close_all(_of_admitted_executions, "It no longer waits."),
    ),
)
