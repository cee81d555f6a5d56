"""The Celery application of its worker, of beat, and of whoever launches."""

from celery import Celery

from tests.benchmarks import jobs

app = Celery("peer")
app.config_from_object("django.conf:settings", namespace="CELERY")
run = app.task(jobs.run, name="run")
