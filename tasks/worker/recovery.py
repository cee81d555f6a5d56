"""Finds dead workers, and has what they were running adopted or accounted for."""

import logging
from collections.abc import Collection
from datetime import datetime

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from servers.processes import end_processes
from tasks import liveness
from tasks.db.lock import engine_transaction, is_postgresql
from tasks.db.prepared import prepared
from tasks.engine.controls import attempts
from tasks.models import Attempt, Execution, Status, Watch, Worker
from tasks.models.worker import LEASE
from tasks.worker import orphans
from tasks.worker.adopter import Adopter, tidy_spools
from tasks.worker.released import ReleasedWorkers

logger = logging.getLogger(__name__)

released = ReleasedWorkers()


def recover(by_heartbeat: bool, adopter: Adopter | None = None) -> None:
    """Declare dead the workers whose process is gone, and settle their attempts: see `orphans`.

    With `by_heartbeat`, also those whose lease has expired. Only a worker that has itself been
    connected for a whole lease may ask for that.
    """
    # A worker that was declared dead for its silence keeps its lock file until its process is found
    # gone, so those workers are checked too.
    tokens_here = [path.stem for path in liveness.run_folder().glob("*.worker")]
    workers = _alive_or_among(tokens_here)
    died_here = [worker for worker in workers if liveness.has_died_here(worker)]
    for worker in died_here:
        _clean_up_after(worker)
    if by_heartbeat and is_postgresql():
        silent = Worker.objects.filter(state__in=Worker.ALIVE, heartbeat_at__lt=Now() - LEASE)
        if silent.exists():
            with engine_transaction():
                for worker in silent.select_for_update():
                    _declare_dead(worker, "went silent", timezone.now())
                # In the same transaction, or the worker might revive with its lease run out.
                _settle(adopter, by_heartbeat)
    _settle(adopter, by_heartbeat)
    # Until here, these files were the proof that their workers' processes are gone.
    for worker in died_here:
        liveness.lock_file(worker.token).unlink(missing_ok=True)
    released.follow(workers)
    if adopter:
        adopter.follow()
        tidy_spools()


def _settle(adopter: Adopter | None, by_heartbeat: bool) -> None:
    if adopter is None:
        orphans.settle(None, by_heartbeat)
        return
    # If the commit's answer is lost, the attempts may have been handed over all the same.
    was_behind, adopter.is_behind = adopter.is_behind, True
    adopter.is_behind = orphans.settle(adopter.worker, by_heartbeat) or was_behind


@prepared
def _alive_or_among(tokens: Collection[str]) -> QuerySet[Worker]:
    return Worker.objects.filter(Q(state__in=Worker.ALIVE) | Q(token__in=tokens))


def _clean_up_after(worker: Worker) -> None:
    """Clean up after a worker that died on this host.

    Its keeper ends the processes that do not outlive it. This waits for that, or ends them if the
    keeper died too.
    """
    ended = [each.execution for each in orphans.of_worker(worker) if not each.may_be_in_keeper]
    lost = Execution.objects.filter(admitted=True, worker_id=worker.pk, status=Status.LOST)
    ended += lost.exclude(attempts__place=Attempt.Place.KEEPER).light()
    # Version 0.1.0 stores no handle, and marks its processes in this way.
    markers = [f"{worker.token}-{row.pk}-{row.attempt}" for row in ended]
    latest = Attempt.objects.filter(execution__in=ended, number=F("execution__attempt"))
    # The server of a detached command may be this very host.
    handles = latest.exclude(place=Attempt.Place.SERVER).values_list("handle", flat=True)
    if markers:
        end_processes([], [*markers, *filter(None, handles)])
    with engine_transaction():
        now = timezone.now()
        _declare_dead(worker, "died", now)
        attempts.release_lost_here(worker.pk, now)


def _declare_dead(worker: Worker, how: str, now: datetime) -> None:
    alive = Worker.objects.filter(pk=worker.pk, state__in=Worker.ALIVE)
    if alive.update(state=Worker.State.DEAD, runs_system_jobs=False):
        logger.warning("The worker %s (process %d) %s.", worker.name, worker.pid, how)
    Watch.objects.filter(claimed_by=worker).update(
        claimed_by=None, claimed_at=None, next_check_at=now
    )
