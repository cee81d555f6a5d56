from datetime import date, time, timedelta

import pytest
from django.core.exceptions import ValidationError
from django.db.models.functions import Now

from tasks.engine import controls
from tasks.engine.controls.holds import hold, release
from tasks.engine.queries import timeline
from tasks.engine.queue.gates import overlap
from tasks.errors import Refused
from tasks.models import Attention, Execution, Pool, SystemSettings, Worker
from tests.support.factories import make_task

MONDAY, TUESDAY = date(2027, 1, 4), date(2027, 1, 5)
NIGHTLY = [{"times": ["01:00"]}]


def running_dates():
    return list(Execution.objects.filter(status="running").values_list("business_date", flat=True))


def test_held_dates_wait_with_all_that_follows_and_then_run_oldest_first(night):
    extract = make_task("extract", schedules=NIGHTLY)
    make_task("load", schedules=NIGHTLY, waits_for=[extract])
    SystemSettings.objects.update(slot_wait=60)
    hold(extract, None, "ana", "The disk is full.")
    assert night.at("2027-01-04 01:00") == night.at("2027-01-05 01:00") == []
    assert not Execution.objects.exclude(status="queued").exists()
    assert night.last("extract").blocked_by == "hold"
    assert night.why("load").endswith(
        "extract: Held by ana since 2027-01-04 00:00:30 UTC: The disk is full."
    )
    release(extract, None, "bo", "Cleared.")
    assert night.at("2027-01-05 01:00:30") == ["extract"]
    assert running_dates() == [MONDAY]
    assert night.end("extract") == ["load", "extract"]
    told = [str(entry.detail) for entry in timeline(night.last("extract"), 5)]
    assert told[2:4] == ["Released by bo.", "Note by bo: Cleared."]


def test_a_hold_of_one_date_lets_the_others_run(night):
    task = make_task("load", schedules=NIGHTLY)
    hold(task, MONDAY, "ana")
    assert night.at("2027-01-04 01:00") == []
    assert night.at("2027-01-05 01:00") == ["load"]
    assert running_dates() == [TUESDAY]
    release(task, MONDAY, "ana")
    assert night.end("load") == ["load"]
    assert running_dates() == [MONDAY]


def test_one_date_of_a_held_task_can_be_released_and_held_again(night):
    task = make_task("load", overlap="allow")
    hold(task, None, "ana")
    for day in (MONDAY, TUESDAY):
        controls.launch(task, "ana", date=day)
    release(task, TUESDAY, "ana")
    assert (night.running(), running_dates()) == (["load"], [TUESDAY])
    assert hold(task, None, "bo")[1]
    controls.launch(task, "ana", date=TUESDAY)
    assert night.running() == ["load"]


def test_an_admitted_execution_gives_back_its_lock_and_its_share(night):
    Pool.objects.create(name="db", size=1)
    first, second = (make_task(name, locks=["x"], uses={"db": 1}) for name in "ab")
    for task in (first, second):
        controls.launch(task, "ana")
    hold(first, None, "ana")
    assert night.running() == ["b"]
    release(first, None, "ana")
    assert night.running() == ["b"]
    assert night.end("b") == ["a"]


@pytest.mark.parametrize("day", [None, MONDAY])
def test_a_running_attempt_goes_on_and_its_retry_waits(night, day):
    task = make_task("load", schedules=NIGHTLY, retries=1, retry_delay=0)
    night.at("2027-01-04 01:00")
    hold(task, day, "ana")
    assert night.end("load", "error") == night.at("2027-01-04 01:01") == []
    assert (night.last("load").blocked_by, night.why("load")[:11]) == ("hold", "Held by ana")
    night.at("2027-01-05 01:00")
    assert night.ending("load") == "queued"
    release(task, MONDAY, "ana")
    assert (night.running(), running_dates()) == (["load"], [MONDAY])


def test_a_held_step_keeps_its_workflow_live_and_the_next_date_queues(night):
    steps = [make_task(name) for name in "abc"]
    group = make_task("night", members=steps, schedules=NIGHTLY)
    make_task("mail", schedules=NIGHTLY, waits_for=[group])
    hold(steps[1], None, "ana")
    night.at("2027-01-04 01:00")
    assert night.end("a") == []
    assert "b: Held by ana" in night.why("mail")
    assert night.at("2027-01-05 01:00") == []
    assert night.ending("night") == "queued"
    release(steps[1], None, "ana")
    assert night.end("b") == ["c"]


def test_items_that_have_not_started_wait(night):
    task = make_task("fan", for_each={"values": ["x", "y"], "at_once": 1})
    controls.launch(task, "ana")
    assert night.running() == ["x"]
    hold(task, None, "ana")
    assert night.end("x") == []
    release(task, None, "ana")
    assert night.running() == ["y"]


def test_a_task_that_starts_when_ready_is_launched_and_waits(night):
    extract = make_task("extract", schedules=NIGHTLY)
    load = make_task("load", waits_for=[extract], start_when_ready=True)
    hold(load, None, "ana")
    night.at("2027-01-04 01:00")
    assert night.end("extract") == []
    release(load, None, "ana")
    assert night.running() == ["load"]


def test_wait_until_does_not_end_a_held_execution_but_ends_what_waits_for_it(night):
    extract = make_task("extract")
    load = make_task("load", schedules=NIGHTLY, waits_for=[extract], wait_until_seconds=60)
    make_task("mail", schedules=NIGHTLY, waits_for=[load], wait_until_seconds=60)
    night.at("2027-01-04 01:00")
    hold(load, None, "ana")
    night.at("2027-01-04 02:00")
    assert (night.ending("load"), night.ending("mail")) == ("queued", "timeout")
    assert "load: Held by ana" in night.why("mail")
    release(load, None, "ana")
    night.at("2027-01-04 02:01")
    assert night.ending("load") == "timeout"


def test_a_missed_deadline_names_the_hold(night):
    task = make_task("load", schedules=NIGHTLY, deadline=time(2))
    hold(task, None, "ana")
    night.at("2027-01-04 01:00")
    night.at("2027-01-04 02:01")
    assert "Held by ana" in Attention.objects.get(kind="late").detail


@pytest.mark.parametrize(("mode", "queued"), [("skip", 1), ("queue", 3), ("allow", 3)])
def test_a_frequent_task_does_not_pile_up(night, monkeypatch, mode, queued):
    monkeypatch.setattr(overlap, "QUEUE_LIMIT", 3)
    hold(make_task("poll", schedules=[{"every": "1s"}], overlap=mode), None, "ana")
    for second in range(30, 40):
        night.at(f"2027-01-04 00:00:{second}")
    assert Execution.objects.live().count() == queued
    assert Execution.objects.get(reason="overlap").skip_count == 10 - queued


def test_a_repeat_changes_nothing_and_names_who_came_first(night):
    task = make_task("load")
    with pytest.raises(Refused, match="load is not held"):
        release(task, None, "ana")
    for control in (hold, release):
        assert control(task, None, "ana")[1]
        row, is_new = control(task, None, "bo")
        assert (row.by, is_new) == ("ana", False)


def test_what_cannot_be_held_is_refused(night):
    task = make_task("load")
    with pytest.raises(ValidationError, match="too far away"):
        hold(task, date(2207, 1, 4), "ana")
    Worker.objects.update(lock_times=None, heartbeat_at=Now() + timedelta(seconds=1))
    with pytest.raises(Refused, match=r"0\.1\.0 would ignore this"):
        hold(task, None, "ana")
    controls.delete([task])
    with pytest.raises(Refused, match="has been deleted"):
        hold(task, None, "ana")
