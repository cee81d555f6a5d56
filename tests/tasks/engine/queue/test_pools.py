"""Pools, and locks as pools of one."""

import pytest

from tasks.engine import controls
from tasks.engine.controls import edits
from tasks.engine.queries import pool_usage
from tasks.engine.queue.shares import Shares
from tasks.models import Execution, Pool
from tests.support.factories import make_task


@pytest.fixture
def pool(db):
    return Pool.objects.create(name="db", size=3)


def launch(name, amount=None, **fields):
    uses = {"db": amount} if amount else {}
    return controls.launch(make_task(name, uses=uses, **fields), "operator")


def resize(pool, **fields):
    Pool.objects.filter(pk=pool.pk).update(**fields)
    edits.pools_saved()


def test_a_pool_is_never_overdrawn_and_a_large_share_is_not_starved(night, pool):
    for name, amount in (("a", 1), ("b", 1), ("big", "all"), ("c", 1), ("d", 2), ("e", 1)):
        launch(name, amount)
    assert night.running() == ["a", "b"]
    big = night.last("big")
    assert night.why("c") == f"Waits for 1 of the pool db, where execution {big.pk} is first."
    usage = pool_usage()[pool.pk]
    assert (usage.in_use, len(usage.waiting), big.blocked_by) == (2, 4, "pools")
    assert night.end("a") == ["b"]
    assert night.end("b") == ["big"]
    assert night.end("big") == ["c", "d"]


def test_a_task_that_needs_several_locks_gets_them_from_busy_ones(night):
    busy = [launch(name, locks=[name], overlap="queue").task for name in "abc"]
    launch("all", locks=list("abc"), priority="high")
    for task in busy:
        controls.launch(task, "operator")
    assert [night.end(name) for name in "abc"] == [["b", "c"], ["c"], ["all"]]
    assert night.end("all") == list("abc")


def test_a_waiter_that_is_stopped_gives_up_what_it_reserved(night, pool):
    launch("a", 1)
    big = launch("big", 3)
    launch("b", 1)
    controls.stop(big, "operator")
    assert night.running() == ["a", "b"]


def test_a_waiter_that_also_waits_for_its_turn_reserves_nothing(night, pool):
    launch("first", 3)
    twice = launch("twice", 2).task
    controls.launch(twice, "operator")
    launch("small", 1)
    assert night.end("first") == ["twice", "small"]


def test_nothing_is_reserved_against_the_steps_of_a_holder(night, pool):
    steps = [make_task("one"), make_task("two", uses={"db": 1}, locks=["bank"])]
    launch("night", 3, members=steps)
    night.running()
    launch("rival", 1, locks=["bank"], priority="high")
    assert night.end("one") == ["two"]
    assert night.end("two") == ["rival"]


def test_the_steps_of_workflows_that_hold_nothing_stand_in_one_line(engine, pool, monkeypatch):
    """Else each ending costs as much as the whole backlog of a workflow's runs."""
    load = make_task("load", uses={"db": 3}, overlap="allow")
    group = make_task("night", members=[load], overlap="allow")
    for _ in range(12):
        controls.launch(group, "operator")
    for root in engine.claim():
        engine.run(root)
    first, second, *behind = Execution.objects.filter(task=load).order_by("pk")
    assert engine.claim() == [first]
    asked, obstacle = set(), Shares.obstacle
    monkeypatch.setattr(
        Shares, "obstacle", lambda self, claim: asked.add(claim.pk) or obstacle(self, claim)
    )

    first.refresh_from_db()
    engine.finish(first)

    assert (asked, engine.claim()) == ({second.pk, behind[0].pk}, [second])


def test_size_0_holds_everyone_until_it_is_raised(night, pool):
    resize(pool, size=0)
    for number in range(12):
        launch(f"t{number}", 1, locks=["bank"] * (not number))
    launch("other", locks=["bank"])
    assert night.running() == ["other"]
    assert night.why("t1") == "Waits for 1 of the pool db, whose size is 0."
    resize(pool, size=11)
    assert len(night.running()) == 11


def test_a_renamed_pool_still_counts_its_holders(night, pool):
    launch("first", 3)
    resize(pool, name="warehouse")
    controls.launch(make_task("second", uses={"warehouse": 1}), "operator")
    assert night.running() == ["first"]


@pytest.mark.parametrize(("size", "running"), [(0, ["a"]), (2, ["a", "b"])])
def test_shrinking_a_pool_holds_those_that_only_waited_for_a_slot(night, pool, size, running):
    launch("a", 1)
    night.running()
    launch("b", 1)
    launch("c", 1)
    resize(pool, size=size)
    assert night.running() == running
    resize(pool, size=3)
    assert night.running() == ["a", "b", "c"]


def test_a_step_does_not_reserve_what_its_workflow_holds_for_it(night, pool):
    launch("busy", locks=["bank"])
    launch("night", 2, members=[make_task("send", uses={"db": 2}, locks=["bank"])])
    night.running()
    launch("small", 1)
    assert night.running() == ["busy", "small"]


@pytest.mark.parametrize(("priority", "first"), [("low", "urgent"), ("high", "waiter")])
def test_a_waiter_and_the_next_in_turn_share_one_line_at_an_ending(night, pool, priority, first):
    whole = {"uses": {"db": "all"}}
    urgent = make_task(
        "urgent", schedules=[{"times": ["01:00", "02:00"]}], overlap="queue", **whole
    )
    make_task(
        "waiter", schedules=[{"times": ["01:00"]}], waits_for=[urgent], priority=priority, **whole
    )
    night.at("2027-01-04 01:00")
    night.at("2027-01-04 02:00")
    assert night.end("urgent") == [first]
