"""`start_when_ready`."""

from datetime import date
from itertools import pairwise

from tasks.engine import controls
from tasks.engine.controls import backfills, pruning
from tasks.engine.days.due import DueDates
from tasks.models import Task, Wait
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


def test_it_starts_on_the_newest_work_whichever_task_ends_last(night):
    ready("load", daily("feed-a", "01:00", "02:00"), daily("feed-b"))
    night.at("2027-01-04 01:00")
    night.end("feed-a", "error")
    night.at("2027-01-04 02:00")
    night.end("feed-a")
    assert night.end("feed-b") == ["load"]


def test_a_repair_starts_only_the_date_that_it_is_the_previous_of(night):
    close, extract = daily("close"), daily("extract")
    load = make_task("load", waits_for=[extract, {"awaited": close, "date": "previous"}])
    for day in (4, 5, 6):
        night.at(f"2027-01-0{day} 01:00")
        night.end("close")
        night.end("extract")
    load.start_when_ready = True
    load.save()
    controls.run_again(close.executions.earliest("pk"), "operator")
    night.end("close")
    assert [row.date.day for row in load.executions.all()] == [5]


def test_a_handler_starts_when_a_rerun_of_the_previous_date_fails(night):
    close = daily("close")
    ready("undo", daily("extract"), {"awaited": close, "date": "previous", "ends": "failure"})
    for day in (4, 5):
        night.at(f"2027-01-0{day} 01:00")
        night.end("close")
        night.end("extract")
    controls.run_again(close.executions.earliest("pk"), "operator")
    assert night.end("close", "error") == ["undo"]


def test_a_skip_that_joins_an_earlier_one_is_an_ending(night):
    extract = daily("extract")
    ready("tidy", {"awaited": extract, "ends": "any"})
    controls.pause([extract])
    for day in (4, 5):
        assert night.at(f"2027-01-0{day} 01:00") == ["tidy"]
        night.end("tidy")


def test_a_chain_of_any_length_is_due_when_its_first_task_is(night):
    first = make_task("extract", schedules=[{"times": ["01:00"], "weekdays": "mon"}])
    Task.objects.bulk_create(
        Task(name=f"link-{number}", project=first.project, start_when_ready=True)
        for number in range(400)
    )
    # SQLite 3.34 does not tell the new ids.
    chain = list(Task.objects.filter(start_when_ready=True).order_by("pk"))
    Wait.objects.bulk_create(
        Wait(task=task, entry=0, awaited=above) for above, task in pairwise([first, *chain])
    )
    due = DueDates([chain[-1].pk])
    assert [due.is_due(chain[-1].pk, date(2027, 1, day)) for day in (4, 5)] == [True, False]


def test_a_duration_in_wait_until_counts_from_its_launch(night, tmp_path):
    ready("load", daily("extract"), {"file": str(tmp_path / "rates.csv")}, wait_until_seconds=600)
    night.at("2027-01-04 01:00")
    night.clock.set("2027-01-04 03:00")
    night.end("extract")
    assert night.last("load").wait_ends_at == at("2027-01-04 03:10")
