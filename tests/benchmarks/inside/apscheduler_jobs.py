"""Stores jobs for django-apscheduler. Run as a program, it is the scheduler."""

from datetime import UTC, datetime

import django
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.schedulers.blocking import BlockingScheduler
from django.db import transaction

from tests.benchmarks.jobs import PERIOD, SLOTS, run


def _scheduler(kind):
    from django_apscheduler.jobstores import DjangoJobStore

    return kind(
        jobstores={"default": DjangoJobStore()},
        executors={"default": ThreadPoolExecutor(SLOTS)},
        # With the default of one second, most of a burst is dropped.
        job_defaults={"misfire_grace_time": None},
        timezone=UTC,
    )


def store(jobs):
    scheduler = _scheduler(BackgroundScheduler)
    # Paused, it writes to the store and runs nothing.
    scheduler.start(paused=True)
    with transaction.atomic():
        for job in jobs:
            due = datetime.fromtimestamp(job.due, UTC)
            when = {"seconds": PERIOD, "start_date": due, "next_run_time": due}
            scheduler.add_job(run, "interval", [job.command], id=job.name, **when)


if __name__ == "__main__":
    django.setup()
    _scheduler(BlockingScheduler).start()
