"""Deadlines are per date, and reach work that was never launched."""

from datetime import time

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tasks.engine import controls
from tasks.engine.controls import backfills, edits
from tasks.engine.planning import deadlines
from tasks.models import Deadline, Execution, Task, TaskState
from tasks.signals import task_late
from tests.support.clock import at
from tests.support.definitions import apply
from tests.support.factories import make_task
from tests.support.troubles import HOURLY, NIGHTLY, due, end, rows


@pytest.fixture
def late():
    heard = []

    def listen(task, day, **_):
        heard.append((task.name, f"{day:%m-%d}"))

    task_late.connect(listen)
    yield heard
    task_late.disconnect(listen)


def record():
    return [(f"{row.date:%m-%d}", row.is_met) for row in Deadline.objects.order_by("date")]


@pytest.mark.parametrize("repair", ["backfill", "resume"])
def test_a_repair_of_yesterday_does_not_silence_tonight(engine, clock, late, repair):
    task = make_task("load", schedules=NIGHTLY, deadline=time(6))
    yesterday = due(engine, clock, "2027-01-04 02:00", "error")
    due(engine, clock, "2027-01-05 02:00", "error")
    if repair == "backfill":
        backfills.backfill(task, at("2027-01-04 00:00"), at("2027-01-04 12:00"), "operator")
    else:
        controls.resume(yesterday, "operator")
    assert end(engine).has_succeeded
    due(engine, clock, "2027-01-05 06:00")
    assert late == [("load", "01-04"), ("load", "01-05")]
    assert rows() == [("load", "01-05", "failing"), ("load", "01-05", "late")]
    for moment in ("02:00", "06:00"):
        due(engine, clock, f"2027-01-06 {moment}")
    assert record() == [("01-04", False), ("01-05", False), ("01-06", True)]


@pytest.mark.parametrize("limit", [{"deadline": time(6)}, {"late_after": 4 * 3600}])
@pytest.mark.parametrize("how", ["fails", "hangs", "is paused", "succeeds"])
def test_a_step_that_is_not_reached_is_late_once(engine, clock, late, limit, how):
    inner = make_task("inner", members=[make_task("deliver", **limit)])
    night = make_task("night", schedules=NIGHTLY, blocking=[inner], timeout=0)
    controls.pause([night] if how == "is paused" else [])
    clock.set("2027-01-04 02:00")
    engine.plan()
    while how in ("fails", "succeeds") and end(engine, "error" if how == "fails" else "ok"):
        pass
    running = engine.claim()
    for moment, count in [("05:59", 0), ("06:00", 1), ("06:01", 1)]:
        clock.set(f"2027-01-04 {moment}")
        engine.sweep()
        assert late == [("deliver", "01-04")] * count * (how != "succeeds")
    if running:
        engine.finish(*running)
        end(engine)
        assert due(engine, clock, "2027-01-04 11:00").task.name == "deliver"
        assert (len(late), rows()) == (1, [])


def test_a_step_of_a_workflow_that_was_launched_by_hand_is_late_too(engine, clock, late):
    night = make_task("night", blocking=[make_task("deliver", late_after=60)])
    controls.launch(night, "operator")
    clock.advance(seconds=60)
    engine.sweep()
    assert late == [("deliver", "01-04")]


def test_a_member_of_a_group_that_was_not_needed_is_not_late(engine, clock, late):
    member = make_task("close", deadline=time(6), late_after=3600)
    make_task("month-end", schedules=NIGHTLY, members=[member], deadline=time(6))
    assert due(engine, clock, "2027-01-04 02:00", "skipped", phase="only_if").is_not_needed
    due(engine, clock, "2027-01-04 06:00")
    assert (late, record()) == ([], [("01-04", True)] * 2)


@pytest.mark.parametrize("limit", [{"deadline": time(6)}, {"late_after": 4 * 3600}])
def test_a_task_that_starts_when_ready_is_late_on_the_dates_that_it_is_due(
    engine, clock, late, limit
):
    extract = make_task("extract", schedules=[{"cron": "0 2 * * mon,wed,thu"}])
    make_task("load", waits_for=[extract], start_when_ready=True, **limit)
    for day, status in [(4, "error"), (5, "error"), (6, "ok"), (7, "error")]:
        due(engine, clock, f"2027-01-0{day} 02:00", status)
        end(engine)
        due(engine, clock, f"2027-01-0{day} 06:00")
    assert late == [("load", "01-04"), ("load", "01-07")]


def test_a_file_task_is_late_for_each_date_without_a_file_since_it_was_made(
    engine, clock, late, tmp_path
):
    clock.set("2027-01-04 10:00")
    watch = {"watch": {"path": str(tmp_path)}, "schedules": HOURLY, "deadline": "09:00"}
    apply({"name": "intake", "command": "true"} | watch)
    for moment in ("04 11:00", "05 00:00", "05 09:00", "06 09:00"):
        due(engine, clock, f"2027-01-{moment}")
    assert late == [("intake", "01-05"), ("intake", "01-06")]


def test_a_launch_by_hand_does_not_stand_for_the_due_time_to_come(engine, clock, late):
    controls.launch(make_task("load", schedules=NIGHTLY, deadline=time(6)), "operator")
    end(engine)
    due(engine, clock, "2027-01-04 02:00", "error")
    due(engine, clock, "2027-01-04 06:00")
    assert late == [("load", "01-04")]


def test_a_launch_for_a_past_date_is_never_late(engine, clock, late):
    task = make_task("load", late_after=60)
    execution = controls.launch(task, "operator", due_at=at("2027-01-01 02:00"))
    clock.advance(hours=1)
    engine.sweep()
    end(engine)
    assert (late, Execution.objects.get(pk=execution.pk).late) == ([], False)


def test_an_outage_misses_each_dates_deadline_and_reports_the_last(engine, clock, late):
    make_task("load", schedules=[{"cron": "0 2 * * mon,wed,thu"}], deadline=time(6))
    due(engine, clock, "2027-01-07 12:00")
    assert record() == [("01-04", False), ("01-06", False), ("01-07", False)]
    assert late == [("load", "01-07")]


def test_a_paused_workflow_reports_its_unreached_step_once_a_date(engine, clock, late):
    night = make_task("night", schedules=HOURLY, members=[make_task("deliver", late_after=60)])
    controls.pause([night])
    for hour in (1, 2, 3):
        due(engine, clock, f"2027-01-04 0{hour}:00")
    assert late == [("deliver", "01-04")]


def test_a_deadline_that_is_taken_away_is_not_judged(engine, clock, late):
    make_task("load", schedules=NIGHTLY, deadline=time(6))
    due(engine, clock, "2027-01-04 02:00", "error")
    Task.objects.update(deadline=None)
    edits.tasks_saved(Task.objects.all())
    due(engine, clock, "2027-01-04 06:00")
    assert (late, record()) == ([], [])


def test_a_deadline_that_the_old_version_armed_is_judged(engine, clock, late):
    make_task("load", schedules=[{"cron": "0 22 * * *"}], deadline=time(6))
    TaskState.objects.update(deadline_at=at("2027-01-05 06:00"))
    clock.set("2027-01-05 06:00")
    engine.sweep()
    assert (late, record()) == ([("load", "01-04")], [("01-04", False)])


def test_an_idle_check_only_reads_and_scans_no_table(engine, clock):
    make_task("load", schedules=NIGHTLY, deadline=time(6))
    due(engine, clock, "2027-01-04 02:00", "error")
    with CaptureQueriesContext(connection) as queries:
        for check in deadlines.CHECKS:
            check.run(at("2027-01-04 03:00"))
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}
    for query in list(queries) if connection.vendor == "sqlite" else ():
        plan = connection.cursor().execute(f"EXPLAIN QUERY PLAN {query['sql']}").fetchall()
        for *_, step in plan:
            # These two indexes are partial, and hold only the rows that are looked for.
            assert "SCAN" not in step or step.endswith(("old_summaries", "admitted")), query
