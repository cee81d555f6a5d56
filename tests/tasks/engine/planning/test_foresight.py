"""Runs that are drafted ahead of their due time are stored exactly as if they had not been."""

from datetime import date, time

import pytest
from django.db import transaction

from calendars.models import Calendar
from tasks.engine import controls
from tasks.engine.controls import holds, ticks
from tasks.engine.planning import planner
from tasks.models import Deadline, Execution, Schedule, Task
from tests.support.clock import at
from tests.support.factories import make_task

DUE = at("2027-01-05T06:00")
AT_SIX = {"cron": "0 6 * * *"}
TASKS = {
    "plain": {},
    "urgent": {"priority": "high", "locks": ["ledger"], "late_after": 60, "deadline": time(7)},
    "punctual": {"start_within": 0},
    "often": {"schedules": [{"every": "1s", "start": DUE.isoformat()}], "start_within": 60},
    "once": {"schedules": [{"at": DUE.isoformat()}]},
    "twice": {"schedules": [AT_SIX, {"cron": "0 6 5 * *"}]},
    "everywhere": {"run_on": "every"},
    "paused": {"paused_at": at("2027-01-04T12:00")},
    "skipping": {"skip_next_by": "operator"},
    "watching": {"launch": "file"},
}


def tasks():
    return Task.objects.all()


CHANGES = {
    "nothing": lambda: None,
    "pause": lambda: controls.pause(tasks()),
    "unpause": lambda: controls.unpause(tasks()),
    "skip next": lambda: controls.skip_next(tasks().get(name="plain"), "operator"),
    "deactivate": lambda: controls.set_active(tasks(), False),
    "hold": lambda: [holds.hold(task, None, "operator") for task in tasks()],
    "launch": lambda: controls.launch(tasks().get(name="plain"), "operator"),
    "standby": lambda: controls.set_standby(True),
    "priority": lambda: tasks().update(priority="low"),
    "day start": lambda: tasks().update(project_day_starts=time(7)),
    "values": lambda: Schedule.objects.update(parameters={"region": "north"}),
    "holiday": lambda: Calendar.objects.get().dates.create(date=date(2027, 1, 5), name="Feast"),
}


@pytest.fixture
def foresight(engine, clock):
    clock.set("2027-01-05T05:59:59.8")
    calendar = Calendar.objects.create(name="office")
    for name, fields in TASKS.items():
        make_task(name, calendar=calendar, **{"schedules": [AT_SIX]} | fields)
    return ticks.foresee(DUE)


def planned(foresight):
    """All that planning stores, less the ids that PostgreSQL does not hand out again."""
    with transaction.atomic():
        ticks.plan(foresight)
        tables = [
            model.objects.order_by("pk").values() for model in (Execution, Deadline, Schedule)
        ]
        stored = [[row | {"id": None} for row in rows] for rows in tables]
        transaction.set_rollback(True)
    return stored


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_just_before_the_due_time_counts(foresight, clock, change):
    CHANGES[change]()
    clock.set("2027-01-05T06:00:00.002")
    assert planned(foresight) == planned(None)


@pytest.mark.parametrize("now", ["05:59:59.9", "06:00:00", "06:00:01", "06:01:00.1"])
def test_it_holds_however_early_or_late_the_planner_comes(foresight, clock, now):
    clock.set(f"2027-01-05T{now}")
    assert planned(foresight) == planned(None)


def test_a_transaction_that_failed_leaves_nothing_outdated_for_the_next(foresight, clock):
    clock.set(DUE)
    assert planned(foresight) == planned(foresight)


def test_what_another_worker_has_planned_is_not_planned_again(foresight, clock):
    clock.set(DUE)
    ticks.plan()
    count = Execution.objects.count()
    ticks.plan(foresight)
    assert Execution.objects.count() == count


def test_only_the_unusual_tasks_are_left_for_the_due_time(foresight, clock, monkeypatch):
    left, plan_task = set(), planner._plan_task
    monkeypatch.setattr(
        planner, "_plan_task", lambda task, *more: left.add(task.name) or plan_task(task, *more)
    )
    assert not Execution.objects.exists()
    clock.set(DUE)
    ticks.plan(foresight)
    assert left == {"twice", "everywhere", "paused", "skipping", "watching"}


def test_a_draft_is_not_stored_before_its_time(foresight, clock):
    Schedule.objects.update(next_due_at=at("2027-01-05T05:59:59"))
    assert planned(ticks.foresee(DUE)) == planned(None)
