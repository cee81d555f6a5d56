"""The migration and a new worker date and record old rows as if today's engine had written them."""

from datetime import date, timedelta
from importlib import import_module

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import F
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from calendars.models import Calendar
from tasks import liveness
from tasks.engine import controls
from tasks.engine.controls import backfills
from tasks.engine.watches import file_checks
from tasks.models import Execution, Standing, SystemSettings, TaskState, Watch, Worker
from tasks.worker.released import ReleasedWorkers
from tests.support.clock import at
from tests.support.factories import make_task

MIGRATION = import_module("tasks.migrations.0014_date_stored_executions")


def work(engine, failing=("load",)):
    engine.plan()
    for watch in file_checks.claim_due(engine.worker, {}):
        file_checks.check(watch)
    while claimed := engine.claim():
        for execution in claimed:
            engine.finish(execution, "error" if execution.task.name in failing else "ok")


@pytest.fixture
def history(engine, clock, tmp_path):
    """Every kind of launch, on both sides of midnight and of a clock change."""
    clock.set("2027-03-25 12:00:00.25")
    load = make_task("load", time_zone="America/Los_Angeles")
    nightly = make_task(
        "nightly",
        members=[make_task("extract"), load],
        time_zone="Europe/Madrid",
        calendar=Calendar.objects.create(name="Open", open_dates={"2027-04-03": ""}),
        schedules=[{"times": ["00:30"], "weekdays": "sun-fri"}],
    )
    regions = make_task(
        "regions",
        schedules=[{"times": ["23:30"]}] * 2,
        parameters=[{"name": "region", "source": "variable"}],
        overlap="allow",
    )
    for schedule, region in zip(regions.schedules.order_by("pk"), "ns", strict=True):
        schedule.parameters, schedule.position = {"region": region}, schedule.pk
        schedule.save()
    for name, folder in [("intake", tmp_path), ("broken", tmp_path / "missing")]:
        task = make_task(name, schedules=[{"every": "1h"}], launch="file")
        Watch.objects.create(task=task, path=str(folder), pattern="*.csv", settle=0)
    (tmp_path / "año.csv").touch()
    by_hand = controls.launch(nightly, "ana")
    for moment in ["03-25 12:01", "03-25 23:30", "03-28 22:30", "04-05 22:30"]:
        clock.set(f"2027-{moment}")
        work(engine)
    scheduled = nightly.executions.filter(trigger="schedule", status="error").earliest("pk")
    controls.resume(scheduled, "ana")
    work(engine, failing=())
    controls.run_again(by_hand, "ana")
    backfills.backfill(regions, at("2027-03-27"), at("2027-03-28"), "ana")
    work(engine)
    controls.launch(load, "ana")


def dates_and_record():
    executions = Execution.objects.values_list("pk", "business_date", "variant", "purpose")
    record = Standing.objects.order_by("task", "date", "key").values()
    # When a merged skip grows, the engine leaves the rows of its earlier dates as they were.
    grown = dict.fromkeys(("last_due_at", "count", "finished_at"), "of a span")
    rows = (row | {"id": None} | (grown if row["last_due_at"] else {}) for row in record)
    return [*executions.order_by("pk"), *rows]


def forget_dates():
    Execution.objects.update(business_date=None, variant=None, purpose=None)
    Standing.objects.all().delete()


def released_worker(**fields):
    worker = Worker.objects.create(name="old", token="old", host="far", pid=1, slots=1, **fields)
    Worker.objects.filter(pk=worker.pk).update(started_at=F("heartbeat_at") - timedelta(hours=1))
    return Worker.objects.get(pk=worker.pk)


def test_the_migration_dates_and_records_as_the_engine_does(history, monkeypatch):
    expected, states = dates_and_record(), list(TaskState.objects.order_by("pk").values())
    variants = set(Execution.objects.values_list("variant", flat=True))
    assert variants == {None, "2", "hand", "file", "check"}
    spans = Standing.objects.filter(task__name="nightly", last_due_at__isnull=False)
    assert spans.filter(date=date(2027, 4, 2))
    assert not spans.filter(date=date(2027, 4, 3))
    forget_dates()
    monkeypatch.setattr(MIGRATION, "_BATCH", 4)
    apps = MigrationLoader(None).project_state(("tasks", MIGRATION.__name__.split(".")[-1])).apps
    for _again in range(2):
        MIGRATION.date_and_record(apps, connection.schema_editor())
        assert dates_and_record() == expected
    assert list(TaskState.objects.order_by("pk").values()) == states
    assert SystemSettings.load().record_began_at == timezone.now()


def test_what_a_released_worker_left_before_this_one_started_is_taken_over(history):
    expected = dates_and_record()
    forget_dates()
    old = released_worker(state="stopped")
    ReleasedWorkers().follow([])
    assert dates_and_record() == expected
    assert SystemSettings.load().record_began_at == old.heartbeat_at

    forget_dates()
    ReleasedWorkers().follow([])
    assert not Standing.objects.exists()


def test_an_ending_by_a_draining_worker_is_recorded_and_releases_its_waiter(engine, clock):
    extract = make_task("extract")
    running = controls.launch(extract, "ana")
    engine.claim()
    waiter = controls.launch(make_task("load", waits_for=[extract]), "ana")
    old, released = released_worker(), ReleasedWorkers()
    released.follow([old])
    assert engine.claim() == []

    ending = {"status": "ok", "admitted": False, "finished_at": timezone.now()}
    Execution.objects.filter(pk=running.pk).update(**ending)
    released.follow([old])
    assert Standing.objects.get().outcome == "succeeded"
    assert engine.claim() == [waiter]


def test_workers_of_this_version_cost_nothing_and_are_not_taken_for_released(engine, monkeypatch):
    monkeypatch.setattr(liveness, "has_died_here", lambda worker: False)
    assert liveness.released_workers() == []
    engine.registration.beat()
    released, workers = ReleasedWorkers(), list(Worker.objects.all())
    released.follow(workers)
    with CaptureQueriesContext(connection) as queries:
        released.follow(workers)
    assert len(queries) == 0
    old = released_worker()
    assert liveness.released_workers() == [old]


def test_an_old_ending_starts_no_task_that_was_made_ready_since(engine, clock):
    extract = make_task("extract")
    controls.launch(extract, "ana")
    engine.finish(*engine.claim())
    forget_dates()
    clock.advance(minutes=1)
    make_task("load", waits_for=[extract], start_when_ready=True)
    waiter = controls.launch(make_task("publish", waits_for=[extract]), "ana")
    assert engine.claim() == []
    released_worker(state="stopped")
    ReleasedWorkers().follow([])
    assert engine.claim() == [waiter]
