"""Decides about each attempt whose worker is gone: adopted, queued again, lost, or left for now."""

import socket
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum, auto
from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from servers.intervals import GRACE_SECONDS
from tasks import liveness
from tasks.actions.outliving import outliving_action
from tasks.db.lock import engine_transaction, is_postgresql
from tasks.db.prepared import prepared
from tasks.engine.controls import adoption, attempts
from tasks.models import Attempt, Execution, FanOut, Status, Worker
from tasks.models.status import Phase
from tasks.models.worker import LEASE
from tasks.runtime.places import has_spool, has_started_here
from tasks.runtime.results import Result

Place = Attempt.Place


class Kind(Enum):
    """Of an attempt's work, as far as its task tells."""

    #: Such as a group's, which only checks conditions.
    NONE = auto()
    LOCAL = auto()
    ON_SERVER = auto()
    #: It runs inside the worker, and leaves no trace of whether it began.
    IN_WORKER = auto()
    #: The task has been edited since, so only a keeper could tell.
    UNKNOWN = auto()


def kind_of_work(execution: Execution) -> Kind:
    task = execution.task
    if task.revision != execution.revision or task.deleted_at:
        return Kind.UNKNOWN
    only_launches = task.is_group or (task.item_name and execution.item is None)
    if only_launches or "own" in execution.resume_plan:
        return Kind.NONE
    has_server = task.runs_on_server or (
        execution.item is not None and FanOut.objects.filter(task=task, servers__gt="").exists()
    )
    if not outliving_action(task.type, has_server):
        return Kind.IN_WORKER
    return Kind.ON_SERVER if has_server else Kind.LOCAL


@dataclass
class Orphan:
    execution: Execution
    #: None if a worker of version 0.1.0 has claimed it.
    attempt: Attempt | None
    #: None once its row has been tidied away.
    worker: Worker | None

    @cached_property
    def kind(self) -> Kind:
        under_celery = self.worker and self.worker.executor == Worker.Executor.CELERY_WORKER
        if self.attempt is None or self.attempt.place == Place.WORKER or under_celery:
            return Kind.IN_WORKER
        if self.attempt.place == Place.SERVER:
            return Kind.ON_SERVER
        return kind_of_work(self.execution)

    @property
    def may_be_in_keeper(self) -> bool:
        return self.kind in (Kind.LOCAL, Kind.UNKNOWN)

    def lost(self, now: datetime, why: str = "", *, may_be_running: bool) -> Result:
        row = self.execution
        how = "is gone"
        if self.worker and self.worker.state == Worker.State.DEAD:
            how = "died" if _has_exited(self.worker) else "went silent"
        assert row.worker_id
        return Result(
            row.pk,
            row.attempt,
            row.worker_id,
            Status.LOST,
            now,
            Phase.EXECUTE,
            f"Its worker, {row.worker_name}, {how}{why}, so the outcome is unknown.",
            may_be_running=may_be_running,
        )


def of_worker(worker: Worker) -> list[Orphan]:
    return _orphans(_running().filter(worker_id=worker.pk), {worker.pk: worker})


def settle(adopter: Worker | None, by_heartbeat: bool) -> bool:
    """Returns whether any was handed to the adopter. With none, those are left for another."""
    gone = set(_workers_gone_with_work())
    awaited = adopter and is_postgresql() and _awaited_here()
    if not gone and not awaited:
        return False
    with engine_transaction():
        # Lock the workers' rows, so that none revives and claims more while its work is settled.
        rows = Worker.objects.filter(pk__in=gone).select_for_update()
        workers = {worker.pk: worker for worker in rows}
        gone &= set(_workers_gone_with_work())
        running = _running().filter(worker_id__in=gone).select_for_update(of=["self"])
        verdicts = _Verdicts(adopter, by_heartbeat, gone)
        for orphan in _orphans(running, workers):
            verdicts.judge(orphan)
        attempts.finish(verdicts.results)
        adoption.await_results(verdicts.awaited)
        if adopter is None:
            return False
        adopted = [*verdicts.adopted, *(_awaited_here() if awaited else ())]
        adoption.hand_over(adopted, adopter)
        return bool(adopted)


class _Verdicts:
    def __init__(self, adopter: Worker | None, by_heartbeat: bool, gone: set[int]) -> None:
        self.results: list[Result] = []
        self.adopted: list[Attempt] = []
        self.awaited: list[Attempt] = []
        self._adopter, self._now = adopter, timezone.now()
        # A worker that has just gone may be restarting, or another on its host may yet adopt.
        recent = Worker.objects.filter(pk__in=gone, heartbeat_at__gte=Now() - LEASE)
        may_judge = by_heartbeat or not is_postgresql()
        self._not_long_away = set(recent.values_list("pk", flat=True)) if may_judge else gone

    def judge(self, orphan: Orphan) -> None:
        row, attempt = orphan.execution, orphan.attempt
        has_exited = _has_exited(orphan.worker)
        if attempt and attempt.place == Place.SERVER:
            self._judge_on_server(orphan, attempt)
        elif attempt and orphan.may_be_in_keeper:
            self._judge_in_keeper(orphan, attempt, has_exited)
        elif attempt and orphan.kind != Kind.IN_WORKER:
            # It has no work, or its worker has not noted a start, and from now on cannot.
            lost = orphan.lost(self._now, may_be_running=False)
            self.results.append(replace(lost, never_started=True, handle=attempt.handle or ""))
        else:
            # A process on a server may still be running, whatever became of the worker.
            may_be_running = not has_exited or row.server_id is not None
            self.results.append(orphan.lost(self._now, may_be_running=may_be_running))

    def _judge_in_keeper(self, orphan: Orphan, attempt: Attempt, has_exited: bool) -> None:
        # Its lock file tells that it ran here, even if someone has removed its spool.
        has_died_here = orphan.worker is not None and liveness.has_died_here(orphan.worker)
        if has_died_here or (has_exited and _is_here(attempt)):
            self.adopted.append(attempt)
        elif is_postgresql() and orphan.execution.worker_id in self._not_long_away:
            return
        elif _is_in_reach(orphan, attempt.handle or ""):
            self.adopted.append(attempt)
        else:
            self.results.append(orphan.lost(self._now, may_be_running=True))
            self.awaited.append(attempt)

    def _judge_on_server(self, orphan: Orphan, attempt: Attempt) -> None:
        row = orphan.execution
        if self._adopter is None or adoption.may_follow(self._adopter, row):
            self.adopted.append(attempt)
            return
        # By then the server has ended it, so a repeat cannot run beside it.
        margin = timedelta(seconds=GRACE_SECONDS) + LEASE
        is_over = bool(attempt.deadline_at and attempt.deadline_at + margin < self._now)
        if not (is_over or row.stopped_by) or row.worker_id in self._not_long_away:
            return
        if not any(adoption.may_follow(worker, row) for worker in liveness.live_workers()):
            why = ", and no other that may run the task has come"
            self.results.append(orphan.lost(self._now, why, may_be_running=not is_over))


def _has_exited(worker: Worker | None) -> bool:
    """Whether its process is known to be gone. One that is only silent may yet go on."""
    if worker is None or worker.state == Worker.State.STOPPED or liveness.has_died_here(worker):
        return True
    # Recovery removes the lock file, and a new container has another host name.
    is_held = liveness.read_if_held(liveness.lock_file(worker.token)) is not None
    return has_spool(worker.token) and not is_held


def _is_here(attempt: Attempt) -> bool:
    return not is_postgresql() or has_spool(attempt.handle or "")


def _is_in_reach(orphan: Orphan, handle: str) -> bool:
    """The keeper of a worker that is frozen or cut off still answers, but only on its own host."""
    is_same_host = orphan.worker is not None and orphan.worker.host == socket.gethostname()
    if not (is_same_host and has_spool(handle)):
        return False
    # After an edit, work that the keeper has not started may be running inside that worker.
    return orphan.kind == Kind.LOCAL or has_started_here(handle)


def _awaited_here() -> list[Attempt]:
    if not (here := [attempt for attempt in _awaited() if _is_here(attempt)]):
        return []
    workers = Worker.objects.in_bulk({attempt.worker_id for attempt in here})
    return [attempt for attempt in here if _has_exited(workers.get(attempt.worker_id))]


def _orphans(executions: QuerySet[Execution], workers: dict[int, Worker]) -> list[Orphan]:
    rows = list(executions.select_related("task").defer("result", "given", "secret_values"))
    claimed = Attempt.objects.filter(execution__in=[row.pk for row in rows]).exclude(handle=None)
    by_key = {(each.execution_id, each.number): each for each in claimed.defer("memo")}
    return [
        Orphan(row, by_key.get((row.pk, row.attempt)), workers.get(row.worker_id or 0))
        for row in rows
    ]


def _running() -> QuerySet[Execution]:
    return Execution.objects.filter(admitted=True, status=Status.RUNNING).order_by("pk")


@prepared
def _workers_gone_with_work() -> QuerySet[Execution, Any]:
    """All such workers, not only new ones: work may be left for later, and a claim commit late."""
    alive = Worker.objects.filter(state__in=Worker.ALIVE).values("pk")
    running = _running().filter(worker_id__isnull=False).order_by()
    return running.exclude(worker_id__in=alive).values_list("worker_id", flat=True)


@prepared
def _awaited() -> QuerySet[Attempt]:
    return Attempt.objects.filter(place=Place.KEEPER).order_by()
