"""The day's record is true, stays small, and outlives pruning."""

from datetime import date

import pytest

from tasks.engine import controls
from tasks.engine.controls import backfills, pruning
from tasks.engine.days.folding import MAX_DATE_ROWS
from tasks.models import Standing
from tests.support.clock import at
from tests.support.factories import make_task


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(pruning, "PAUSE", 0)


def test_a_merged_skip_has_a_row_for_each_date_on_which_it_was_due(night):
    task = make_task("load", schedules=[{"times": ["01:00"], "weekdays": "mon,fri"}])
    controls.pause([task])
    night.at("2027-01-11 02:00")
    night.at("2027-01-15 01:00")
    assert task.executions.count() == 1
    assert [row.date.day for row in task.standings.order_by("date")] == [4, 8, 11, 15]


def test_an_older_execution_that_ends_later_does_not_replace_the_latest(night, engine):
    first = controls.launch(make_task("load", overlap="allow"), "operator")
    controls.run_again(first, "operator")
    older, newer = engine.claim()
    engine.finish(newer)
    engine.finish(older, "error")
    assert Standing.objects.get().outcome == "succeeded"


def test_a_late_record_of_missed_times_does_not_undo_a_backfill(night):
    extract = make_task("extract", schedules=[{"times": ["01:00"]}])
    make_task("load", schedules=[{"times": ["03:00"]}], waits_for=[extract])
    night.clock.set("2027-01-04 02:00")
    backfills.backfill(extract, at("2027-01-04 00:00"), at("2027-01-04 02:00"), "operator")
    night.end("extract")
    assert night.at("2027-01-04 03:00") == ["load"]


@pytest.mark.parametrize("fails_every", [2, 50])
def test_a_busy_date_stays_small_and_still_holds_back_a_waiter(night, engine, fails_every):
    poll = make_task("poll", schedules=[{"cron": "* * * * *"}], keep=1)
    night.clock.advance(minutes=101)
    for run in backfills.backfill(poll, at("2027-01-04 00:01"), at("2027-01-04 01:40"), "operator"):
        engine.finish(*engine.claim(), "ok" if run.due_at.minute % fails_every else "error")
    night.clock.advance(seconds=10)
    pruning.prune()
    rows = list(poll.standings.all())
    assert len(rows) <= MAX_DATE_ROWS
    assert sum(row.count for row in rows) == 100
    load = make_task("load", waits_for=[poll], overlap="allow")
    failed, succeeded = (
        controls.launch(load, "operator", due_at=at(f"2027-01-04 {moment}"))
        for moment in ("00:50", "01:39")
    )
    assert engine.claim() == [succeeded]
    backfills.backfill(poll, failed.due_at, failed.due_at, "operator")
    engine.finish(*engine.claim())
    assert engine.claim() == [failed]


def test_it_is_kept_for_400_days(night, engine):
    controls.launch(make_task("load"), "operator")
    engine.finish(*engine.claim())
    for days, kept in ((400, [date(2027, 1, 4)]), (1, [])):
        night.clock.advance(days=days)
        pruning.tidy()
        assert list(Standing.objects.values_list("date", flat=True)) == kept
