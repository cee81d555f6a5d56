from datetime import timedelta
from types import SimpleNamespace

from tasks.db.lock import engine_transaction
from tasks.models import Execution
from tasks.worker import planning
from tasks.worker.gathering import Gathering
from tests.support.clock import at
from tests.support.factories import make_task


def rounds(gathering, *results):
    return [gathering.goes_on(count, now=index / 4) for index, count in enumerate(results)]


def test_a_trickle_of_results_is_stored_at_each_round():
    assert rounds(Gathering(), 0, 10, 49) == [False] * 3


def test_results_gather_only_while_the_burst_lasts():
    assert rounds(Gathering(), 100, 200, 210, 60) == [True, True, False, True]


def test_a_long_burst_is_stored_in_parts():
    assert rounds(Gathering(), *range(100, 800, 100), 100) == [*[True] * 6, False, True]


def test_nothing_gathers_around_a_due_time():
    gathering = Gathering()
    gathering.expect_due_time(now=0)
    assert rounds(gathering, 100, 100, 100) == [False, False, True]


def test_the_planner_warns_of_a_due_time_and_sleeps_until_it(db, clock, monkeypatch):
    events, due = [], at("2027-01-05T06:00")
    clock.set(due - timedelta(seconds=1))
    make_task("load", schedules=[{"cron": "0 6 * * *"}])

    def sleep(seconds):
        events.append(seconds)
        clock.advance(seconds=seconds)

    writer = SimpleNamespace(
        transaction=engine_transaction, expect_due_time=lambda: events.append("warned")
    )
    monkeypatch.setattr(planning, "time", SimpleNamespace(sleep=sleep))
    again_at = planning.plan_on_time(writer, is_stopping=lambda: False)
    assert (again_at, events) == (due - planning.LEAD, [])
    clock.set(again_at)
    again_at = planning.plan_on_time(writer, is_stopping=lambda: False)
    assert (again_at, events) == (due + timedelta(days=1) - planning.LEAD, ["warned", 0.25])
    assert Execution.objects.get().created_at == due
