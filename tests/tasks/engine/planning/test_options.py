"""A task's options and their defaults, from its definition to its executions."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import User

from tasks import output
from tasks.engine import controls, specs
from tasks.engine.controls import pruning
from tasks.models import Execution, SystemSettings, Tally, Task, TaskState
from tests.support.clock import at
from tests.support.definitions import apply

NIGHTLY = {"name": "load", "command": "true", "schedules": [{"cron": "0 2 * * *"}]}
CLOSED = {"name": "bank", "dates": [{"date": "2027-01-04", "name": "Stocktaking"}]}


def launch(name="load", **options):
    return controls.launch(Task.objects.get(name=name), "operator", **options)


def history(*columns):
    return list(Execution.objects.order_by("pk").values_list(*columns or ("status", "reason")))


def test_the_timeout_is_the_systems_unless_the_task_has_one_or_is_a_group(engine, clock):
    apply(
        {"name": "plain", "command": "true"},
        {"name": "own", "command": "true", "timeout": "1m"},
        {"name": "endless", "command": "true", "timeout": "none"},
        {"name": "group", "group": {"members": ["endless"]}},
    )
    ids = [Task.objects.get(name=name).pk for name in ("plain", "own", "endless")]
    assert [specs.load(ids)[pk].timeout for pk in ids] == [3 * 3600, 60, 0]

    launch("group")
    engine.finish(*engine.claim())
    engine.claim()
    clock.advance(days=2)
    engine.sweep()
    assert history("status", "stopped_by") == [("waiting", ""), ("running", "")]


def test_waiting_for_a_dependency_does_not_count_towards_the_timeout(engine, clock):
    parent = {"name": "load", "command": "true", "timeout": "1m", "dependencies": ["publish"]}
    apply(parent, {"name": "publish", "command": "true"})
    launch()
    engine.finish(*engine.claim())
    (step,) = engine.claim()
    clock.advance(hours=1)
    engine.sweep()
    engine.finish(step)
    assert history("status") == [("ok",), ("ok",)]


def test_ten_are_kept_unless_the_system_says_otherwise(engine, clock):
    apply(NIGHTLY)
    for keep, runs in [(10, 12), (3, 1)]:
        for _ in range(runs):
            launch()
            engine.finish(*engine.claim())
        clock.advance(minutes=1)
        pruning.prune()
        assert Execution.objects.count() == keep
        SystemSettings.objects.update(keep=3)


def test_a_tally_lasts_four_hundred_days(engine, clock):
    apply(NIGHTLY)
    launch()
    engine.finish(*engine.claim())
    for days, count in [(400, 1), (1, 0)]:
        clock.advance(days=days)
        pruning.tidy()
        assert Tally.objects.count() == count


@pytest.mark.parametrize(("keys", "user"), [({}, "batch"), ({"run_as": "ledger"}, "ledger")])
def test_run_as_is_recorded_and_given_to_a_maintain(engine, maintains, keys, user):
    maintains.write("@maintain(public=True)\ndef who(context): return context.user")
    User.objects.create_user("ledger")
    SystemSettings.objects.update(run_as="batch")
    apply({"name": "load", "maintain": "who"} | keys)
    launch()
    engine.run_all()
    assert history("run_as", "result") == [(user, user)]


def test_a_precondition_is_checked_before_each_attempt(engine, clock, tmp_path):
    file = tmp_path / "ready"
    apply(NIGHTLY | {"retries": 2, "preconditions": [{"file_exists": str(file)}]})
    execution = launch()
    engine.run_all()
    file.touch()
    for seconds, expected in [(59, ("queued", 1)), (1, ("ok", 2))]:
        clock.advance(seconds=seconds)
        engine.run_all()
        assert history("status", "attempt") == [expected]
    assert execution.attempts.get(number=1).phase == "precondition"


def test_an_unmet_postcondition_is_an_error_that_names_its_phase(engine):
    apply(NIGHTLY | {"command": "echo 0 rows", "postconditions": [{"output_lacks": "0 rows"}]})
    launch()
    engine.run_all()
    assert history("status", "phase", "exit_code") == [("error", "postcondition", 0)]


@pytest.mark.parametrize("mode", ["sequential", "parallel"])
def test_an_empty_group_is_ok_and_launches_its_dependency(engine, mode):
    group = {"name": "load", "group": {"mode": mode}, "dependencies": ["publish"]}
    apply(group, {"name": "publish", "command": "true"})
    launch()
    engine.run_all()
    assert history("task__name", "status") == [("load", "ok"), ("publish", "ok")]


def test_the_due_time_and_the_file_reach_every_step(engine):
    day = {"name": "day", "type": "date", "source": "variable", "value": "due-1d"}
    apply(
        {"name": "load", "group": {"members": ["middle"]}},
        {"name": "middle", "command": "true", "dependencies": ["last"]},
        {"name": "last", "command": 'echo "$day $DUELINE_FILE"', "parameters": [day]},
    )
    launch(due_at=at("2026-03-01 12:00"))
    Execution.objects.update(file="/in/a b.csv")
    engine.run_all()
    assert output.text(Execution.objects.get(task__name="last")) == "2026-02-28 /in/a b.csv\n"


@pytest.mark.parametrize(
    ("keys", "seconds", "expected"),
    [
        ({}, 60, ("queued", "")),
        ({}, 61, ("skipped", "missed")),
        ({"start_within": "1h"}, 3600, ("queued", "")),
        ({"start_within": "1h"}, 3601, ("skipped", "missed")),
    ],
)
def test_a_due_time_is_planned_only_within_its_allowance(engine, clock, keys, seconds, expected):
    apply(NIGHTLY | keys)
    clock.set(at("2027-01-04 02:00") + timedelta(seconds=seconds))
    engine.plan()
    assert history() == [expected]


def test_a_launch_by_hand_ignores_the_calendar(engine, clock):
    apply(NIGHTLY | {"calendar": "bank"}, calendars=[CLOSED])
    launch()
    engine.run_all()
    assert history() == [("ok", "")]


@pytest.mark.parametrize(("active", "expected"), [(True, "skipped"), (False, "queued")])
def test_an_inactive_calendar_is_ignored(engine, clock, active, expected):
    apply(NIGHTLY | {"calendar": "bank"}, calendars=[CLOSED | {"active": active}])
    clock.set("2027-01-04 02:00")
    engine.plan()
    assert history("status") == [(expected,)]


@pytest.mark.parametrize(("calendars", "attention"), [([], "late"), ([CLOSED], "")])
def test_a_file_that_never_came_is_late_only_after_an_open_day(
    engine, clock, tmp_path, calendars, attention
):
    task = NIGHTLY | {"watch": {"path": str(tmp_path)}, "deadline": "09:00"}
    apply(task | ({"calendar": "bank"} if calendars else {}), calendars=calendars)
    for moment in ("02:00", "09:00"):
        clock.set(f"2027-01-04 {moment}")
        engine.plan()
        engine.sweep()
    assert TaskState.objects.get().attention == attention


def test_a_worker_that_starts_in_a_repeated_hour_does_not_run_it_again(engine, clock):
    clock.set("2027-11-07 00:00-04:00")
    apply(NIGHTLY | {"time_zone": "America/New_York", "schedules": [{"cron": "30 1 * * *"}]})
    for moment in ("01:30-04:00", "01:10-05:00", "01:30-05:00"):
        clock.set(f"2027-11-07 {moment}")
        engine.plan()
    assert history("due_at", "skip_count") == [(at("2027-11-07 01:30-04:00"), 0)]
