"""A claim was committed, but its answer never reached the worker, which takes it back."""

from tasks.engine import controls
from tasks.engine.controls import attempts, holds, skipping
from tasks.models import Execution, Task
from tests.support.definitions import save
from tests.support.factories import make_task


def launch(name, **options):
    return controls.launch(make_task(name, **options), "ann")


def take_back(engine, *started):
    attempts.take_back(engine.worker.pk, {(each.pk, each.attempt) for each in started})


def test_only_the_claim_that_was_never_started_is_taken_back(engine):
    launch("started")
    unheard = launch("unheard")
    started, _ = sorted(engine.claim(), key=lambda execution: execution.pk)
    take_back(engine, started)
    assert [(row.pk, row.attempt) for row in engine.claim()] == [(unheard.pk, 1)]


def test_a_repeat_is_taken_back_while_the_worker_still_runs_the_lost_attempt(engine):
    launch("load", repeatable=True)
    (lost,) = engine.claim()
    engine.finish(lost, "lost")
    engine.claim()
    take_back(engine, lost)
    assert [row.attempt for row in engine.claim()] == [2]


def test_a_stop_since_the_claim_is_heeded(engine):
    execution = launch("load")
    engine.claim()
    controls.stop(execution, "ann")
    take_back(engine)
    assert engine.claim() == []
    assert Execution.objects.values_list("status", "detail").get() == ("stopped", "Stopped by ann.")


def test_a_deactivation_since_the_claim_is_heeded(engine):
    launch("load")
    engine.claim()
    controls.set_active([Task.objects.get()], False)
    take_back(engine)
    assert Execution.objects.values_list("status", "reason").get() == ("skipped", "inactive")


def test_a_lock_that_was_added_since_the_claim_is_heeded(engine):
    launch("holder", locks=["disk"])
    (holder,) = engine.claim()
    execution = launch("load")
    engine.claim()
    save({"name": "load", "command": "true", "locks": ["disk"]})
    take_back(engine, holder)
    assert engine.claim() == []
    engine.finish(holder)
    assert engine.claim() == [execution]


def test_a_skip_since_the_claim_is_heeded(engine):
    execution = launch("load", overlap="allow")
    engine.claim()
    # A date on which everything has started cannot be skipped.
    controls.launch(execution.task, "ann")
    skipping.skip_date(execution.task, execution.business_date, "bob")
    take_back(engine)
    assert engine.claim() == []
    assert Execution.objects.get(pk=execution.pk).reason == "not_needed"


def test_one_that_was_held_since_the_claim_gives_up_its_locks(engine):
    held = launch("load", locks=["disk"])
    engine.claim()
    rival = launch("rival", locks=["disk"])
    holds.hold(held.task, None, "bob")
    take_back(engine)
    assert engine.claim() == [rival]
