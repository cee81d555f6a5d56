"""A new start of the day, or a new zone, gives what was scheduled new dates."""

from datetime import date, time

import pytest

from calendars.business_days import BusinessDays
from tasks.engine import controls
from tasks.engine.controls import pruning, redating
from tasks.models import Execution, Standing, Task
from tasks.outlook.forecast import Forecast, Span
from tests.support.clock import at
from tests.support.definitions import apply, save

NIGHTLY = {"name": "night", "command": "true", "schedules": [{"times": ["02:00"]}]}
STEP = {"name": "step", "command": "true"}


@pytest.fixture(autouse=True)
def monday_noon(engine, clock, monkeypatch):
    clock.set("2027-01-04 12:00")
    monkeypatch.setattr(pruning, "PAUSE", 0)


@pytest.fixture
def work_at(engine, clock):
    def work_at(*moments):
        for moment in moments:
            clock.set(f"2027-01-{moment}")
            engine.plan()
            while claimed := engine.claim():
                for execution in claimed:
                    engine.finish(execution)

    return work_at


def named(name):
    return Task.objects.get(name=name)


def dates(name):
    return [row.business_date.day for row in named(name).executions.order_by("pk")]


def record(name):
    rows = named(name).standings.order_by("date", "due_at")
    return [(row.date.day, row.reason or row.status) for row in rows]


@pytest.mark.parametrize("edit", [{"day_starts": "07:00"}, {"time_zone": "America/Lima"}])
def test_scheduled_executions_move_with_their_steps_and_others_stay(work_at, edit):
    night = NIGHTLY | {"dependencies": ["step"]}
    apply(tasks=[night, STEP])
    work_at("05 02:00", "06 02:00")
    controls.launch(named("night"), "ana")
    controls.run_again(named("step").executions.earliest("pk"), "ana")
    work_at("06 02:01")
    new_days = {named("night").pk: BusinessDays(named("night").zone, time(7))}
    assert redating.count_redated(new_days) == 4
    assert dates("night") == [5, 6, 6]

    save(night | edit)
    assert (dates("night"), dates("step")) == ([4, 5, 6], [4, 5, 4, 6])
    assert record("night") == record("step") == [(4, "ok"), (5, "ok"), (6, "ok")]


def test_the_record_of_pruned_workflows_moves_but_not_that_of_another_workflow(work_at, clock):
    night = NIGHTLY | {"dependencies": ["step"], "log": "failures"}
    apply(tasks=[night, night | {"name": "other", "schedules": [{"times": ["03:00"]}]}, STEP])
    work_at("05 02:00", "05 03:00")
    clock.advance(minutes=1)
    pruning.prune()
    assert not Execution.objects.exists()
    save(night | {"day_starts": "07:00"})
    assert (record("night"), record("other")) == ([(4, "ok")], [(5, "ok")])
    assert record("step") == [(4, "ok"), (5, "ok")]


def test_a_step_of_two_workflows_with_one_due_time_has_a_row_for_each_date(work_at):
    night = NIGHTLY | {"dependencies": ["step"]}
    apply(tasks=[night, night | {"name": "other"}, STEP])
    work_at("05 02:00")
    save(night | {"day_starts": "07:00"})
    assert record("step") == [(4, "ok"), (5, "ok")]
    save(night)
    assert record("step") == [(5, "ok")]
    assert named("step").standings.get().execution_id == Execution.objects.latest("pk").pk


def test_a_merged_skip_is_divided_among_the_new_dates(work_at):
    night = NIGHTLY | {"schedules": [{"times": ["02:00"], "weekdays": "mon-fri"}]}
    save(night)
    work_at("11 12:00")
    assert record("night") == [(day, "missed") for day in (5, 6, 7, 8, 11)]
    save(night | {"day_starts": "07:00"})
    assert record("night") == [(day, "missed") for day in (4, 5, 6, 7, 10)]


def test_a_project_takes_along_the_tasks_that_have_no_start_of_their_own(work_at):
    weekdays = NIGHTLY | {"schedules": [{"times": ["02:00"], "weekdays": "mon-fri"}]}
    apply(tasks=[weekdays, weekdays | {"name": "own", "day_starts": "00:00"}])
    work_at("05 02:00", "06 02:00", "07 02:00", "08 02:00", "08 12:00")
    project = named("night").project
    assert redating.count_redated_in(project, time(7)) == 4
    apply(projects=[{"name": "default", "day_starts": "07:00"}])
    assert named("night").schedules.get().next_due_at == at("2027-01-09 02:00")
    work_at("09 02:00", "11 02:00", "12 02:00")
    assert dates("night") == [4, 5, 6, 7, 8, 11]
    assert dates("own") == [5, 6, 7, 8, 11, 12]


def test_an_unplanned_due_time_that_the_edit_removes_is_recorded_as_missed(work_at, clock):
    night = NIGHTLY | {"schedules": [{"times": ["02:00"], "weekdays": "mon-fri"}], "missed": "all"}
    clock.set("2027-01-07 12:00")
    save(night)
    clock.set("2027-01-11 12:00")
    save(night | {"day_starts": "07:00"})
    work_at("11 12:00")
    skip = Execution.objects.get()
    assert (skip.reason, skip.skip_count, skip.date.day) == ("missed", 2, 7)
    assert record("night") == [(7, "missed"), (10, "missed")]


def test_a_queued_waiter_is_judged_by_its_new_date(work_at, engine):
    feed = {"name": "feed", "command": "true"}
    night = NIGHTLY | {"waits_for": ["feed"]}
    apply(tasks=[feed, night])
    controls.launch(named("feed"), "ana")
    work_at("04 12:00", "05 02:00")
    waiter = named("night").executions.get()
    assert waiter.blocked_by == "waits"
    save(night | {"day_starts": "07:00"})
    assert engine.claim() == [waiter]


def test_a_waiter_hears_of_what_moves_to_its_date(work_at, engine):
    load = {"name": "load", "command": "true", "waits_for": ["night"]}
    apply(tasks=[NIGHTLY, load])
    work_at("05 02:00")
    waiter = controls.launch(named("load"), "ana", date=date(2027, 1, 4))
    assert engine.claim() == []
    save(NIGHTLY | {"day_starts": "07:00"})
    assert engine.claim() == [waiter]
    assert Standing.objects.get().date == date(2027, 1, 4)


def test_what_started_when_ready_moves_too_and_so_misses_no_night(work_at):
    ready = {"name": "load", "command": "true", "waits_for": ["night"], "start_when_ready": True}
    apply(NIGHTLY, ready | {"dependencies": ["step"]}, STEP)
    work_at("05 02:00")
    save(NIGHTLY | {"day_starts": "07:00"})
    work_at("06 02:00")
    assert dates("night") == dates("load") == dates("step") == [4, 5]
    assert record("load") == record("step") == [(4, "ok"), (5, "ok")]


def test_the_forecast_tells_apart_equal_schedules_whose_days_start_differently():
    friday = NIGHTLY | {"schedules": [{"times": ["02:00"], "weekdays": "fri"}]}
    apply(friday, friday | {"name": "late", "day_starts": "07:00"})
    names = dict(Task.objects.values_list("pk", "name"))
    forecast = Forecast(names, Span(at("2027-01-05"), at("2027-01-11")), at("2027-01-05"))
    runs = {names[pk]: [run.expected_start for run in each] for pk, each in forecast.runs.items()}
    assert runs == {"night": [at("2027-01-08 02:00")], "late": [at("2027-01-09 02:00")]}
