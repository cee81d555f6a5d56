"""Outside jobs on the hand-ticked engine, pinged through the web app."""

from datetime import date

import pytest
from django.db import connection
from django.test import Client

from reports.models import Message
from scheduler_site import operations
from tasks import output
from tasks.engine import controls
from tasks.engine.controls import backfills, pings, pruning
from tasks.engine.queries import timeline
from tasks.models import Attention, Execution, Ping, Standing, SystemSettings, Tally, Task
from tasks.outlook.prediction import Assumed
from tests.support.clock import at
from tests.support.definitions import apply
from tests.support.parts import ON_POSTGRESQL
from tests.tasks.outlook.simulator.outlook import Outlook

MONDAY = date(2027, 1, 4)
DAILY = [{"times": ["02:00"]}]
HOURLY = [{"cron": "0 * * * *"}]
LOAD = {"name": "load", "command": "true", "schedules": DAILY, "waits_for": ["feed"]}
REPORTS = [{"type": "notify", "url": "json://127.0.0.1/", "when": ["failed", "recovered", "late"]}]


def outside(schedules=DAILY, **keys):
    return {"name": "feed", "external": {}, "schedules": schedules, **keys}


def feed():
    return Task.objects.get(name="feed")


def runs():
    rows = Execution.objects.filter(task__name="feed").order_by("pk")
    return [(f"{row.due_at:%H:%M}", row.reason or row.status) for row in rows]


def events():
    return list(Message.objects.order_by("pk").values_list("event", flat=True))


@pytest.fixture
def tick(night):
    return lambda time: night.at(f"2027-01-04 {time}")


@pytest.fixture
def ping(night, clock):
    """No worker is ticked for it."""

    def send(time, suffix="", body=""):
        clock.set(f"2027-01-04 {time}")
        answer = Client().post(f"/ping/{pings.key_of(feed())}{suffix}", body, "text/plain")
        assert (answer.status_code, answer.text) == (200, "OK")

    return send


def test_a_due_time_is_never_claimed_and_its_ping_releases_waiters(night, tick, ping):
    apply(outside(), LOAD)
    assert tick("02:00") == []
    assert night.last("feed").blocked_by == "ping"
    assert night.why("feed").startswith("Waits for a ping until 2027-01-04 02:15")
    ping("02:03", body="412 rows")
    assert (runs(), night.running()) == ([("02:00", "ok")], ["load"])
    assert output.text(night.last("feed")) == "412 rows"
    assert Standing.objects.get(task=feed()).outcome == "succeeded"


def test_a_long_grace_is_no_wait_for_a_slot(tick):
    SystemSettings.objects.update(slot_wait=60)
    apply(outside(external="2h"))
    tick("02:00")
    tick("03:59")
    assert runs() == [("02:00", "queued")]
    tick("04:00")
    assert runs() == [("02:00", "timeout")]


@pytest.mark.skipif(ON_POSTGRESQL, reason="it counts SQLite's steps")
def test_outside_jobs_that_wait_burden_no_claim_and_no_sweep(
    night, tick, django_assert_num_queries
):
    def steps_of_a_claim():
        steps = []
        controls.launch(Task.objects.get(name="other"), "ana")
        connection.connection.set_progress_handler(lambda: steps.append(1), 1)
        (claimed,) = night.engine.claim()
        connection.connection.set_progress_handler(None, 1)
        night.engine.finish(claimed)
        return len(steps)

    many = [outside(name=f"feed{number}") for number in range(30)]
    apply({"name": "other", "command": "true"}, *many)
    tick("01:00")
    before = steps_of_a_claim()
    tick("02:00")
    assert steps_of_a_claim() < before + len(many)
    with django_assert_num_queries(2):
        night.engine.sweep()


@pytest.mark.parametrize("late_start", [False, True])
def test_a_late_ping_corrects_the_timeout_and_all_that_follows(night, tick, ping, late_start):
    after = {"name": "after", "command": "true"}
    apply(outside(reports=REPORTS, dependencies=["after"]), LOAD, after)
    tick("02:00")
    assert tick("02:15") == []
    assert night.why("feed").startswith("No ping came by 2027-01-04 02:15")
    if late_start:
        ping("02:50", "/start")
        assert (runs(), night.running()) == ([("02:00", "running")], ["feed"])
        assert Attention.objects.filter(task=feed()).exists()
    ping("03:00")
    assert night.running() == ["after"]
    assert night.end("after") == ["load"]
    assert runs() == [("02:00", "ok")]
    assert events() == ["failed", "recovered"]
    assert not Attention.objects.exists()
    assert dict(Tally.objects.filter(task=feed(), count__gt=0).values_list("status", "count")) == {
        "ok": 1
    }
    told = " ".join(str(entry.detail) for entry in timeline(night.last("feed"), 10))
    assert "corrects its timeout of 2027-01-04 02:15" in told


def test_a_late_failure_is_one_failure(tick, ping):
    apply(outside(pause_after=2))
    tick("02:00")
    tick("02:15")
    ping("02:20", "/3")
    assert runs() == [("02:00", "error")]
    assert (feed().state.failure_streak, feed().paused_at) == (1, None)
    assert Execution.objects.get().exit_code == 3


def test_a_timeout_that_dependencies_went_on_from_is_made_up_by_a_new_run(night, tick, ping):
    keys = {"dependencies": ["after"], "dependencies_on_error": True}
    apply(outside(**keys), {"name": "after", "command": "true"})
    tick("02:00")
    assert tick("02:15") == ["after"]
    night.end("after")
    ping("02:30")
    night.end("after")
    assert runs() == [("02:00", "timeout"), ("02:00", "ok")]
    assert not Attention.objects.exists()


def test_after_a_start_the_tasks_timeout_applies_and_the_result_stays_with_it(night, tick, ping):
    apply(outside(HOURLY, timeout="55m"))
    ping("01:00", "/start", "begun")
    ping("01:20", "/log", "half")
    tick("01:40")
    assert night.why("feed") == ""
    ping("01:50", body="done")
    assert output.text(night.last("feed")) == "begun\nhalf\ndone"
    assert night.last("feed").seconds == 50 * 60
    ping("02:00", "/start")
    tick("02:55")
    assert runs() == [("01:00", "ok"), ("02:00", "timeout")]


def test_the_result_of_a_run_that_overran_is_not_early_for_the_next(tick, ping):
    apply(outside(HOURLY, timeout="30m"))
    ping("01:00", "/start")
    tick("01:30")
    ping("01:50")
    tick("02:00")
    assert runs() == [("01:00", "ok"), ("02:00", "queued")]


def test_a_result_that_is_sent_again_is_not_early_for_the_next(night, tick, ping):
    apply(outside(HOURLY), LOAD)
    ping("01:00", "/start")
    ping("01:50:00", "/0")
    ping("01:50:11", "/0")
    ping("01:50:23", "/0")
    assert (tick("02:00"), runs()) == ([], [("01:00", "ok"), ("02:00", "queued")])


def test_a_job_that_stops_reporting_its_start_may_still_be_early(tick, ping):
    apply(outside(HOURLY))
    ping("01:00", "/start")
    ping("01:50")
    ping("01:59")
    tick("02:00")
    assert runs() == [("01:00", "ok"), ("02:00", "ok")]


def test_a_run_that_died_neither_skips_the_next_nor_takes_its_result(tick, ping):
    apply(outside(HOURLY))
    ping("01:00", "/start")
    ping("02:00", "/start")
    ping("02:01")
    ping("02:02")
    assert runs() == [("01:00", "running"), ("02:00", "ok")]


def test_a_rid_pairs_overlapping_runs_and_a_repeat_counts_once(ping):
    apply(outside([]))
    for time, suffix in [
        *[("01:00", "/start?rid=a"), ("01:01", "/start?rid=b"), ("01:02", "/start?rid=a")],
        *[("01:03", "/fail?rid=a"), ("01:04", "?rid=b"), ("01:05", "?rid=b")],
        *[("01:06", "?rid=c"), ("01:07", "/start?rid=c")],
    ]:
        ping(time, suffix)
    assert runs() == [("01:00", "error"), ("01:01", "ok"), ("01:06", "ok")]


def test_only_another_result_makes_another_execution_of_a_due_time(ping):
    apply(outside())
    for time, suffix in [("02:01", ""), ("02:02", ""), ("02:03", "/fail"), ("09:00", "/0")]:
        ping(time, suffix)
    assert runs() == [("02:00", "ok"), ("02:00", "error"), ("02:00", "ok")]
    assert not Attention.objects.exists()


def test_an_early_ping_waits_for_its_due_time(night, tick, ping):
    apply(outside(deadline="02:01", reports=REPORTS))
    ping("01:58", "/start")
    ping("01:59", body="early")
    tick("01:59:30")
    assert runs() == []
    tick("05:00")
    assert (runs(), events()) == ([("02:00", "ok")], [])
    assert output.text(night.last("feed")) == "early"


def test_an_early_ping_follows_an_edit_of_the_schedule(tick, ping):
    apply(outside())
    ping("01:55")
    apply(outside([{"times": ["02:05"]}]))
    tick("02:00")
    tick("02:05")
    assert runs() == [("02:05", "ok")]


def test_with_no_worker_each_due_time_is_still_accounted_for(night, tick, ping):
    apply(outside(HOURLY))
    ping("01:02")
    ping("03:02")
    tick("04:30")
    assert runs() == [("01:00", "ok"), ("02:00", "timeout"), ("03:00", "ok"), ("04:00", "timeout")]


def test_a_ping_during_standby_makes_up_for_a_missed_due_time(night, tick, ping):
    apply(outside(missed="skip"))
    controls.set_standby(True)
    ping("02:02")
    controls.set_standby(False)
    tick("03:00")
    assert runs() == [("02:00", "missed"), ("02:00", "ok")]
    assert not Attention.objects.exists()


@pytest.mark.parametrize(
    ("schedules", "suffix", "status"),
    [(DAILY, "", "ok"), ([], "", "ok"), (DAILY, "/log", "timeout")],
)
def test_no_step_is_launched_during_a_standby(night, tick, ping, schedules, suffix, status):
    keys = {"dependencies": ["after"], "dependencies_on_error": True}
    apply(outside(schedules, **keys), {"name": "after", "command": "true"})
    tick("02:00")
    controls.set_standby(True)
    ping("02:00", suffix)
    assert (tick("03:00"), runs()) == ([], [("02:00", "queued")])
    assert "standby" in night.why("feed")
    controls.set_standby(False)
    assert tick("03:01") == ["after"]
    night.end("after")
    assert runs() == [("02:00", status)]


def test_a_run_that_has_started_ends_during_a_standby(night, ping):
    apply(outside(dependencies=["after"]), {"name": "after", "command": "true"})
    ping("02:00", "/start")
    controls.set_standby(True)
    ping("02:05")
    assert night.running() == ["after"]


def test_a_ping_before_the_first_due_time_stands_for_none(night, tick, ping):
    apply(outside(), LOAD)
    ping("00:30")
    assert tick("02:00") == []
    assert runs() == [("00:30", "ok"), ("02:00", "queued")]


@pytest.mark.parametrize("schedules", [DAILY, []])
def test_a_hold_keeps_a_ping_until_the_release(night, tick, ping, schedules):
    apply(outside(schedules), LOAD)
    operations.hold(None, feed())
    tick("02:00")
    ping("02:00", "/start")
    ping("02:01")
    assert (tick("03:00"), runs()) == ([], [("02:00", "queued")])
    operations.release(None, feed())
    assert (tick("03:01"), runs()) == (["load"], [("02:00", "ok")])


def test_the_grace_starts_anew_after_a_hold(tick):
    apply(outside())
    tick("02:00")
    operations.hold(None, feed())
    tick("03:00")
    assert operations.release(None, feed()).effect == "feed waits."
    tick("03:14")
    assert runs() == [("02:00", "queued")]
    tick("03:15")
    assert runs() == [("02:00", "timeout")]


@pytest.mark.parametrize("schedules", [DAILY, []])
def test_a_ping_undoes_no_pause(night, ping, schedules):
    apply(outside(schedules))
    controls.pause([feed()])
    ping("02:00", "/start")
    ping("02:01")
    assert runs() == [("02:00", "paused")]


def test_a_skipped_date_launches_its_dependencies_without_a_ping(night, tick, ping):
    apply(outside(dependencies=["after"]), {"name": "after", "command": "true"})
    tick("02:00")
    operations.skip(None, feed(), MONDAY)
    ping("02:01", "/fail")
    night.engine.run_all()
    assert (runs(), night.ending("after")) == ([("02:00", "not_needed")], "ok")


def test_a_ping_on_a_holiday_does_not_correct_the_day_before(night, clock, tick):
    apply(outside(calendar="shop"), calendars=[{"name": "shop", "dates": ["2027-01-05"]}])
    tick("02:20")
    clock.set("2027-01-05 02:01")
    pings.receive(pings.key_of(feed()), Ping(kind="success"))
    assert runs() == [("02:00", "timeout"), ("02:00", "holiday")]


def test_an_inactive_task_takes_only_the_result_of_what_has_started(night, ping):
    apply(outside([]))
    ping("01:00", "/start")
    controls.set_active([feed()], False)
    ping("01:05")
    ping("01:10")
    assert runs() == [("01:00", "ok")]


def test_stop_ends_a_started_run_at_once(night, ping):
    apply(outside())
    ping("02:00", "/start")
    controls.stop(night.last("feed"), "ana")
    ping("02:05")
    assert runs() == [("02:00", "stopped")]


def test_it_holds_its_lock_until_its_result(night, tick, ping):
    tidy = {"name": "tidy", "command": "true", "schedules": [{"times": ["02:05"]}]}
    apply(outside(locks=["disk"]), tidy | {"locks": ["disk"]})
    ping("02:00", "/start")
    assert tick("02:05") == ["feed"]
    ping("02:06")
    assert night.running() == ["tidy"]


def test_a_ping_leaves_a_timeout_that_was_set_to_ok(night, tick, ping):
    apply(outside(dependencies=["after"]), {"name": "after", "command": "true"})
    tick("02:20")
    operations.set_ok(None, night.last("feed"), "Seen in its own log.")
    night.engine.run_all()
    ping("02:30")
    night.engine.run_all()
    assert Execution.objects.filter(task__name="after").count() == 1


def test_a_step_waits_for_the_next_ping_and_resume_does_not_wait_again(night, tick, ping):
    flow = {"name": "flow", "group": {"members": ["feed", "after"]}, "schedules": DAILY}
    apply(outside([]), {"name": "after", "command": "true"}, flow)
    assert tick("02:00") == []
    ping("02:05")
    night.end("after", "error")
    controls.resume(night.last("flow"), "ana")
    assert (night.running(), runs()[0]) == (["after"], ("02:00", "ok"))


def test_a_backfill_takes_the_next_ping_but_not_that_of_a_due_time(night, tick, ping):
    apply(outside(HOURLY))
    tick("01:20")
    night.clock.set("2027-01-04 01:55")
    backfills.backfill(feed(), at("2027-01-04 00:59"), at("2027-01-04 01:01"), "ana")
    ping("02:00")
    assert runs() == [("01:00", "timeout"), ("01:00", "queued"), ("02:00", "ok")]
    ping("02:01")
    assert runs()[1] == ("01:00", "ok")


def test_a_waiting_execution_follows_an_edit(tick):
    apply(outside())
    tick("02:00")
    apply(outside(external="1h"))
    tick("02:30")
    assert runs() == [("02:00", "queued")]
    SystemSettings.objects.update(slot_wait=600)
    apply({"name": "feed", "command": "true", "schedules": DAILY})
    assert (tick("02:31"), feed().overlap) == (["feed"], "skip")


def test_a_success_that_was_pruned_is_not_made_again(night, tick, ping):
    apply(outside(log="failures"))
    ping("02:00")
    tick("02:10")
    pruning.prune()
    ping("02:11")
    assert runs() == []
    night.clock.advance(days=8)
    pruning.tidy()
    assert not Ping.objects.exists()


def test_the_prediction_needs_no_slot_and_counts_from_the_due_time(night, tick, ping):
    apply(outside(expected="10m"), LOAD | {"expected": "5m"})
    assert Outlook().times("load") == ("02:10", "02:15")
    tick("02:00")
    tick("02:04")
    assert Outlook().times("load") == ("02:10", "02:15")
    tick("02:12")
    assert Outlook().times("load") == ("02:12", "02:17")
    assert (Assumed.PING_NOW, "feed") in Outlook().assumed
    ping("02:13")
    assert feed().state.samples == {"seconds": [13 * 60]}
