"""What a result or a due time queues is claimed in the same transaction."""

from functools import partial
from types import SimpleNamespace

import pytest
from django.db import OperationalError, connection
from django.utils import timezone

from tasks import wakeup
from tasks.engine import controls
from tasks.engine.controls import attempts, holds, ticks
from tasks.models import Attempt, Execution, Task
from tasks.runtime.results import Result
from tasks.worker.dispatcher import Dispatcher
from tasks.worker.writer import Writer
from tests.support.factories import make_task


@pytest.fixture
def worker(engine):
    """Its slots run nothing. They note each start, and how deep in transactions it came."""
    started, depth = [], len(connection.atomic_blocks)

    def start(_attempt, spec):
        assert len(connection.atomic_blocks) == depth, "started before the commit"
        started.append(spec.task.name)

    slots = SimpleNamespace(free=2, start=start)
    dispatcher = Dispatcher(engine.worker, slots, Writer())
    return SimpleNamespace(slots=slots, dispatcher=dispatcher, started=started, may_claim=True)


@pytest.fixture
def end_first_step(engine, worker, django_capture_on_commit_callbacks):
    steps = [make_task("first"), make_task("second")]
    controls.launch(make_task("night", members=steps), "operator")
    engine.finish(*engine.claim())
    (first,) = engine.claim()
    result = Result(first.pk, 1, engine.worker.pk, "ok", timezone.now())

    def end():
        wakeup.alarm.clear()
        claiming = partial(worker.dispatcher.claiming_transaction, lambda: worker.may_claim)
        with django_capture_on_commit_callbacks(execute=True):
            attempts.finish([result], claiming)
        steps = Execution.objects.exclude(parent=None).order_by("pk")
        return [(row.status, row.attempt) for row in steps]

    return end


def fail(*_):
    raise OperationalError("gone")


def test_the_next_step_starts_without_the_dispatchers_thread(worker, end_first_step):
    assert end_first_step() == [("ok", 1), ("running", 1)]
    assert (worker.started, wakeup.alarm.is_set()) == (["second"], False)


def test_a_step_that_is_held_is_not_claimed(worker, end_first_step):
    holds.hold(Task.objects.get(name="second"), None, "operator")
    assert (end_first_step(), worker.started) == ([("ok", 1), ("queued", 0)], [])


def test_the_last_slot_goes_to_what_is_more_urgent(worker, end_first_step):
    controls.launch(make_task("urgent", priority="high"), "operator")
    worker.slots.free = 1
    assert end_first_step() == [("ok", 1), ("queued", 0)]
    assert (worker.started, wakeup.alarm.is_set()) == (["urgent"], True)


@pytest.mark.parametrize(
    "hinder",
    [
        lambda worker: setattr(worker, "may_claim", False),
        lambda worker: setattr(worker.slots, "free", 0),
        lambda worker: worker.dispatcher.claiming.acquire(),
    ],
    ids=["stopping", "no slot", "another thread is claiming"],
)
def test_what_cannot_be_claimed_now_is_left_to_the_dispatcher(worker, end_first_step, hinder):
    hinder(worker)
    assert end_first_step() == [("ok", 1), ("queued", 0)]
    assert (worker.started, wakeup.alarm.is_set()) == ([], True)


def test_a_claim_that_fails_is_undone_and_the_result_stored(worker, end_first_step, monkeypatch):
    claim = attempts.claim
    monkeypatch.setattr(attempts, "claim", lambda *arguments: fail(claim(*arguments)))
    assert end_first_step() == [("ok", 1), ("queued", 0)]
    assert (worker.started, wakeup.alarm.is_set()) == ([], True)


def test_a_step_that_was_claimed_and_not_started_starts_once(worker, end_first_step, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(attempts, "load_specs", fail)
        assert end_first_step() == [("ok", 1), ("running", 1)]
    assert (worker.started, wakeup.alarm.is_set()) == ([], True)
    worker.dispatcher.dispatch()
    assert worker.started == ["second"]
    assert Attempt.objects.filter(execution__task__name="second").count() == 1


def test_a_due_time_is_claimed_as_it_is_planned(clock, worker):
    make_task("load", schedules=[{"cron": "* * * * *"}])
    clock.advance(seconds=60)
    ticks.plan(transaction=partial(worker.dispatcher.claiming_transaction, lambda: True))
    assert (worker.started, Execution.objects.get().status) == (["load"], "running")


def test_work_that_is_left_running_is_not_taken_for_a_claim_that_never_started(engine, worker):
    for name in ("left", "unheard"):
        controls.launch(make_task(name), "operator")
    left, _unheard = engine.claim()
    worker.slots.runs, worker.slots.leave = lambda: [SimpleNamespace(execution=left)], bool
    worker.dispatcher.is_unsure = True
    assert worker.dispatcher.leave_runs() == 1
    worker.dispatcher.take_back_claims()
    assert [row.status for row in Execution.objects.order_by("pk")] == ["running", "queued"]
