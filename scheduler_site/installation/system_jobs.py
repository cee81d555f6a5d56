"""Pruning and backups. django-apscheduler stores them and their history.

Its store cannot be shared, so they run in a scheduler of their own, on the one worker that holds
the lease.
"""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from django.conf import settings
from django.db import connection
from django.db.models import OuterRef, Q, Subquery
from django.utils import timezone
from django_apscheduler.jobstores import DjangoJobStore
from django_apscheduler.models import DjangoJob, DjangoJobExecution

from scheduler_site.installation import retention
from servers.intervals import LEASE_SECONDS
from tasks.db.lock import drop_connection, engine_transaction, is_postgresql
from tasks.engine.controls import pruning
from tasks.models import Worker

RUNS_KEPT = 100
PRUNE_SECONDS = min(30, LEASE_SECONDS)


def prune() -> None:
    # Recording the previous run left this thread a connection, which may have been cut since.
    drop_connection()
    try:
        pruning.prune()
    finally:
        connection.close_if_unusable_or_obsolete()


def tidy() -> None:
    drop_connection()
    try:
        pruning.tidy()
        retention.prune()
        for job_id in _jobs():
            runs = DjangoJobExecution.objects.filter(job=job_id).order_by("-run_time")
            runs.exclude(pk__in=runs.values("pk")[:RUNS_KEPT]).delete()
    finally:
        connection.close_if_unusable_or_obsolete()


def _soon() -> datetime:
    """A moment shortly after now, since a worker that has just started is busy catching up."""
    return timezone.now() + timedelta(seconds=PRUNE_SECONDS / 3)


def _missed() -> set[str]:
    """The jobs whose time passed while no worker ran, or whose last run failed or was cut short."""
    last_run = DjangoJobExecution.objects.filter(job=OuterRef("pk")).order_by("-run_time")
    jobs = DjangoJob.objects.annotate(last_status=Subquery(last_run.values("status")[:1]))
    unfinished = Q(last_status__in=[DjangoJobExecution.SENT, DjangoJobExecution.ERROR])
    missed = jobs.filter(Q(next_run_time__lte=_soon()) | unfinished)
    return set(missed.values_list("pk", flat=True))


def _jobs() -> dict[str, tuple[str, dict[str, Any]]]:
    often = {"trigger": "interval", "seconds": PRUNE_SECONDS, "start_date": _soon()}
    jobs: dict[str, tuple[str, dict[str, Any]]] = {
        "prune": (f"{__name__}:prune", often),
        "tidy": (f"{__name__}:tidy", {"trigger": "interval", "minutes": 15}),
    }
    if not is_postgresql():
        daily = {"trigger": "cron", "hour": 12, "minute": 7}
        jobs["backup"] = ("scheduler_site.installation.backups:daily_backup", daily)
    return jobs


class SystemJobs:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._scheduler: BackgroundScheduler | None = None

    @property
    def are_running_here(self) -> bool:
        return self._scheduler is not None

    def keep_going(self) -> None:
        """Run the system jobs here if this worker holds or can take the lease; else stop them."""
        if not self._holds_lease():
            self.stop()
        # A database error can end APScheduler's thread while it still reports that it runs.
        elif not (self._scheduler and (thread := self._scheduler._thread) and thread.is_alive()):
            self.stop()
            self._start()

    def stop(self) -> None:
        scheduler, self._scheduler = self._scheduler, None
        if scheduler:
            with suppress(Exception):
                # Its thread makes a last pass, which would move a due job on without running it.
                scheduler.remove_jobstore("default", shutdown=False)
                scheduler.shutdown(wait=False)

    def _holds_lease(self) -> bool:
        if self._worker.state != Worker.State.RUNNING:
            return False
        holders = Worker.objects.filter(runs_system_jobs=True, state=Worker.State.RUNNING)
        if (holder := holders.values_list("pk", flat=True).first()) is not None:
            return bool(holder == self._worker.pk)
        with engine_transaction():
            if holders.exists():
                return False
            Worker.objects.filter(runs_system_jobs=True).update(runs_system_jobs=False)
            return bool(Worker.objects.filter(pk=self._worker.pk).update(runs_system_jobs=True))

    def _start(self) -> None:
        scheduler = BackgroundScheduler(
            jobstores={"default": DjangoJobStore()},
            executors={"default": ThreadPoolExecutor(2)},
            job_defaults={"misfire_grace_time": None, "coalesce": True},
            timezone=settings.TIME_ZONE,
        )
        missed = _missed()
        for job_id, (function, when) in _jobs().items():
            # Storing a job again resets it to its next regular time, so a missed job is set to run
            # soon.
            if job_id in missed:
                when["next_run_time"] = _soon()
            scheduler.add_job(function, id=job_id, replace_existing=True, **when)
        scheduler.start()
        self._scheduler = scheduler
