"""What the passing of time alone does to executions and pauses."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from calendars.durations import format_seconds
from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.db.prepared import prepared
from tasks.db.timed_checks import in_batches
from tasks.engine.lifecycle import lateness, propagation, transitions
from tasks.engine.planning import deadlines, long_waits, pings, unanswered
from tasks.engine.queue import admission
from tasks.models import Execution, Reason, Status, SystemSettings, Trigger, Worker
from tasks.models.execution import is_below


def sweep() -> None:
    now = timezone.now()
    if has_rare_work := any(map(any, _rare_work(now))):
        for check in _CHECKS:
            check.run(now)
    if not (has_rare_work or _any_claimable()):
        return
    admission.follow_the_clock(now)
    expired = _expired(now)
    system = SystemSettings.load()
    overdue = _waited_too_long(system, now)
    while overdue.exists():
        with engine_transaction():
            detail = f"No worker had a slot for it within {format_seconds(system.slot_wait)}."
            transitions.give_up(_locked(overdue), detail, Reason.NO_SLOT, now)
    if expired.exists():
        pings.time_out_silent(now)
        with engine_transaction():
            transitions.release_lost(_locked(expired.filter(status=Status.LOST)), now)
            for pk in expired.filter(status=Status.WAITING).values_list("pk", flat=True):
                _time_out(pk, now)


@prepared
def _rare_work(now: datetime) -> QuerySet[SystemSettings, tuple[Any, ...]]:
    """Whether there is any of each kind. It is one query, since an idle worker asks each second."""
    rare = [*(check.pending(now) for check in _CHECKS), _expired(now)]
    return SystemSettings.objects.values_list(*map(Exists, rare))


def _expired(now: datetime) -> QuerySet[Execution]:
    return Execution.objects.filter(admitted=True, expires_at__lte=now)


def _raise_late(ids: list[int], now: datetime) -> None:
    for execution in _locked(Execution.objects.filter(pk__in=ids)):
        lateness.raise_late(execution, now)


@prepared
def _late(now: datetime) -> QuerySet[Execution, int]:
    late = Execution.objects.live().filter(late_at__lte=now).order_by("late_at")
    return late.values_list("pk", flat=True)[: lateness.BATCH]


@prepared
def _any_claimable() -> QuerySet[Execution, int]:
    return Execution.objects.claimable().values_list("pk", flat=True)[:1]


def _locked(executions: QuerySet[Execution]) -> list[Execution]:
    return list(executions.select_related("task").select_for_update(of=["self"])[: bulk.BATCH])


def _waited_too_long(system: SystemSettings, now: datetime) -> QuerySet[Execution]:
    """The executions that have waited longer than `slot_wait` for a slot, and will be skipped.

    Only a schedule's first attempts are skipped, and executions for a worker that has gone.
    """
    since = now - timedelta(seconds=system.slot_wait)
    was_on_standby = system.standby_changed_at and system.standby_changed_at > since
    if not system.slot_wait or system.standby or was_on_standby:
        return Execution.objects.none()
    by_the_clock = Q(attempt=0, trigger__in=[Trigger.SCHEDULE, Trigger.CATCH_UP])
    its_worker = Worker.objects.filter(name=OuterRef("target"), heartbeat_at__gt=since)
    return Execution.objects.claimable().filter(
        by_the_clock | (~Q(target="") & ~Exists(its_worker)),
        ~admission.closed_by_the_clock(since, now),
        admitted_at__lt=since,
    )


def _time_out(group_id: int, now: datetime) -> None:
    for group in propagation.locked().filter(pk=group_id, status=Status.WAITING):
        members = propagation.locked().filter(is_below(group), finished_at=None)
        transitions.stop_for_timeout(members, group.task, now)


#: In the order in which they run. Pings are first, since one that came in time meets its deadline.
_CHECKS = (
    pings.CHECK,
    *deadlines.CHECKS,
    long_waits.CHECK,
    unanswered.CHECK,
    in_batches(_late, _raise_late),
)
