"""A task waits for another task's work of the same business date. 4 January 2027 is a Monday."""

from datetime import date, time

import pytest

from calendars.models import Calendar, Holiday
from tasks.db.lock import engine_transaction
from tasks.engine import controls
from tasks.engine.controls import backfills, pruning
from tasks.engine.lifecycle import transitions
from tasks.engine.queries import why
from tasks.models import Execution, Need, Project, SystemSettings
from tests.support.clock import at
from tests.support.definitions import member
from tests.support.factories import add_waits, make_task

ROWS = [{"name": "rows", "source": "output", "value": "extract.rows"}]


def daily(name, *times, weekdays=None, **fields):
    rule = {"times": list(times)} | ({"weekdays": weekdays} if weekdays else {})
    return make_task(name, schedules=[rule], **fields)


def again(night, name):
    controls.run_again(night.last(name), "operator")
    return night.running()


def test_a_job_after_midnight_waits_for_the_one_before_it(night):
    extract = daily("extract", "23:58", day_starts=time(7))
    night.clock.set("2027-01-04 12:00")
    daily("load", "00:00", day_starts=time(7), waits_for=[extract], retries=5, locks=["db"])
    assert night.at("2027-01-04 23:58") == ["extract"]
    assert night.at("2027-01-05 00:00") == ["extract"]
    load = night.last("load")
    assert (load.status, load.blocked_by, load.date) == ("queued", "waits", date(2027, 1, 4))
    # It holds no lock, and is never `no_slot`.
    controls.launch(make_task("other", locks=["db"]), "operator")
    assert night.at("2027-01-05 03:00") == ["extract", "other"]
    night.end("other")
    assert night.end("extract") == ["load"]
    night.end("load")
    assert (night.last("load").attempt, Need.objects.count()) == (1, 0)


def test_why_follows_a_wait_to_the_failure_and_a_repair_releases_the_chain(night):
    extract = daily("extract", "01:00")
    load = daily("load", "01:00", waits_for=[extract])
    report = daily("report", "01:00", waits_for=[load])
    night.at("2027-01-04 01:00")
    night.clock.set("2027-01-04 01:12")
    assert night.end("extract", "error") == []
    failed = night.last("extract").pk
    assert why(report, at("2027-01-04 01:00")).endswith(
        f"report waits for load, which is queued (execution {night.last('load').pk}). "
        f"load waits for extract, which failed at 01:12 on 2027-01-04 (execution {failed})."
    )
    assert why(report, at("2027-01-04 01:12")).endswith(f"(execution {failed}).")
    # A launch by hand stands for no due time.
    controls.launch(extract, "operator")
    assert night.end("extract") == []
    controls.run_again(Execution.objects.get(pk=failed), "operator")
    assert night.end("extract") == ["load"]
    assert night.end("load") == ["report"]


def test_a_reader_is_not_told_the_name_of_a_task_that_they_may_not_view(night):
    secret = daily("payroll", "05:00", project=Project.objects.create(name="hr"))
    daily("load", "01:00", waits_for=[secret])
    night.at("2027-01-04 01:00")
    assert night.why("load", member("Viewer", "default")) == (
        "load waits for (hidden), which is due at 05:00 on 2027-01-04."
    )


def test_friday_is_repaired_on_monday_and_dates_start_oldest_first(night):
    extract = daily("extract", "01:00", weekdays="mon-fri", keep=1)
    daily("load", "02:00", weekdays="mon-fri", waits_for=[extract], parameters=ROWS)
    night.at("2027-01-08 01:00")
    night.end("extract", "error")
    friday = night.last("extract")
    night.at("2027-01-08 02:00")
    night.at("2027-01-11 00:50")
    controls.run_again(friday, "operator")
    # Neither the repair nor Friday's waiter makes Monday's due times skip.
    assert night.at("2027-01-11 01:00") == night.at("2027-01-11 02:00") == ["extract"]
    assert night.end("extract", outputs={"rows": "5"}) == ["load", "extract"]
    assert night.end("extract", outputs={"rows": "9"}) == ["load"]
    night.end("load")
    loads = Execution.objects.filter(task__name="load", attempt=1).order_by("pk")
    assert [(row.date.day, row.status, row.taken_outputs["extract.rows"]) for row in loads] == [
        (8, "ok", "5"),
        (11, "running", "9"),
    ]


def test_of_the_dates_that_are_ready_for_the_turn_the_oldest_goes_first(night):
    extract = daily("extract", "01:00", overlap="allow")
    load = daily("load", "02:00", waits_for=[extract])
    night.clock.set("2027-01-06 12:00")
    for day in (6, 5, 4):
        span = at(f"2027-01-0{day} 00:00"), at(f"2027-01-0{day} 03:00")
        backfills.backfill(load, *span, "operator")
        backfills.backfill(extract, *span, "operator")
    for name in ["extract"] * 3 + ["load"] * 2:
        night.clock.advance(seconds=1)
        night.end(name)
    started = load.executions.order_by("started_at")
    assert [row.date.day for row in started] == [6, 4, 5]


def test_a_rerun_upstream_holds_back_a_waiter_that_has_no_slot_yet(night, engine):
    extract = daily("extract", "01:00")
    daily("load", "01:00", waits_for=[extract], parameters=ROWS, locks=["db"])
    night.at("2027-01-04 01:00")
    engine.finish(night.last("extract"), outputs={"rows": "1"})
    other = controls.launch(make_task("other", locks=["db"]), "operator")
    assert (night.last("load").admitted, night.last("other").admitted) == (True, False)
    assert again(night, "extract") == ["other", "extract"]
    night.end("extract", outputs={"rows": "2"})
    assert night.end(other.task.name) == ["load"]
    assert night.last("load").taken_outputs == {"extract.rows": "2"}


def test_the_last_due_time_before_the_waiters_counts_and_overlap_skips_do_not(night):
    feed = daily("feed", "01:00", "02:00", "03:00", "05:00")
    daily("load", "03:30", waits_for=[feed])
    night.at("2027-01-04 01:00")
    night.end("feed")
    for moment in ("02:00", "03:00", "03:30"):
        assert night.at(f"2027-01-04 {moment}") == ["feed"]
    assert night.end("feed") == ["load"]


@pytest.mark.parametrize(
    ("if_not_due", "ending"), [("skip", "dependency"), ("go", "running")], ids=["skip", "go"]
)
def test_an_awaited_task_that_is_not_due_on_a_holiday(night, if_not_due, ending):
    calendar = Calendar.objects.create(name="bank")
    Holiday.objects.create(calendar=calendar, date=date(2027, 1, 4), name="Closed")
    extract = daily("extract", "01:00", calendar=calendar)
    daily("load", "00:30", waits_for=[{"awaited": extract, "if_not_due": if_not_due}])
    night.at("2027-01-04 00:30")
    assert night.ending("load") == ending


@pytest.mark.parametrize(
    ("switch_off", "said"),
    [
        (controls.pause, "was skipped: paused"),
        (lambda tasks: controls.set_active(tasks, False), "is inactive"),
        (controls.delete, "is deleted"),
    ],
)
def test_a_task_that_is_switched_off_keeps_its_waiter_queued(night, switch_off, said):
    extract = daily("extract", "01:00")
    daily("load", "01:00", waits_for=[extract])
    switch_off([extract])
    pruning.tidy()
    assert night.at("2027-01-04 01:00") == []
    assert night.why("load").startswith(f"load waits for extract, which {said}")


def test_a_lost_execution_meets_nothing_while_it_holds_its_place(night):
    extract = daily("extract", "01:00")
    daily("tidy", "01:00", waits_for=[{"awaited": extract, "ends": "any"}])
    night.at("2027-01-04 01:00")
    assert night.end("extract", "lost", may_be_running=True) == []
    controls.stop(night.last("extract"), "operator")
    assert night.running() == ["tidy"]


@pytest.mark.parametrize(
    ("status", "endings"), [("ok", ["not_needed"] * 2), ("error", ["running", "queued"])]
)
def test_a_handler_and_what_follows_it_run_only_after_a_failure(night, status, endings):
    load = daily("load", "01:00")
    undo = daily("undo", "01:00", waits_for=[{"awaited": load, "ends": "failure"}])
    daily("tell", "01:00", waits_for=[undo])
    night.at("2027-01-04 01:00")
    night.end("load", status)
    assert [night.ending("undo"), night.ending("tell")] == endings


def test_any_is_met_by_one(night):
    first, second = daily("feed-a", "01:00"), daily("feed-b", "01:00")
    daily("load", "01:00", waits_for=[[first, second]])
    night.at("2027-01-04 01:00")
    assert night.end("feed-a", "error") == ["feed-b"]
    assert night.why("load").endswith("One of these is enough.")
    assert night.end("feed-b") == ["load"]


def test_a_task_waits_for_its_own_previous_date_over_a_weekend(night):
    night.clock.set("2027-01-08 00:00")
    close = daily("close", "01:00", weekdays="mon-fri", log="failures")
    add_waits(close, {"awaited": close, "date": "previous"})
    assert night.at("2027-01-08 01:00") == ["close"]
    friday = night.last("close")
    assert "Nothing is known of close" in str(friday.events.get().coded_detail)
    night.end("close", "error")
    assert night.at("2027-01-11 01:00") == []
    assert night.why("close").startswith("close waits for close of 2027-01-08, which failed")
    controls.run_again(friday, "operator")
    assert night.end("close") == ["close"]
    night.end("close")
    night.clock.advance(hours=1)
    pruning.prune()
    assert not close.executions.filter(status="ok").exists()
    assert night.at("2027-01-12 01:00") == ["close"]


def test_a_previous_date_that_was_missed_blocks_unless_it_is_older_than_the_record(night):
    close = daily("close", "01:00")
    add_waits(close, {"awaited": close, "date": "previous"})
    assert night.at("2027-01-07 01:00") == []
    assert "close of 2027-01-06, which was skipped: missed" in night.why("close")
    close.standings.all().delete()
    SystemSettings.objects.update(record_began_at=at("2027-01-07 00:00"))
    controls.set_active([close], True)
    assert night.running() == ["close"]


@pytest.mark.parametrize(
    ("limit", "still", "over"),
    [
        ({"wait_until_time": time(5)}, "2027-01-04 04:59", "2027-01-04 05:00"),
        ({"wait_until_time": time(0, 30)}, "2027-01-05 00:29", "2027-01-05 00:30"),
        ({"wait_until_seconds": 600}, "2027-01-04 01:09", "2027-01-04 01:10"),
    ],
)
def test_wait_until_ends_it_as_a_timeout_without_a_retry(night, limit, still, over):
    load = daily("load", "01:00", waits_for=[make_task("extract")], retries=3, **limit)
    night.at("2027-01-04 01:00")
    night.at(still)
    assert night.ending("load") == "queued"
    night.at(over)
    ended = load.executions.get()
    assert (ended.status, ended.phase, ended.attempt) == ("timeout", "wait", 0)
    assert ended.coded_detail.cause == f"task:{load.waits.get().awaited_id}:2027-01-04"


@pytest.mark.parametrize(
    ("day", "times_out_at"),
    [("2027-03-27", "2027-03-28 01:00"), ("2027-10-30", "2027-10-31 00:30")],
    ids=["a skipped hour", "a repeated hour"],
)
def test_a_wait_holds_across_a_clock_change(night, day, times_out_at):
    night.clock.set(f"{day} 12:00")
    madrid = {"time_zone": "Europe/Madrid", "day_starts": time(7)}
    extract = daily("extract", "23:00", **madrid)
    daily("load", "23:00", waits_for=[extract], wait_until_time=time(2, 30), **madrid)
    daily("report", "06:00", waits_for=[extract], **madrid)
    night.at(extract.schedules.get().next_due_at)
    assert night.last("load").wait_ends_at == at(times_out_at)
    night.end("extract")
    assert night.at(night.engine.plan()) == ["load", "report"]
    assert str(night.last("report").date) == day


def test_a_waiter_is_late_though_nothing_runs(night):
    daily("load", "01:00", waits_for=[make_task("extract")], late_after=60)
    night.at("2027-01-04 01:00")
    night.at("2027-01-04 01:01")
    assert night.last("load").late


def test_a_backfill_ignores_wait_until(night):
    load = daily("load", "01:00", waits_for=[make_task("extract")], wait_until_seconds=60)
    night.clock.set("2027-01-06 00:30")
    (old,) = backfills.backfill(load, at("2027-01-04 00:00"), at("2027-01-04 23:00"), "operator")
    night.at("2027-01-06 00:45")
    old.refresh_from_db()
    assert (old.status, old.events.filter(code="still_waiting").count()) == ("queued", 0)


def test_a_wait_that_outlasts_its_day_is_told_once_and_goes_on(night):
    extract = daily("extract", "22:00")
    load = daily("load", "22:00", waits_for=[extract])
    night.at("2027-01-04 22:00")
    night.end("extract", "error")
    told = night.last("load").events.filter(code="still_waiting")
    night.at("2027-01-05 03:59")
    assert told.count() == 0
    night.at("2027-01-05 04:00")
    again(night, "extract")
    night.end("extract", "error")
    night.at("2027-01-05 05:00")
    assert (told.count(), load.executions.get().status) == (1, "queued")


def test_a_waiter_for_a_step_goes_by_its_workflows_dates(night):
    extract = make_task("extract")
    daily("nightly", "03:00", weekdays="mon", members=[extract])
    daily("load", "01:00", waits_for=[extract])
    assert night.at("2027-01-04 01:00") == []
    night.at("2027-01-04 03:00")
    assert night.end("extract") == ["load"]
    night.end("load")
    night.at("2027-01-05 01:00")
    assert night.ending("load") == "dependency"


def test_why_follows_a_task_that_was_never_launched_to_what_should_have_launched_it(night):
    extract = make_task("extract")
    nightly = daily("nightly", "01:00", members=[make_task("inner", members=[extract])])
    load = make_task("load", waits_for=[extract], start_when_ready=True)
    daily("report", "01:00", waits_for=[load], wait_until_seconds=60)
    controls.pause([nightly])
    night.at("2027-01-04 01:00")
    assert "inner waits for nightly, which was skipped: paused" in night.why("report")
    night.at("2027-01-04 01:01")
    assert night.last("report").coded_detail.cause == f"task:{nightly.pk}:2027-01-04"


def test_a_claim_that_is_taken_back_waits_for_a_rerun_that_came_meanwhile(night, engine):
    daily("load", "01:00", waits_for=[daily("extract", "01:00")])
    night.at("2027-01-04 01:00")
    assert night.end("extract") == ["load"]
    controls.run_again(night.last("extract"), "operator")
    with engine_transaction():
        transitions.requeue(engine.worker.pk, (), at("2027-01-04 01:00"))
    assert night.running() == ["extract"]
