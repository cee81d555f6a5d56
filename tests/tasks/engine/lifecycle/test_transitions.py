from datetime import time, timedelta

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from servers.models import Server
from tasks.engine import controls
from tasks.engine.queries import waits_for
from tasks.engine.queue.gates import overlap
from tasks.errors import Refused
from tasks.models import Execution, Tally, Task, TaskState, Worker
from tasks.signals import executions_ended, task_late
from tasks.worker import recovery
from tests.support.engine import Engine
from tests.support.factories import make_task


def launch(task, **arguments):
    return controls.launch(task, "operator", **arguments)


def now_is(execution):
    return Execution.objects.get(pk=execution.pk)


def waiting_for(execution):
    return waits_for([now_is(execution)])[execution.pk]


@pytest.fixture
def heard():
    events = []

    def listen(endings=(), detail=None, **_):
        events.extend(endings or [str(detail)])

    executions_ended.connect(listen)
    task_late.connect(listen)
    yield events
    executions_ended.disconnect(listen)
    task_late.disconnect(listen)


def test_slots_go_by_priority_and_then_by_age(engine):
    order = ["low", "normal", "high", "normal"]
    low, first, high, second = (launch(make_task(f"t{n}", priority=p)) for n, p in enumerate(order))
    assert engine.claim(2) + engine.claim(2) == [high, first, second, low]


def test_a_launch_by_hand_waits_its_turn(engine):
    task = make_task("single")
    first, second = launch(task), launch(task)
    (running,) = engine.claim()
    assert waiting_for(second) == f"Waits for execution {first.pk} of the same task to end."
    engine.finish(running)
    assert engine.claim() == [second]


def test_a_full_queue_skips_visibly(engine, monkeypatch):
    monkeypatch.setattr(overlap, "QUEUE_LIMIT", 2)
    task = make_task("popular")
    assert [launch(task).reason for _ in range(3)] == ["", "", "overlap"]


def test_one_request_launches_once(engine):
    task = make_task("once")
    assert launch(task, request_key="a") == launch(task, request_key="a")
    assert launch(task, request_key="b") != launch(task, request_key="a")


def test_an_inactive_task_is_never_launched_and_its_queue_is_skipped(engine):
    task = make_task("retired")
    queued = launch(task)
    controls.set_active([task], False)
    with pytest.raises(Refused, match="inactive"):
        launch(task)
    assert (engine.claim(), now_is(queued).reason) == ([], "inactive")


@pytest.mark.parametrize("variables", [{"fixed": "1"}, {"days": "many"}, {"unknown": "1"}])
def test_only_variables_can_be_set_and_only_to_what_fits(engine, variables):
    parameters = [{"name": "fixed"}, {"name": "days", "type": "integer", "source": "variable"}]
    with pytest.raises(ValidationError, match=next(iter(variables))):
        launch(make_task("strict", parameters=parameters), variables=variables)
    assert not Execution.objects.exists()


def test_locks_are_taken_all_at_once_and_name_their_holder(engine):
    holder = launch(make_task("holder", locks=["ledger"]))
    both = launch(make_task("both", locks=["bank", "ledger"]))
    free = launch(make_task("free", locks=["bank"], priority="high"))
    claimed = engine.claim()
    assert claimed == [free, holder]
    engine.finish(claimed[0])
    assert waiting_for(both) == f"Waits for the lock ledger, which execution {holder.pk} holds."
    engine.finish(claimed[1])
    assert engine.claim() == [both]


def test_retries_keep_their_place_and_only_the_last_is_announced(engine, clock, heard):
    task = make_task("flaky", retries=2, retry_delay=60)
    execution, behind = launch(task), launch(task)
    for status in ("error", "timeout"):
        engine.finish(*engine.claim(), status)
        assert engine.claim() == []
        assert "try again" in waiting_for(execution)
        clock.advance(seconds=60)
    ended = engine.finish(*engine.claim(), "skipped", detail="Too busy.")
    assert (ended.status, ended.reason, ended.attempt) == ("skipped", "condition", 3)
    assert [attempt.status for attempt in ended.attempts.all()] == [
        "error",
        "timeout",
        ended.status,
    ]
    assert [ending.execution for ending in heard] == [execution]
    assert engine.claim() == [behind]


def test_a_result_counts_once(engine):
    launch(make_task("once"))
    (running,) = engine.claim()
    engine.finish(running, "ok")
    assert engine.finish(running, "error").status == "ok"
    assert Tally.objects.get().count == 1


def test_stopping_a_queued_execution_ends_it_at_once(engine):
    execution = launch(make_task("unwanted"))
    controls.stop(execution, "operator")
    assert (now_is(execution).detail, engine.claim()) == ("Stopped by operator.", [])
    with pytest.raises(Refused, match="already ended"):
        controls.stop(execution, "operator")


def test_a_lost_execution_keeps_its_place_until_its_timeout(engine, clock):
    task = make_task("remote", timeout=600, retries=5)
    launch(task)
    lost = engine.finish(*engine.claim(), "lost", may_be_running=True)
    behind = launch(task)
    assert f"lost execution {lost.pk}" in waiting_for(behind)
    clock.advance(seconds=601)
    engine.sweep()
    assert (now_is(lost).status, engine.claim()) == ("lost", [behind])


def test_stopping_a_lost_execution_frees_its_place(engine):
    task = make_task("remote")
    launch(task)
    lost, behind = engine.finish(*engine.claim(), "lost", may_be_running=True), launch(task)
    controls.stop(lost, "operator")
    assert engine.claim() == [behind]


@pytest.mark.parametrize(("steps", "attention"), [([], ""), (["after"], "failing")])
def test_a_late_result_corrects_the_record_and_launches_nothing(engine, heard, steps, attention):
    task = make_task("remote", blocking=[make_task(name) for name in steps])
    launch(task)
    (running,) = engine.claim()
    engine.finish(running, "lost", may_be_running=True)
    assert engine.finish(running, "ok").status == "ok"
    assert (len(heard), Execution.objects.count()) == (1, 1)
    assert dict(Tally.objects.values_list("status", "count")) == {"lost": 0, "ok": 1}
    assert TaskState.objects.get(task=task).attention == attention


def test_a_repeatable_one_is_run_again_three_times_at_most(engine):
    launch(make_task("safe", repeatable=True))
    statuses = [engine.finish(*engine.claim(), "lost").status for _ in range(4)]
    assert statuses == ["queued", "queued", "queued", "lost"]


def test_only_a_dead_workers_executions_are_lost(engine):
    other = Engine(engine.keeper, "other")
    mine = launch(make_task("mine"))
    engine.claim()
    theirs = launch(make_task("theirs", type="http"))
    other.claim()
    other.registration._lock_file.close()
    recovery.recover(by_heartbeat=False)
    assert (now_is(mine).status, now_is(theirs).status) == ("running", "lost")
    assert not now_is(theirs).admitted


def test_a_due_time_that_finds_no_slot_is_skipped_but_a_launch_by_hand_waits(engine, clock):
    scheduled = make_task("scheduled", schedules=[{"every": "1d"}])
    engine.plan()
    by_hand = launch(make_task("manual"))
    clock.advance(minutes=61)
    engine.sweep()
    assert (scheduled.executions.get().reason, now_is(by_hand).status) == ("no_slot", "queued")


def test_a_maintenance_window_holds_executions_without_skipping_them(engine, clock):
    server = Server.objects.create(name="db1")
    now = timezone.now()
    server.maintenance.create(starts_at=now, ends_at=now + timedelta(hours=3))
    task = make_task("remote", server=server, schedules=[{"every": "1d"}])
    engine.plan()
    assert "maintenance" in waiting_for(task.executions.get())
    for minutes, claimable in [(170, 0), (11, 1)]:
        clock.advance(minutes=minutes)
        engine.sweep()
        assert len(engine.claim()) == claimable


def test_standby_starts_nothing_new_but_lets_workflows_finish(engine):
    parent = launch(make_task("parent", blocking=[make_task("child")]))
    (running,) = engine.claim()
    controls.set_standby(True)
    held = launch(make_task("new"))
    engine.finish(running)
    engine.run_all()
    assert now_is(parent).status == "ok"
    assert "standby" in waiting_for(held)


def test_the_best_live_worker_takes_a_task_and_takes_it_back(engine):
    task = make_task("pinned", workers=["first", "second"], overlap="allow")
    assert "No live worker may run it" in waiting_for(launch(task))
    second = Engine(engine.keeper, "second")
    assert (len(engine.claim()), len(second.claim())) == (0, 1)
    first = Engine(engine.keeper, "first")
    launch(task)
    assert (len(second.claim()), len(first.claim())) == (0, 1)


def test_run_on_every_gives_each_worker_its_own_execution(engine):
    other = Engine(engine.keeper, "other")
    task = make_task("everywhere", run_on="every")
    assert launch(task, request_key="a") == launch(task, request_key="a")
    targets = [[now_is(row).target for row in worker.claim()] for worker in (engine, other)]
    assert targets == [["tests"], ["other"]]


@pytest.mark.real_clock
def test_a_worker_waits_out_the_start_delay(engine):
    execution = launch(make_task("patient", start_delay=300))
    assert (engine.claim(), "start delay" in waiting_for(execution)) == ([], True)
    Worker.objects.update(started_at=timezone.now() - timedelta(seconds=301))
    assert engine.claim() == [execution]


def test_failures_in_a_row_pause_the_task_and_a_success_recovers(engine, heard):
    task = make_task("brittle", pause_after=2)
    for status in ("error", "timeout", "ok"):
        launch(task)
        engine.finish(*engine.claim(), status)
    assert [(e.failure_streak, e.paused_task, e.recovered) for e in heard] == [
        (1, False, False),
        (2, True, False),
        (0, False, True),
    ]
    assert Task.objects.get().pause_reason == "It failed 2 times in a row."


def test_late_is_raised_once(engine, clock, heard):
    execution = launch(make_task("slow", late_after=60))
    for seconds, count in [(59, 0), (2, 1), (60, 1)]:
        clock.advance(seconds=seconds)
        engine.sweep()
        assert len(heard) == count
    assert now_is(execution).late


@pytest.mark.parametrize(("outcome", "attention"), [("ok", ""), (None, "late")])
def test_a_deadline_is_late_even_if_nothing_was_launched(engine, clock, outcome, attention):
    task = make_task("nightly", schedules=[{"cron": "0 22 * * *"}], deadline=time(6))
    clock.set("2027-01-04 22:00" if outcome else "2027-01-04 23:00")
    engine.plan()
    for execution in engine.claim():
        engine.finish(execution, outcome)
    clock.set("2027-01-05 06:00")
    engine.sweep()
    assert TaskState.objects.get(task=task).attention == attention


def test_a_remote_execution_that_is_not_detached_keeps_its_place_when_its_worker_dies(engine):
    other = Engine(engine.keeper, "other")
    remote = launch(make_task("remote", server=Server.objects.create(name="db1")))
    other.claim()
    remote.attempts.update(place="worker")
    other.registration._lock_file.close()
    recovery.recover(by_heartbeat=False)
    assert (now_is(remote).status, now_is(remote).admitted) == ("lost", True)


def test_deactivating_a_task_between_retries_keeps_its_failure(engine):
    task = make_task("flaky", retries=1)
    execution = launch(task)
    engine.finish(*engine.claim(), "error")
    controls.set_active([task], False)
    assert now_is(execution).status == "error"


def test_a_late_result_does_not_make_a_group_ok_whose_members_never_ran(engine):
    launch(make_task("group", members=[make_task("member")]))
    (running,) = engine.claim()
    engine.finish(running, "lost", may_be_running=True)
    late = engine.finish(running, "ok")
    assert (late.status, late.admitted) == ("lost", False)


def test_the_steps_that_a_late_result_did_not_launch_can_be_resumed(engine):
    after = make_task("after")
    launch(make_task("first", "exit 1", blocking=[after]))
    (running,) = engine.claim()
    engine.finish(running, "lost", may_be_running=True)
    resumed = controls.resume(engine.finish(running, "ok"), "operator")
    engine.run_all()
    assert (now_is(resumed).status, after.executions.get().status) == ("ok", "ok")


@pytest.mark.real_clock
def test_what_is_queued_for_a_worker_that_has_left_is_given_up(engine):
    gone = Engine(engine.keeper, "gone")
    launch(make_task("everywhere", run_on="every"))
    long_ago = timezone.now() - timedelta(hours=2)
    Worker.objects.filter(pk=gone.worker.pk).update(heartbeat_at=long_ago)
    Execution.objects.update(admitted_at=long_ago)
    engine.sweep()
    assert dict(Execution.objects.values_list("target", "reason")) == {
        "gone": "no_slot",
        "tests": "",
    }


def test_a_deadline_that_passed_during_downtime_does_not_hide_the_next(engine, clock, heard):
    make_task("nightly", schedules=[{"cron": "0 2 * * *"}], deadline=time(6))
    for moment in ("05 03:00", "05 06:00", "05 07:00"):
        clock.set(f"2027-01-{moment}")
        engine.plan()
        engine.sweep()
    assert sum("deadline" in event for event in heard if isinstance(event, str)) == 2


@pytest.mark.parametrize("late", ["ok", "warning", "error", "stopped"])
@pytest.mark.parametrize("cause", ["deactivated", "its worker is gone"])
def test_a_repeat_that_is_given_up_ends_as_the_late_result_says(engine, clock, late, cause):
    task = make_task("load", repeatable=True)
    execution = launch(task)
    (claimed,) = engine.claim()
    assert engine.finish(claimed, "lost", may_be_running=True).status == "queued"
    assert engine.finish(claimed, late).status == "queued"
    if cause == "deactivated":
        controls.set_active([task], False)
    else:
        Execution.objects.update(target="gone")
        clock.advance(days=2)
        engine.sweep()
    assert now_is(execution).status == late
