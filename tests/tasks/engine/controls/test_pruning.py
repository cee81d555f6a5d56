import pytest

from tasks.engine import controls
from tasks.engine.controls import pruning
from tasks.engine.queries import why
from tasks.models import Execution, OutputChunk, Tally, Task, TaskState
from tests.support.clock import at
from tests.support.factories import make_task


@pytest.fixture
def prune(clock):
    def prune():
        clock.advance(seconds=10)
        pruning.prune()

    return prune


def end_as(engine, clock, task, *statuses):
    for status in statuses:
        controls.launch(task, "operator")
        (running,) = engine.claim()
        clock.advance(seconds=4)
        engine.finish(running, status)


def stored(task):
    return list(task.executions.order_by("pk").values_list("status", flat=True))


def test_successes_do_not_push_out_a_failure(engine, clock, prune):
    task = make_task("busy", keep=2)
    end_as(engine, clock, task, "error", "skipped", "ok", "ok", "warning", "ok")
    prune()
    assert stored(task) == ["error", "skipped", "warning", "ok"]
    assert TaskState.objects.get().average_seconds == 4
    assert Tally.objects.get(status="ok").count == 3


def test_logging_failures_leaves_only_the_tally_of_a_success(engine, clock, prune):
    task = make_task("quiet", log="failures")
    end_as(engine, clock, task, "ok", "error", "ok")
    pruning.prune()
    assert stored(task) == ["error", "ok"]
    prune()
    assert (stored(task), Tally.objects.get(status="ok").count) == (["error"], 2)


def test_a_workflow_goes_whole_with_all_that_belongs_to_it(engine, prune):
    step = make_task("step", "echo step", keep=1)
    task = make_task("root", "echo root", keep=10, blocking=[step])
    for _ in range(30):
        controls.launch(task, "operator")
    engine.run_all()
    prune()
    assert (len(stored(task)), len(stored(step)), OutputChunk.objects.count()) == (10, 10, 20)


def test_a_live_workflow_and_an_unresolved_loss_are_spared(engine, clock, prune):
    task = make_task("a", keep=0, non_blocking=[make_task("b")], warn_on_dependency_error=False)
    end_as(engine, clock, task, "ok")
    prune()
    lost = engine.finish(*engine.claim(), "lost", may_be_running=True)
    prune()
    assert Execution.objects.count() == 2
    controls.stop(lost, "operator")
    prune()
    assert Execution.objects.count() == 0


def test_why_knows_what_was_pruned(engine, clock, prune):
    task = make_task("hourly", keep=1, schedules=[{"cron": "0 * * * *"}])
    for hour in (1, 2):
        clock.set(f"2027-01-04 0{hour}:00")
        engine.plan()
        engine.finish(*engine.claim())
    prune()
    assert "older than what is kept" in why(task, at("2027-01-04 01:00"))


def test_a_deleted_task_frees_its_name_at_once_and_goes_later(engine, clock, prune):
    task = make_task("old")
    end_as(engine, clock, task, "ok")
    controls.delete([task])
    new = make_task("old")
    prune()
    pruning.tidy()
    assert list(Task.with_deleted.all()) == [new]


def test_workflows_with_many_steps_are_deleted_in_separate_transactions(night, prune, monkeypatch):
    monkeypatch.setattr(pruning, "STEPS_PER_BATCH", 4)
    task = make_task("load", for_each={"values": ["a", "b"]}, keep=0)
    for _ in range(3):
        controls.launch(task, "operator")
        night.end("a")
        night.end("b")
    left = []
    monkeypatch.setattr(pruning.time, "sleep", lambda _: left.append(Execution.objects.count()))
    prune()
    assert left[:2] == [3, 0]
