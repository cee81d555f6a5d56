"""Finds dead workers, and accounts for what they were running."""

import logging
from collections.abc import Collection
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from servers.processes import end_processes
from tasks import liveness
from tasks.db.lock import engine_transaction, is_postgresql
from tasks.db.prepared import prepared
from tasks.engine.controls import attempts
from tasks.models import Attempt, Execution, Status, Watch, Worker
from tasks.models.status import Phase
from tasks.models.worker import LEASE
from tasks.runtime.results import Result
from tasks.worker.released import ReleasedWorkers

logger = logging.getLogger(__name__)

_released = ReleasedWorkers()


def recover(by_heartbeat: bool) -> None:
    """Declare dead the workers whose process is gone, and mark their attempts as lost.

    With `by_heartbeat`, also those whose lease has expired. Only a worker that has itself been
    connected for a whole lease may ask for that.
    """
    # A worker that was declared dead for its silence keeps its lock file until its process is found
    # gone, so those workers are checked too.
    tokens_here = [path.stem for path in liveness.run_folder().glob("*.worker")]
    workers = _alive_or_among(tokens_here)
    for worker in workers:
        if liveness.has_died_here(worker):
            _clean_up_after(worker)
    if by_heartbeat and is_postgresql():
        silent = Worker.objects.filter(state__in=Worker.ALIVE, heartbeat_at__lt=Now() - LEASE)
        if silent.exists():
            with engine_transaction():
                for worker in silent.select_for_update():
                    _declare_dead(worker, "went silent", may_be_running=True, now=timezone.now())
    if gone := dict(_workers_gone_with_work()):
        with engine_transaction():
            # Lock the workers' rows, so that none revives and claims more between the second query
            # and the marking of its attempts as lost.
            list(Worker.objects.filter(pk__in=gone).select_for_update())
            for worker_id, name in set(_workers_gone_with_work()):
                _lose_work(worker_id, name, "is gone", may_be_running=True, now=timezone.now())
    _released.follow(workers)


@prepared
def _workers_gone_with_work() -> QuerySet[Execution, tuple[Any, str]]:
    """Workers declared dead that have running executions, since a claim can commit late."""
    alive = Worker.objects.filter(state__in=Worker.ALIVE).values("pk")
    running = Execution.objects.filter(
        admitted=True, status=Status.RUNNING, worker_id__isnull=False
    )
    return running.exclude(worker_id__in=alive).values_list("worker_id", "worker_name")


@prepared
def _alive_or_among(tokens: Collection[str]) -> QuerySet[Worker]:
    return Worker.objects.filter(Q(state__in=Worker.ALIVE) | Q(token__in=tokens))


def _clean_up_after(worker: Worker) -> None:
    """Clean up after a worker that died on this host.

    Its guardian ends its processes. This waits for that, or ends them if the guardian died too.
    """
    holding = Execution.objects.filter(
        admitted=True, worker_id=worker.pk, status__in=[Status.RUNNING, Status.LOST]
    )
    held = holding.values_list("pk", "attempt")
    # Version 0.1.0 stores no handle, and marks its processes in this way.
    markers = [f"{worker.token}-{pk}-{number}" for pk, number in held]
    handles = Attempt.objects.filter(execution__in=holding, worker_id=worker.pk)
    if markers := [*markers, *filter(None, handles.values_list("handle", flat=True))]:
        end_processes([], markers)
    with engine_transaction():
        now = timezone.now()
        _declare_dead(worker, "died", may_be_running=False, now=now)
        attempts.release_lost_here(worker.pk, now)
    liveness.lock_file(worker.token).unlink(missing_ok=True)


def _declare_dead(worker: Worker, how: str, may_be_running: bool, now: datetime) -> None:
    alive = Worker.objects.filter(pk=worker.pk, state__in=Worker.ALIVE)
    if alive.update(state=Worker.State.DEAD, runs_system_jobs=False):
        logger.warning("The worker %s (process %d) %s.", worker.name, worker.pid, how)
    Watch.objects.filter(claimed_by=worker).update(
        claimed_by=None, claimed_at=None, next_check_at=now
    )
    _lose_work(worker.pk, worker.name, how, may_be_running, now)


def _lose_work(worker_id: int, name: str, how: str, may_be_running: bool, now: datetime) -> None:
    running = Execution.objects.live().filter(worker_id=worker_id, status=Status.RUNNING)
    detail = f"Its worker, {name}, {how}, so the outcome is unknown."
    results = [
        Result(
            pk,
            attempt,
            worker_id,
            Status.LOST,
            now,
            Phase.EXECUTE,
            detail,
            # A process on a server may still be running, whatever became of the worker.
            may_be_running=may_be_running or server_id is not None,
        )
        for pk, attempt, server_id in running.values_list("pk", "attempt", "server_id")
    ]
    attempts.finish(results)
