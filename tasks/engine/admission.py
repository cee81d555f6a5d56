"""Overlap and locks: which queued executions may be claimed.

Admission is settled when an execution is stored and when one gives up its place, inside the
engine's transaction. The claim then need not look at any other row.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Count, Min, Q, QuerySet

from tasks.engine import bulk, drafts
from tasks.engine.prepared import prepared
from tasks.engine.wakeup import wake_workers
from tasks.models import Execution, Reason, Status, Task, Trigger

QUEUE_LIMIT = 1000
_WAITING = ("rank", "pk", "task_id", "target", "locks", "lineage", "task__overlap")


def judge(new: Sequence[Execution], now: datetime) -> None:
    """Admit each draft, leave it to wait its turn, or turn it into a skip."""
    holders, queued = _in_the_way({execution.task_id for execution in new})
    for execution in new:
        task, turn = execution.task, (execution.task_id, execution.target)
        must_wait = turn in holders and task.overlap != Task.Overlap.ALLOW
        skips = task.overlap == Task.Overlap.SKIP and execution.trigger == Trigger.SCHEDULE
        if must_wait and skips:
            earlier = f"Execution {holders[turn]}" if holders[turn] else "An earlier execution"
            drafts.turn_into_skip(execution, Reason.OVERLAP, f"{earlier} was still live.", now)
        elif queued[task.pk] >= QUEUE_LIMIT:
            detail = f"The task's queue was full: it holds {QUEUE_LIMIT:,}."
            drafts.turn_into_skip(execution, Reason.OVERLAP, detail, now)
        else:
            holders.setdefault(turn, None)
            queued[task.pk] += 1
            if not must_wait and not execution.locks:
                execution.admitted, execution.admitted_at = True, now


def admit(task_ids: Collection[int], now: datetime, locks_too: bool) -> None:
    """Admit what waits for these tasks' turns and, if asked, for any lock."""
    waiting = sorted({*_waiting_for_turns(task_ids), *(_waiting_for_locks() if locks_too else ())})
    if not waiting:
        return
    taken = set(_taken_turns({row[2] for row in waiting}))
    holders = lock_holders() if any(row[4] for row in waiting) else {}
    admitted = []
    for _, pk, task_id, target, locks, lineage, overlap in waiting:
        if (task_id, target) in taken and overlap != Task.Overlap.ALLOW:
            continue
        if blocking_lock(locks, lineage, holders):
            continue
        taken.add((task_id, target))
        for name in lock_names(locks):
            holders[name].append(pk)
        admitted.append(pk)
    for ids in bulk.batches(admitted):
        Execution.objects.filter(pk__in=ids).update(admitted=True, admitted_at=now)
    if admitted:
        wake_workers()


def release(executions: Iterable[Execution], now: datetime) -> None:
    """These have given up their places: admit those next in line."""
    released = list(executions)
    if released:
        task_ids = {execution.task_id for execution in released}
        admit(task_ids, now, locks_too=any(execution.locks for execution in released))


def lock_names(locks: str) -> list[str]:
    return locks.split("\n") if locks else []


def lock_holders() -> dict[str, list[int]]:
    holders = defaultdict(list)
    admitted = Execution.objects.filter(admitted=True).exclude(locks="")
    for pk, locks in admitted.values_list("pk", "locks"):
        for name in lock_names(locks):
            holders[name].append(pk)
    return holders


def blocking_lock(
    locks: str, lineage: str, holders: dict[str, list[int]]
) -> tuple[str, int] | None:
    """A lock and its holder. A step may use its ancestors' locks: they are waiting for it."""
    ancestors = lineage.split("/")
    for name in lock_names(locks):
        for holder in holders[name]:
            if str(holder) not in ancestors:
                return name, holder
    return None


def _in_the_way(task_ids: set[int]) -> tuple[dict[tuple[int, str], int | None], Counter[int]]:
    """The oldest execution that is live or lost for each task and target; the queues' lengths."""
    holders: dict[tuple[int, str], int | None] = {}
    queued: Counter[int] = Counter()
    for task_id, target, oldest, count in _live_by_turn(task_ids):
        holders[task_id, target] = oldest
        queued[task_id] += count
    for task_id, target, oldest in _lost_by_turn(task_ids):
        holders[task_id, target] = oldest
    return holders, queued


@prepared
def _live_by_turn(task_ids: Collection[int]) -> QuerySet[Execution, tuple[Any, ...]]:
    turns = Execution.objects.live().filter(task__in=task_ids).values_list("task", "target")
    return turns.annotate(oldest=Min("pk"), count=Count("pk", filter=Q(status=Status.QUEUED)))


@prepared
def _lost_by_turn(task_ids: Collection[int]) -> QuerySet[Execution, tuple[Any, ...]]:
    lost = Execution.objects.filter(admitted=True, status=Status.LOST, task__in=task_ids)
    return lost.values_list("task", "target").annotate(oldest=Min("pk"))


@prepared
def _taken_turns(task_ids: Collection[int]) -> QuerySet[Execution, tuple[int, str]]:
    return Execution.objects.filter(admitted=True, task__in=task_ids).values_list("task", "target")


@prepared
def _waiting_for_turns(task_ids: Collection[int]) -> QuerySet[Execution, tuple[Any, ...]]:
    return Execution.objects.live().filter(admitted=False, task__in=task_ids).values_list(*_WAITING)


@prepared
def _waiting_for_locks() -> QuerySet[Execution, tuple[Any, ...]]:
    return Execution.objects.live().filter(admitted=False).exclude(locks="").values_list(*_WAITING)
