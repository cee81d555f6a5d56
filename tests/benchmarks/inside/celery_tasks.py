"""Stores jobs for django-celery-beat, and launches Celery's tasks and chains."""

import json
import time
from datetime import UTC, datetime

from celery import chain
from django_celery_beat.models import IntervalSchedule, PeriodicTask

from tests.benchmarks.inside.celery_app import run
from tests.benchmarks.jobs import PERIOD

_chains = []


def store(jobs):
    daily, _ = IntervalSchedule.objects.get_or_create(every=PERIOD, period="seconds")
    PeriodicTask.objects.bulk_create(
        PeriodicTask(
            name=job.name,
            task=run.name,
            args=json.dumps([job.command]),
            interval=daily,
            # Not `start_time`, which beat rounds up to a whole second of waiting.
            last_run_at=datetime.fromtimestamp(job.due - PERIOD, UTC),
        )
        for job in jobs
    )


def store_chains(chains):
    for jobs in chains:
        steps = [run.si(job.command) for job in jobs]
        _chains.append(chain(steps) if len(steps) > 1 else steps[0])


def launch(number):
    began = time.time()
    _chains[number].delay()
    return began
