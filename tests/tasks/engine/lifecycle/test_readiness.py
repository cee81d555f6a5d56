"""`start_when_ready`."""

from datetime import date

from tasks.engine import controls
from tasks.engine.controls import backfills, pruning
from tests.support.clock import at
from tests.support.factories import make_task


def daily(name, *times):
    return make_task(name, schedules=[{"times": list(times or ["01:00"])}])


def ready(name, *waits, **fields):
    return make_task(name, waits_for=waits, start_when_ready=True, **fields)


def test_it_starts_once_a_date_when_all_is_met_even_after_pruning(night):
    load = ready("load", daily("feed-a", "01:00", "02:00"), daily("feed-b"), log="failures")
    ready("report", load)
    night.at("2027-01-04 01:00")
    assert night.end("feed-a") == ["feed-b"]
    assert night.end("feed-b") == ["load"]
    assert night.end("load") == ["report"]
    night.end("report")
    night.at("2027-01-04 02:00")
    pruning.prune()
    assert not load.executions.exists()
    assert night.end("feed-a") == []


def test_it_ignores_backfills_and_follows_a_repair(night):
    extract = daily("extract")
    ready("load", extract)
    night.at("2027-01-05 01:00")
    night.end("extract", "error")
    failed = night.last("extract")
    night.clock.set("2027-01-06 00:30")
    backfills.backfill(extract, at("2027-01-04 00:00"), at("2027-01-04 23:00"), "operator")
    assert night.end("extract") == []
    controls.run_again(failed, "operator")
    assert night.end("extract") == ["load"]
    assert night.last("load").date == date(2027, 1, 5)


def test_it_does_not_repeat_a_launch_by_hand(night):
    load = ready("load", daily("extract"))
    controls.launch(load, "operator")
    night.at("2027-01-04 01:00")
    assert night.end("extract") == ["load"]
    assert load.executions.count() == 1


def test_a_pause_is_recorded_and_an_inactive_task_does_not_react(night):
    extract = daily("extract")
    paused, inactive = ready("paused", extract), ready("inactive", extract, active=False)
    controls.pause([paused])
    night.at("2027-01-04 01:00")
    night.end("extract")
    controls.set_active([inactive], True)
    assert (night.ending("paused"), inactive.executions.count()) == ("paused", 0)


def test_a_handler_that_was_not_needed_still_handles_a_later_failure(night):
    ready("undo", {"awaited": daily("load", "01:00", "02:00", "03:00"), "ends": "failure"})
    night.at("2027-01-04 01:00")
    assert (night.end("load"), night.ending("undo")) == ([], "not_needed")
    night.at("2027-01-04 02:00")
    assert night.end("load", "error") == ["undo"]
    night.end("undo")
    night.at("2027-01-04 03:00")
    assert night.end("load", "error") == []


def test_it_starts_when_the_previous_date_is_the_last_to_be_met(night):
    close = daily("close", "23:00")
    ready("load", daily("extract"), {"awaited": close, "date": "previous"})
    night.at("2027-01-04 23:00")
    night.at("2027-01-05 01:00")
    assert night.end("extract") == ["close"]
    assert night.end("close") == ["load"]
    assert night.last("load").date == date(2027, 1, 5)
