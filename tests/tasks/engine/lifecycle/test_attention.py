"""Attention is per task and date, and a failure stays until its own work succeeds."""

from datetime import date, time

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from tasks.db.lock import engine_transaction
from tasks.engine import controls
from tasks.engine.controls import pruning, redating
from tasks.engine.lifecycle.attention import endings, old_version
from tasks.models import Attention, Deadline, Execution, Project, Task, TaskState
from tasks.models.record import WRITTEN_BY_OLD_VERSION
from tests.support.clock import at
from tests.support.factories import make_task
from tests.support.troubles import HOURLY, NIGHTLY, due, end, rows
from tests.tasks.engine.lifecycle.test_workflow import drive, run, tasks


def summary(task):
    return TaskState.objects.get(task=task).attention


def test_a_success_for_another_date_clears_nothing(engine, clock):
    clock.set("2027-01-08 00:00")
    task = make_task("load", schedules=NIGHTLY)
    friday = due(engine, clock, "2027-01-08 02:00", "error")
    due(engine, clock, "2027-01-09 02:00")
    assert (rows(), summary(task)) == ([("load", "01-08", "failing")], "failing")
    controls.run_again(friday, "operator")
    end(engine)
    assert (rows(), summary(task)) == ([], "")


def test_of_two_failures_each_needs_its_own_repair(engine, clock):
    task = make_task("load", schedules=HOURLY)
    first, _second = (due(engine, clock, f"2027-01-04 0{hour}:00", "error") for hour in (1, 2))
    controls.run_again(first, "operator")
    end(engine)
    assert rows() == [("load", "01-04", "failing")]
    due(engine, clock, "2027-01-04 03:00")
    assert (rows(), summary(task)) == ([("load", "01-04", "recovered")], "recovered")
    controls.launch(task, "operator", due_at=at("2027-01-04 02:00"))
    end(engine)
    assert rows() == []


@pytest.mark.parametrize("schedules", [NIGHTLY, []])
def test_a_launch_for_the_date_puts_it_right_after_pruning(engine, clock, monkeypatch, schedules):
    monkeypatch.setattr(pruning, "PAUSE", 0)
    task = make_task("load", schedules=schedules, keep=0, log="failures")
    clock.set("2027-01-04 02:00")
    engine.plan() if schedules else controls.launch(task, "operator")
    end(engine, "error")
    clock.set("2027-01-05 01:00")
    pruning.prune()
    assert (Execution.objects.count(), rows()) == (0, [("load", "01-04", "failing")])
    controls.launch(task, "operator", date=date(2027, 1, 4))
    end(engine)
    assert rows() == []


@pytest.mark.parametrize("marked", ["a", "inner"])
def test_a_step_that_is_marked_done_is_put_right_with_its_workflow(engine, marked):
    root = run(
        engine, make_task("top", members=[make_task("inner", members=tasks("ab"))]), a="error"
    )
    assert len(rows()) == 3
    controls.resume(root, "operator", done={Execution.objects.get(task__name=marked).pk: "By hand"})
    drive(engine)
    assert rows() == []


@pytest.mark.parametrize(("result", "kinds"), [("ok", []), ("error", ["failing"]), ("stopped", [])])
def test_a_late_result_corrects_its_row_though_others_have_ended_since(
    engine, clock, result, kinds
):
    make_task("load", schedules=NIGHTLY)
    lost = due(engine, clock, "2027-01-04 02:00", "lost")
    due(engine, clock, "2027-01-05 02:00")
    assert rows() == [("load", "01-04", "lost")]
    engine.finish(lost, result)
    assert [kind for *_, kind in rows()] == kinds


def test_a_task_that_fails_all_day_has_few_rows_until_each_failure_is_repaired(
    engine, clock, monkeypatch
):
    monkeypatch.setattr(endings, "MAX_FAILURES_TRACKED", 2)
    make_task("load", schedules=HOURLY)
    failed = [due(engine, clock, f"2027-01-04 0{hour}:00", "error") for hour in range(1, 6)]
    assert sorted(Attention.objects.values_list("count", flat=True)) == [1, 1, 3]
    for execution in reversed(failed):
        assert rows()
        controls.run_again(execution, "operator")
        end(engine)
    assert rows() == []


def test_a_plain_success_asks_nothing_about_attention(engine):
    controls.launch(make_task("load"), "operator")
    with CaptureQueriesContext(connection) as queries:
        end(engine)
    assert [query for query in queries if "tasks_attention" in query["sql"]] == []


def test_each_date_of_an_outage_is_missed_and_stays_acknowledged(engine, clock):
    task = make_task("load", schedules=NIGHTLY)
    clock.set("2027-01-06 12:00")
    engine.plan()
    assert rows() == [("load", f"01-0{day}", "missed") for day in (4, 5, 6)]
    controls.acknowledge([task])
    clock.set("2027-01-07 12:00")
    engine.plan()
    assert rows() == [("load", "01-07", "missed")]


def test_work_that_is_not_needed_neither_breaks_nor_extends_a_streak(engine, clock):
    task = make_task("load", schedules=NIGHTLY)
    due(engine, clock, "2027-01-04 02:00", "error")
    assert due(engine, clock, "2027-01-05 02:00", "skipped", phase="only_if").is_not_needed
    assert TaskState.objects.get(task=task).failure_streak == 1
    assert rows() == [("load", "01-04", "failing")]


def test_a_wait_that_times_out_does_not_count_towards_a_pause(engine, clock):
    task = make_task("load", pause_after=2, waits_for=[make_task("extract")], wait_until_seconds=60)
    group = make_task("night", members=[task], pause_after=1)
    controls.launch(group, "operator")
    end(engine)
    due(engine, clock, "2027-01-04 01:00")
    assert group.executions.get().status == "error"
    controls.launch(Task.objects.get(name="extract"), "operator")
    end(engine)
    controls.launch(task, "operator")
    assert end(engine, "error").task == task
    assert not Task.objects.exclude(paused_at=None).exists()


@pytest.mark.parametrize("way_out", ["starts", "is stopped"])
def test_a_stuck_execution_needs_attention_while_it_is_stuck(engine, clock, way_out):
    extract = make_task("extract")
    task = make_task("load", waits_for=[extract])
    waiter = controls.launch(task, "operator")
    due(engine, clock, "2027-01-05 00:00")
    assert (rows(), summary(task)) == ([("load", "01-04", "stuck")], "failing")
    if way_out == "starts":
        controls.launch(extract, "operator", date=date(2027, 1, 4))
        end(engine)
    else:
        controls.stop(waiter, "operator")
    engine.sweep()
    assert (rows(), summary(task)) == ([], "")


def write_as_the_old_version(task, kind, execution=None):
    TaskState.objects.filter(task=task).update(
        attention=kind,
        attention_at=timezone.now() if kind else None,
        attention_detail="Disk full." if kind else "",
        attention_execution_id=execution and execution.pk,
    )


def test_what_the_old_version_flags_becomes_a_row_and_its_success_clears_no_other(engine, clock):
    task, seen = make_task("load", schedules=NIGHTLY), make_task("seen")
    failed = due(engine, clock, "2027-01-04 02:00", "error")
    controls.acknowledge([task])
    write_as_the_old_version(task, "failing", failed)
    TaskState.objects.filter(task=seen).update(attention_at=timezone.now())
    engine.sweep()
    assert rows() == [("load", "01-04", "failing")]
    write_as_the_old_version(task, "")
    engine.sweep()
    assert summary(task) == "failing"
    assert not TaskState.objects.filter(WRITTEN_BY_OLD_VERSION).exists()
    controls.run_again(failed, "operator")
    end(engine)
    assert rows() == []


def test_the_upgrade_takes_over_a_flag_whose_execution_is_pruned(db):
    write_as_the_old_version(make_task("load"), "failing", Execution(pk=77))
    old_version.after_migration(plan=["a migration"])
    state = TaskState.objects.get()
    assert rows() == [("load", "01-04", "failing")]
    assert (state.attention_detail, state.attention_execution_id) == ("Disk full.", 77)


def test_rows_and_deadlines_follow_a_new_start_of_the_day(engine, clock):
    make_task("load", schedules=NIGHTLY, deadline=time(6))
    for day in (5, 6):
        failed = due(engine, clock, f"2027-01-0{day} 02:00", "error")
    engine.sweep()
    with engine_transaction():
        Project.objects.update(day_starts=time(7))
        redating.follow_project(Project.objects.get())
    assert [row for row in rows() if row[2] != "missed"] == [
        ("load", "01-03", "late"),
        ("load", "01-04", "failing"),
        ("load", "01-04", "late"),
        ("load", "01-05", "failing"),
    ]
    controls.run_again(Execution.objects.get(pk=failed.pk), "operator")
    end(engine)
    due(engine, clock, "2027-01-06 06:00")
    assert "01-05" not in [day for _name, day, _kind in rows()]
    assert Deadline.objects.get(date="2027-01-05").is_met


def test_rows_and_deadlines_last_as_long_as_the_record(engine, clock):
    make_task("load", schedules=NIGHTLY, deadline=time(6))
    due(engine, clock, "2027-01-04 02:00", "error")
    for days, count in [(400, 1), (1, 0)]:
        clock.advance(days=days)
        pruning.tidy()
        assert (len(rows()), Deadline.objects.count()) == (count, count)
    assert TaskState.objects.get().attention == ""


def test_any_success_of_its_date_puts_right_a_task_that_starts_when_ready(night):
    extract = make_task("extract", schedules=NIGHTLY)
    load = make_task("load", waits_for=[extract], start_when_ready=True)
    night.at("2027-01-04 02:00")
    night.end("extract")
    night.end("load", "error")
    night.at("2027-01-04 03:00")
    controls.launch(load, "operator", date=night.last("load").date)
    night.end("load")
    assert rows() == []
