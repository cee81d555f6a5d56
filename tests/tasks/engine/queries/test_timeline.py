"""An execution's attempts and events, as rows and as its timeline."""

from datetime import timedelta
from importlib import import_module

import pytest
from django.db import connection
from django.utils import timezone

from tasks.engine import controls
from tasks.engine.controls import attempts, pruning
from tasks.engine.queries import attempts_of, timeline
from tasks.models import Attempt, Execution, ExecutionEvent, SystemSettings
from tests.support.factories import make_task


def lines(execution):
    entries = timeline(Execution.objects.get(pk=execution.pk), 20)
    return [" ".join(filter(None, [e.title, e.status, str(e.detail)])) for e in entries]


@pytest.mark.parametrize(("timeout", "seconds"), [(90, 90), (None, 600), (0, None)])
def test_the_claim_makes_the_attempt_a_row(engine, clock, timeout, seconds):
    SystemSettings.objects.update(timeout=600)
    controls.launch(make_task("load", timeout=timeout), "operator")
    (claimed,) = engine.claim()
    attempt, now = Attempt.objects.get(), timezone.now()
    assert (attempt.number, attempt.status, attempt.started_at) == (1, "running", now)
    assert (attempt.worker_id, attempt.output_offset) == (engine.worker.pk, 0)
    assert attempt.handle == claimed.handle
    assert attempt.handle.startswith(f"{engine.worker.token}-")
    assert attempt.deadline_at == (seconds and now + timedelta(seconds=seconds))


def test_an_attempt_knows_how_far_its_output_is_stored(engine):
    execution = controls.launch(make_task("load"), "operator")
    (claimed,) = engine.claim()
    attempts.note_output_offsets({(execution.pk, 1): 5})
    assert Attempt.objects.get().output_offset == 5
    engine.finish(claimed, output_bytes=9)
    attempts.note_output_offsets({(execution.pk, 1): 7})
    assert Attempt.objects.get().output_offset == 9


def test_a_claim_that_is_taken_back_leaves_no_attempt(engine):
    controls.launch(make_task("load"), "operator")
    engine.claim()
    attempts.take_back(engine.worker.pk, [])
    assert not Attempt.objects.exists()
    engine.finish(*engine.claim())
    assert list(Attempt.objects.values_list("number", "status")) == [(1, "ok")]


def test_an_ordinary_run_stores_no_event(engine):
    execution = controls.launch(make_task("load"), "operator")
    engine.run_all()
    assert lines(execution) == ["Queued", "Attempt 1 started on tests", "Attempt 1 ended ok"]
    assert not ExecutionEvent.objects.exists()


def test_a_timeline_tells_of_waits_retries_lateness_and_a_stop(engine, clock):
    holder = controls.launch(make_task("backup", locks=["disk"]), "operator")
    task = make_task("load", locks=["disk"], retries=1, retry_delay=0, late_after=150)
    execution = controls.launch(task, "operator")
    for status in ("ok", "error"):
        clock.advance(seconds=10)
        (claimed,) = engine.claim()
        clock.advance(seconds=50)
        engine.finish(claimed, status, detail="Exit code 3.")
    clock.advance(seconds=10)
    (claimed,) = engine.claim()
    clock.advance(seconds=50)
    engine.sweep()
    controls.stop(execution, "operator")
    clock.advance(seconds=1)
    engine.finish(claimed, "stopped")
    assert lines(execution) == [
        "Queued",
        f"Waits for the lock disk, which execution {holder.pk} holds.",
        "Nothing holds it back any more.",
        "Attempt 1 started on tests",
        "Attempt 1 ended error Exit code 3.",
        "Attempt 2 started on tests",
        "It was still running when it should have ended.",
        "Stopped by operator.",
        "Attempt 2 ended stopped Stopped by operator.",
    ]


def test_a_workflow_ends_after_its_own_attempt(engine, clock):
    execution = controls.launch(make_task("load", blocking=[make_task("send")]), "operator")
    for status in ("ok", "error"):
        clock.advance(seconds=10)
        engine.finish(*engine.claim(), status)
    assert lines(execution)[2:] == ["Attempt 1 ended ok", "Ended warning The step send failed."]


def test_a_late_result_leaves_word_that_the_attempt_was_lost(engine, clock):
    execution = controls.launch(make_task("load"), "operator")
    (claimed,) = engine.claim()
    engine.finish(claimed, "lost")
    clock.advance(seconds=10)
    engine.finish(claimed)
    assert Attempt.objects.get().status == "ok"
    assert "Attempt 1 was lost until its result arrived now, late." in lines(execution)


@pytest.mark.parametrize("has_row", [True, False])
def test_an_attempt_that_version_0_1_0_ended_is_told_from_its_execution(engine, has_row):
    controls.launch(make_task("load"), "operator")
    engine.claim()
    if not has_row:
        Attempt.objects.all().delete()
    Execution.objects.update(status="error", finished_at=timezone.now(), detail="Exit code 1.")
    (attempt,) = attempts_of(Execution.objects.get(), 20)
    assert (attempt.status, str(attempt.coded_detail)) == ("error", "Exit code 1.")


def test_version_0_1_0_can_insert_an_attempt_beside_the_claims_row(engine):
    execution = controls.launch(make_task("load"), "operator")
    engine.claim()
    Attempt.objects.create(execution=execution, number=1, status="lost", finished_at=timezone.now())
    Execution.objects.update(status="queued")
    engine.finish(*engine.claim())
    assert [row.status for row in attempts_of(Execution.objects.get(), 20)] == ["lost", "ok"]


def test_events_go_with_their_execution_whichever_version_prunes_it(engine):
    task = make_task("load")
    _first, second, third = (controls.launch(task, "operator") for _ in range(3))
    Execution.objects.filter(pk=second.pk)._raw_delete("default")
    pruning.tidy()
    assert list(ExecutionEvent.objects.values_list("execution", flat=True)) == [third.pk]
    third.delete()
    assert not ExecutionEvent.objects.exists()


def test_the_upgrade_leaves_a_running_attempt_to_whoever_ends_it(engine):
    for name in ("ended", "running"):
        controls.launch(make_task(name), "operator")
    ended, running = engine.claim()
    engine.finish(ended)
    Attempt.objects.all().delete()
    migration = import_module("tasks.migrations.0011_a_row_for_each_attempt")
    with connection.cursor() as cursor:
        cursor.execute(migration.Migration.operations[0].sql)
    assert list(Attempt.objects.values_list("execution", "status")) == [(ended.pk, "ok")]
    assert lines(running) == ["Queued", "Attempt 1 started on tests"]
    engine.finish(running, "error")
    assert running.attempts.get().status == "error"
