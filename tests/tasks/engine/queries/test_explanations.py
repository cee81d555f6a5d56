"""`why` gives the cause that holds for the very time that it is asked about."""

import pytest

from tasks.engine import controls
from tasks.engine.controls import backfills
from tasks.engine.queries import why
from tasks.models import Project
from tests.support.clock import at
from tests.support.factories import make_task
from tests.tasks.engine.lifecycle.test_workflow import drive
from tests.tasks.engine.planning.test_planner import DAILY, HOURLY, calendar_with

pytestmark = pytest.mark.usefixtures("engine", "clock")


def plan_at(engine, clock, moment, **outcomes):
    clock.set(f"2027-01-{moment}")
    engine.plan()
    drive(engine, outcomes)


def test_a_step_that_was_not_reached_is_explained_by_its_workflow(engine, clock):
    deliver = make_task("deliver")
    load = make_task("load", blocking=[deliver])
    make_task("night", members=[load], schedules=DAILY, calendar=calendar_with(5))
    plan_at(engine, clock, "04 06:00", load="error")
    plan_at(engine, clock, "05 06:00")
    failed, closed = (why(deliver, at(f"2027-01-0{day} 06:00")) for day in (4, 5))
    assert failed.startswith("deliver is a step of load, which has not launched it")
    assert "ended error" in failed
    assert "night: 2027-01-05 06:00:00 UTC was skipped (holiday)" in closed


def test_a_workflow_of_another_project_is_not_named():
    step = make_task("step")
    make_task(
        "payroll", blocking=[step], schedules=DAILY, project=Project.objects.create(name="hr")
    )
    told = why(step, at("2027-01-04 06:00"))
    assert told == "step has no schedule: it runs as a step, or when it is launched."


def test_a_later_standby_is_not_blamed_for_an_outage(engine, clock):
    task = make_task("daily", schedules=DAILY)
    clock.set("2027-01-04 09:00")
    controls.set_standby(True)
    assert "no worker ran then" in why(task, at("2027-01-04 06:00"))
    clock.set("2027-01-04 10:00")
    controls.set_standby(False)
    engine.plan()
    assert why(task, at("2027-01-04 06:00")).endswith("records. No worker planned it in time.")


def test_a_record_of_an_outage_and_a_standby_says_when_the_standby_was(engine, clock):
    task = make_task("hourly", schedules=HOURLY)
    for moment, on in [("01:30", True), ("02:30", False)]:
        clock.set(f"2027-01-04 {moment}")
        controls.set_standby(on)
    engine.plan()
    assert task.executions.get().detail == (
        "No worker planned it in time. The scheduler was on standby"
        " from 2027-01-04 01:30:00 UTC until 2027-01-04 02:30:00 UTC."
    )


@pytest.mark.parametrize("day", [4, 5])
def test_only_the_days_own_holiday_is_named(engine, clock, day):
    task = make_task("daily", schedules=DAILY, calendar=calendar_with(4, 5))
    plan_at(engine, clock, "05 06:00")
    assert why(task, at(f"2027-01-0{day} 06:00")).endswith(f"records. Feast {day}.")


def test_a_skipped_day_that_was_backfilled_says_so(engine, clock):
    task = make_task("daily", schedules=DAILY)
    plan_at(engine, clock, "05 12:00")
    (later,) = backfills.backfill(task, at("2027-01-05"), at("2027-01-06"), "operator")
    drive(engine)
    told = why(task, at("2027-01-05 06:00"))
    assert told.endswith(f"It was later backfilled as execution {later.pk}, which ended ok.")
    assert "backfilled" not in why(task, at("2027-01-04 06:00"))


def test_a_coming_time_that_will_be_skipped_says_so():
    task = make_task("daily", schedules=DAILY)
    controls.pause([task], until=at("2027-01-05"))
    controls.skip_next(task, "operator")
    paused, skipped, runs = (why(task, at(f"2027-01-0{day} 06:00")) for day in (4, 5, 6))
    assert paused.endswith("the task is paused until 2027-01-05 00:00:00 UTC.")
    assert skipped.endswith("It will be skipped, as operator has asked.")
    assert runs.endswith("still to come.")


def test_without_a_time_it_tells_how_things_stand(night):
    extract = make_task("extract", schedules=[{"times": ["02:00"]}])
    load = make_task("load", schedules=[{"times": ["02:00"]}], waits_for=[extract])
    publish = make_task("publish", waits_for=[extract], start_when_ready=True)
    coming = "02:00:00 UTC is a due time that is still to come."
    assert why(extract) == f"It has not run yet. 2027-01-04 {coming}"

    night.clock.set("2027-01-04 02:10")
    assert why(extract).startswith("2027-01-04 02:00:00 UTC has not been planned: no worker")

    night.at("2027-01-04 02:00")
    night.end("extract", "error")
    night.at("2027-01-04 03:00")
    failed, waiting = night.last("extract").pk, night.last("load").pk
    assert why(extract) == (
        f"2027-01-04 02:00:00 UTC ran as execution {failed} and ended error. 2027-01-05 {coming}"
    )
    assert why(load).startswith(
        f"2027-01-04 02:00:00 UTC is execution {waiting}, which is queued. load waits for extract"
    )
    assert why(publish).startswith("It has not been launched for 2027-01-04. publish waits for")

    by_hand = controls.launch(extract, "operator")
    night.end("extract")
    assert why(extract).startswith(f"2027-01-04 03:00:00 UTC ran as execution {by_hand.pk} and")


def test_without_a_time_a_step_is_explained_by_its_workflows_last_due_time(night):
    deliver = make_task("deliver")
    make_task("load", schedules=[{"times": ["02:00"]}], blocking=[deliver])
    assert why(deliver) == "It has not run yet."
    night.at("2027-01-04 02:00")
    night.end("load", "error")
    night.at("2027-01-04 03:00")
    assert "load: 2027-01-04 02:00:00 UTC ran as execution" in why(deliver)
