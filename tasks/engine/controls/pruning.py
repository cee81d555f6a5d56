"""Keeps each task's history to its `keep`, and removes what nothing needs any more."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from statistics import fmean
from typing import Any

from django.db.models import Count, Exists, F, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.engine.controls import ledgers
from tasks.engine.days import folding
from tasks.engine.lifecycle import pruned_launches
from tasks.engine.lifecycle.attention import upkeep
from tasks.models import (
    Acknowledgement,
    Approval,
    DateSkip,
    Execution,
    ExecutionEvent,
    Hold,
    InactivePeriod,
    Need,
    Note,
    Ping,
    Status,
    SystemSettings,
    Tally,
    Task,
    TaskState,
    Wait,
    Worker,
)
from tasks.models.ping import PINGS_KEPT
from tasks.models.standing import RECORD_KEPT
from tasks.models.status import FAILURES, LIVE, SUCCESSES
from tasks.signals import pruning

TALLY_KEPT = timedelta(days=400)
WORKERS_KEPT = timedelta(days=7)
#: Whoever waits for an execution gets this long to read how it ended.
GRACE = timedelta(seconds=5)
TASKS_PER_BATCH = 50
WORKFLOWS_PER_BATCH = 100
#: A batch ends with the workflow that takes it past this many steps.
STEPS_PER_BATCH = 1000
#: Between transactions, so that due times never wait for pruning.
PAUSE = 0.05
#: A busy engine's lock takes long to get, so one transaction folds dates for so many seconds.
_FOLDING_SECONDS = 0.05

#: `keep` applies to each kind separately, so that successes never push failures out. A status that
#: is not listed here is of the kind "failure".
_KINDS: dict[str, str] = {
    Status.OK: "success",
    Status.WARNING: "success",
    Status.SKIPPED: "skip",
    Status.STOPPED: "stop",
}


def prune() -> None:
    due = TaskState.objects.filter(needs_pruning=True).order_by("pk")
    last = 0
    while ids := list(due.filter(pk__gt=last).values_list("pk", flat=True)[:TASKS_PER_BATCH]):
        _prune_tasks(ids, timezone.now())
        last = ids[-1]
        time.sleep(PAUSE)


def tidy() -> None:
    """Delete old tallies, records of days and of pruned launches, workers and deleted tasks."""
    now = timezone.now()
    _delete_in_batches(Tally.objects.filter(day__lt=(now - TALLY_KEPT).date()))
    _delete_in_batches(pruned_launches.expired(now))
    _delete_in_batches(folding.expired(now))
    _delete_in_batches(Note.objects.filter(at__lt=now - RECORD_KEPT))
    _delete_in_batches(Acknowledgement.objects.filter(at__lt=now - RECORD_KEPT))
    oldest = (now - RECORD_KEPT).date()
    _delete_in_batches(DateSkip.objects.filter(date__lt=oldest))
    _delete_in_batches(Hold.objects.filter(date__lt=oldest, is_lifted=True))
    is_awaited = Exists(Execution.objects.live().filter(pk=OuterRef("execution_id")))
    _delete_in_batches(Ping.objects.filter(~is_awaited, is_pending=False, at__lt=now - PINGS_KEPT))
    upkeep.tidy(now)
    # Version 0.1.0 ends and prunes executions without their events and needs.
    its_execution = Execution.objects.filter(pk=OuterRef("execution"))
    _delete_in_batches(ExecutionEvent.objects.exclude(Exists(its_execution)))
    _delete_in_batches(Approval.objects.exclude(Exists(its_execution)))
    _delete_in_batches(Need.objects.exclude(Exists(its_execution.live())))
    with engine_transaction():
        InactivePeriod.objects.filter(ends_at__lt=now - TALLY_KEPT).delete()
        gone = Worker.objects.exclude(state__in=Worker.ALIVE)
        gone.filter(heartbeat_at__lt=now - WORKERS_KEPT).delete()
        # A workflow that began before the deletion may yet come to the task as a step.
        oldest = Execution.objects.live().aggregate(at=Min("created_at"))["at"] or now
        unused = Task.with_deleted.filter(deleted_at__lt=oldest).exclude(
            Exists(Execution.objects.filter(task=OuterRef("pk")))
        )
        unused = unused.exclude(Exists(Wait.objects.filter(awaited=OuterRef("pk"))))
        Task.with_deleted.filter(pk__in=list(unused.values_list("pk", flat=True)[:500])).delete()


def _delete_in_batches(rows: QuerySet[Any]) -> None:
    while ids := list(rows.values_list("pk", flat=True)[: bulk.BATCH]):
        with engine_transaction():
            rows.filter(pk__in=ids).delete()
        time.sleep(PAUSE)


def _prune_tasks(task_ids: list[int], now: datetime) -> None:
    # Clear `needs_pruning` first, so that an execution which ends meanwhile sets it again.
    with engine_transaction():
        TaskState.objects.filter(pk__in=task_ids).update(needs_pruning=False)
    _fold_records(task_ids, now)
    surplus, averages, spared = _find_surplus(task_ids)
    for batch in _batches_of_roots(surplus):
        with engine_transaction():
            spared |= _delete_workflows({pk: surplus[pk] for pk in batch}, now)
        time.sleep(PAUSE)
    with engine_transaction():
        states = [TaskState(task_id=pk, average_seconds=value) for pk, value in averages.items()]
        bulk.update(states, ["average_seconds"])
        TaskState.objects.filter(pk__in=spared).update(needs_pruning=True)


def _batches_of_roots(root_ids: Collection[int]) -> Iterator[list[int]]:
    for some in bulk.batches(root_ids, WORKFLOWS_PER_BATCH):
        steps = Execution.objects.filter(root__in=some).values_list("root")
        sizes, size = dict(steps.annotate(Count("pk")).order_by()), 0
        batch: list[int] = []
        for pk in some:
            if size >= STEPS_PER_BATCH:
                yield batch
                batch, size = [], 0
            batch.append(pk)
            size += sizes.get(pk, 0)
        yield batch


def _fold_records(task_ids: list[int], now: datetime) -> None:
    """Only dates with stored executions can have grown, which spares counting 400 days' rows."""
    stored = Execution.objects.filter(task__in=task_ids)
    since = stored.aggregate(day=Min("business_date"))["day"] or now.date()
    crowded = folding.crowded_dates(task_ids, since)
    while crowded:
        with engine_transaction():
            stop_at = time.monotonic() + _FOLDING_SECONDS
            folding.fold(*crowded.pop())
            while crowded and time.monotonic() < stop_at:
                folding.fold(*crowded.pop())
        time.sleep(PAUSE)


def _find_surplus(task_ids: list[int]) -> tuple[dict[int, int], dict[int, float], set[int]]:
    """Returns the task id of each root to prune, each task's average time, and tasks to revisit."""
    default = SystemSettings.load().keep
    allowed: dict[tuple[int, str], int] = {}
    tasks = Task.with_deleted.filter(pk__in=task_ids)
    for pk, keep, log, deleted_at in tasks.values_list("pk", "keep", "log", "deleted_at"):
        keep = 0 if deleted_at else default if keep is None else keep
        allowed[pk, "success"] = 0 if log == Task.Log.FAILURES else keep
        allowed[pk, "failure"] = allowed[pk, "skip"] = allowed[pk, "stop"] = keep
    ended = Execution.objects.without_items().filter(task__in=task_ids, finished_at__isnull=False)
    columns = ("pk", "task", "parent", "status", "failed_step", "started_at", "finished_at")
    steps = Execution.objects.filter(
        root__in=ended.values("pk"),
        status__in=[*FAILURES, *LIVE],
        parent_attempt=F("parent__attempt"),
    )
    standings = set(steps.values_list("root", "root__task", "status"))
    with_failed_steps = {root for root, _, status in standings if status in FAILURES}
    # A workflow with live steps may still fail, so it is left for a later pass.
    unsettled = {root: task_id for root, task_id, status in standings if status in LIVE}
    counts: Counter[tuple[int, str]] = Counter()
    surplus, durations = {}, defaultdict(list)
    # A resumed execution did only a part of the work, and would pull the average down.
    rows = ended.annotate(did_all=Q(resume_plan={})).order_by("task", "-pk")
    for row in rows.values_list(*columns, "did_all").iterator():
        pk, task_id, parent_id, status, failed_step, started_at, finished_at, did_all = row
        # A workflow with a failed step counts as a failure, whether or not it warned of that.
        kind = (
            "failure" if failed_step or pk in with_failed_steps else _KINDS.get(status, "failure")
        )
        if parent_id is None and pk not in unsettled:
            counts[task_id, kind] += 1
            if counts[task_id, kind] > allowed[task_id, kind]:
                surplus[pk] = task_id
        stays_or_is_only_tallied = pk not in surplus or not allowed[task_id, "success"]
        if status in SUCCESSES and started_at and did_all and stays_or_is_only_tallied:
            durations[task_id].append(max((finished_at - started_at).total_seconds(), 0))
    averages = {task_id: fmean(seconds) for task_id, seconds in durations.items()}
    return surplus, averages, set(unsettled.values())


def _delete_workflows(task_of_root: dict[int, int], now: datetime) -> set[int]:
    """Returns the tasks of the workflows that must stay for now."""
    family = Execution.objects.filter(Q(pk__in=task_of_root) | Q(root__in=task_of_root))
    root_of, spared = {}, set()
    latest: dict[int, datetime] = {}
    columns = ("pk", "root", "task", "admitted", "finished_at", "due_at", "last_due_at")
    rows = list(family.values_list(*columns))
    for pk, root_id, _, admitted, finished_at, _, _ in rows:
        root_of[pk] = root_id or pk
        if admitted or not finished_at or now - GRACE < finished_at <= now:
            spared.add(root_of[pk])
    for ids in bulk.batches(root_of):
        for _, wanted in pruning.send(Execution, execution_ids=ids):
            spared.update(root_of[pk] for pk in wanted or ())
    doomed = [pk for pk, root_id in root_of.items() if root_id not in spared]
    pruned_launches.remember(task_of_root.keys() - spared, now)
    for ids in bulk.batches(doomed):
        ledgers.spare_lasting(ids)
        Execution.objects.filter(pk__in=ids).only("pk").delete()
    for pk, _, task_id, _, _, due_at, last_due_at in rows:
        if root_of[pk] not in spared:
            latest[task_id] = max(last_due_at or due_at, latest.get(task_id, due_at))
    states = list(TaskState.objects.in_bulk(latest).values())
    for state in states:
        state.pruned_until = max(latest[state.pk], state.pruned_until or latest[state.pk])
    bulk.update(states, ["pruned_until"])
    return {task_of_root[pk] for pk in spared}
