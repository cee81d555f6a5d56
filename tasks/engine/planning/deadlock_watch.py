"""Looks for deadlocks whenever the queue has changed, and raises `failed` for each, once."""

from datetime import datetime

from django.db.models import Count, QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext_noop as _

from tasks.db.lock import engine_transaction
from tasks.db.prepared import prepared
from tasks.details import Detail, Wording
from tasks.engine.lifecycle import propagation, records, transitions
from tasks.engine.planning.long_waits import already_said
from tasks.engine.queue import admission, deadlocks
from tasks.models import Execution, ExecutionEvent, Status

DEADLOCKED = Wording(
    "deadlocked",
    _("It is in a deadlock: workflows wait for each other. Stop one of them, and resume it later."),
)

#: An edit of a task or a pool can close a cycle without changing the state of the queue.
_LONGEST_REST_SECONDS = 10


class DeadlockWatch:
    def __init__(self) -> None:
        self._seen: object = None

    def check(self) -> None:
        if not _a_waiting_workflow() or (state := _queue_state()) == self._seen:
            return
        # The search can be slow, so it is made under the lock only to confirm what it has found.
        if _is_news(deadlocks.find(timezone.now())):
            with engine_transaction():
                now = timezone.now()
                _act_on(deadlocks.find(now), now)
        self._seen = state


@prepared
def _a_waiting_workflow() -> QuerySet[Execution, int]:
    workflows = Execution.objects.filter(admitted=True, status=Status.WAITING)
    return workflows.values_list("pk", flat=True)[:1]


def _queue_state() -> object:
    """Changes whenever an execution is admitted, blocked or ended. Each part uses a small index."""
    admitted = Execution.objects.filter(admitted=True).aggregate(Count("pk"), Sum("pk"))
    newest = (
        model.objects.order_by("-pk").values_list("pk", flat=True).first()
        for model in (Execution, ExecutionEvent)
    )
    return (admitted, *newest, timezone.now().timestamp() // _LONGEST_REST_SECONDS)


def _is_news(found: deadlocks.Deadlocks) -> bool:
    return bool(found.reserved_against) or any(map(_untold, found.cycles))


def _untold(cycle: list[int]) -> set[int]:
    return set(cycle) - already_said(cycle, DEADLOCKED)


def _act_on(found: deadlocks.Deadlocks, now: datetime) -> None:
    stuck = []
    for cycle in found.cycles:
        rows = list(propagation.locked().filter(pk__in=_untold(cycle)))
        blockers, said = admission.blockers(rows, now), DEADLOCKED(cause=f"deadlock:{cycle[0]}")
        stuck += [(row, Detail.of(blockers.get(row.pk, ""), said)) for row in rows]
    records.note_stuck(stuck, now)
    transitions.reconsider(found.reserved_against, now, go_first=True)
