from datetime import timedelta

import pytest
from apscheduler.schedulers.background import BackgroundScheduler
from django.utils import timezone
from django_apscheduler.jobstores import DjangoJobStore
from django_apscheduler.models import DjangoJob, DjangoJobExecution

from scheduler_site.installation.system_jobs import SystemJobs
from tests.support.parts import ON_POSTGRESQL

pytestmark = pytest.mark.skipif(ON_POSTGRESQL, reason="only SQLite has a daily backup")


@pytest.fixture
def backup_after_a_start(engine, clock, monkeypatch):
    """Starts a worker's system jobs without running any. Gives the wait for the next backup."""
    start = BackgroundScheduler.start
    monkeypatch.setattr(BackgroundScheduler, "start", lambda self: start(self, paused=True))

    def wait(moment):
        clock.set(moment)
        jobs = SystemJobs(engine.worker)
        jobs.keep_going()
        jobs.stop()
        return DjangoJob.objects.get(pk="backup").next_run_time - timezone.now()

    return wait


def test_a_backup_that_no_worker_was_there_for_is_made_up(backup_after_a_start):
    assert backup_after_a_start("2027-01-04 10:07") == timedelta(hours=2)
    assert backup_after_a_start("2027-01-04 11:07") == timedelta(hours=1)
    assert backup_after_a_start("2027-01-04 18:00:00") < timedelta(minutes=1)
    assert backup_after_a_start("2027-01-04 18:00:01") < timedelta(minutes=1)


def test_a_worker_that_stops_takes_no_due_job_with_it(backup_after_a_start, monkeypatch):
    looks = []
    monkeypatch.setattr(DjangoJobStore, "get_due_jobs", lambda _, now: looks.append(now) or [])
    backup_after_a_start("2027-01-04 12:06")
    assert looks == []


@pytest.mark.parametrize(
    ("status", "is_made_up"), [("Started execution", True), ("Error!", True), ("Executed", False)]
)
def test_a_backup_that_did_not_end_well_is_made_up(backup_after_a_start, status, is_made_up):
    backup_after_a_start("2027-01-04 12:08")
    DjangoJobExecution.objects.create(job_id="backup", status=status, run_time=timezone.now())
    assert (backup_after_a_start("2027-01-04 13:00") < timedelta(minutes=1)) == is_made_up
