"""Workflows that block each other for good are told from those that merely wait."""

import pytest

from tasks.engine import controls
from tasks.engine.planning.deadlock_watch import DeadlockWatch
from tasks.models import ExecutionEvent, Pool, Task
from tests.support.factories import make_task


@pytest.fixture
def deadlocked(night):
    watch = DeadlockWatch()

    def check():
        night.running()
        watch.check()
        events = ExecutionEvent.objects.filter(code="deadlocked").order_by("execution")
        return [event.execution.task.name for event in events]

    return check


def launch(*tasks):
    return [controls.launch(task, "operator") for task in tasks]


def workflow(name, holds, needs):
    """It holds one thing, and after its first step needs another."""
    steps = [make_task(f"{name}-1"), make_task(f"{name}-2", **needs)]
    return make_task(name, members=steps, **holds)


def test_workflows_that_hold_each_others_locks_are_told_once(night, deadlocked):
    a, _b = launch(
        workflow("a", {"locks": ["x"]}, {"locks": ["y"]}),
        workflow("b", {"locks": ["y"]}, {"locks": ["x"]}),
    )
    launch(make_task("victim", locks=["x"]))
    night.end("a-1")
    assert deadlocked() == []
    night.end("b-1")
    assert deadlocked() == ["a-2", "b-2"]
    launch(make_task("other"))
    assert deadlocked() == ["a-2", "b-2"]
    controls.stop(a, "operator")
    assert "b-2" in night.end("victim")


@pytest.mark.parametrize(("size", "told"), [(2, ["a-2", "b-2"]), (3, [])])
def test_workflows_that_fill_a_pool_and_need_more_of_it(night, deadlocked, size, told):
    Pool.objects.create(name="db", size=size)
    launch(*(workflow(name, {"uses": {"db": 1}}, {"uses": {"db": 2}}) for name in "ab"))
    night.end("a-1")
    night.end("b-1")
    found = deadlocked()
    assert bool(found) == bool(told)
    assert set(found) <= set(told)


def test_a_step_that_waits_for_a_task_which_needs_its_workflows_lock(night, deadlocked):
    extract = make_task("extract", locks=["db"])
    launch(workflow("night", {"locks": ["db"]}, {"waits_for": [extract]}))
    night.end("night-1")
    assert deadlocked() == []
    launch(extract)
    assert sorted(deadlocked()) == ["extract", "night-2"]


def test_a_closed_pool_is_no_deadlock(night, deadlocked):
    Pool.objects.create(name="db", size=0)
    launch(workflow("night", {"locks": ["x"]}, {"uses": {"db": 1}}), make_task("b", locks=["x"]))
    night.end("night-1")
    assert deadlocked() == []


def test_a_reservation_gives_way_where_it_would_close_a_cycle(night, deadlocked):
    shared = make_task("shared", members=[make_task("first"), make_task("send", locks=["y"])])
    launch(shared)
    night.running()
    launch(make_task("holder", locks=["x"], members=[shared]), make_task("both", locks=["x", "y"]))
    assert night.end("first") == []
    assert deadlocked() == []
    assert night.running() == ["send"]


def test_a_resume_that_queues_behind_the_date_that_waits_for_it(night, deadlocked):
    step = make_task("post")
    step.waits.create(entry=0, awaited=step, date="previous")
    Task.objects.filter(pk=step.pk).update(has_needs=True)
    make_task("night", members=[step], schedules=[{"times": ["01:00"]}])
    night.at("2027-01-04 01:00:00")
    night.end("post", "error")
    monday = night.last("night")
    night.at("2027-01-05 01:00:00")
    assert deadlocked() == []
    controls.resume(monday, "operator")
    assert deadlocked() == ["post", "night"]


@pytest.mark.parametrize(("lock", "told"), [("db", ["load", "feeds"]), ("other", [])])
def test_a_step_that_waits_for_a_step_of_a_blocked_workflow(night, deadlocked, lock, told):
    extract = make_task("extract")
    feeds = make_task("feeds", members=[extract], locks=[lock])
    load = make_task("load", waits_for=[extract])
    launch(make_task("busy", locks=["other"]), make_task("night", members=[load], locks=["db"]))
    night.running()
    launch(feeds)
    assert deadlocked() == told


def test_a_deadlock_that_resizing_a_pool_leaves_is_found(night, deadlocked, clock):
    Pool.objects.create(name="db", size=2)
    launch(*(workflow(name, {"uses": {"db": 1}}, {"uses": {"db": 2}}) for name in "ab"))
    night.running()
    Pool.objects.update(size=0)
    night.end("a-1")
    night.end("b-1")
    assert deadlocked() == []
    Pool.objects.update(size=2)
    clock.advance(seconds=10)
    assert deadlocked() == ["a-2", "b-2"]
