"""Which work a wait means when due times are edited, skipped or not known in advance."""

from datetime import date

import pytest

from calendars.editing import add_dates
from calendars.models import Calendar
from tasks.engine import controls
from tasks.models import Task, Worker
from tests.support.clock import at
from tests.support.definitions import apply
from tests.support.engine import Engine
from tests.support.factories import add_waits, make_task

OWN_PREVIOUS = [{"task": "close", "date": "previous"}]


def defined(name, at=None, weekdays=None, **keys):
    schedule = {"times": [at]} | ({"weekdays": weekdays} if weekdays else {})
    return {"name": name, "command": "true", "schedules": [schedule] if at else []} | keys


def daily(name, *times, **fields):
    return make_task(name, schedules=[{"times": list(times)}], **fields)


def test_a_new_holiday_lets_a_waiter_go_at_once(night):
    calendar = Calendar.objects.create(name="bank")
    extract = daily("extract", "23:00", calendar=calendar)
    daily("load", "00:30", waits_for=[{"awaited": extract, "if_not_due": "go"}])
    assert night.at("2027-01-04 00:30") == []
    add_dates(calendar, [(date(2027, 1, 4), "Closed")])
    assert night.running() == ["load"]


def test_an_edit_reaches_those_that_wait_behind_a_task_that_starts_when_ready(night):
    apply(
        defined("extract", "05:00"),
        defined("load", waits_for=["extract"], start_when_ready=True),
        defined("report", "01:00", waits_for=[{"task": "load", "if_not_due": "go"}]),
    )
    assert night.at("2027-01-04 01:00") == []
    apply(defined("extract", "05:00", weekdays="tue"))
    assert night.running() == ["report"]


def test_a_trial_by_hand_on_its_first_day_does_not_make_that_date_known(night):
    night.clock.set("2027-01-04 12:00")
    apply(defined("close", "01:00", waits_for=OWN_PREVIOUS))
    controls.launch(Task.objects.get(), "operator")
    night.end("close")
    assert night.at("2027-01-05 01:00") == ["close"]


def test_the_previous_date_is_one_that_was_due_by_the_schedule_of_its_time(night):
    night.clock.set("2027-01-08 00:00")
    apply(defined("close", "01:00", weekdays="mon-fri", waits_for=OWN_PREVIOUS))
    night.at("2027-01-08 01:00")
    night.end("close", "error")
    friday = night.last("close")
    night.at("2027-01-10 12:00")
    apply(defined("close", "01:00", waits_for=OWN_PREVIOUS))
    assert night.at("2027-01-11 01:00") == []
    controls.run_again(friday, "operator")
    assert night.end("close") == ["close"]


def test_a_handler_that_was_not_needed_yesterday_still_runs_today(night):
    load = daily("load", "01:00")
    undo = daily("undo", "01:00", waits_for=[{"awaited": load, "ends": "failure"}])
    add_waits(undo, {"awaited": undo, "date": "previous"})
    night.at("2027-01-04 01:00")
    night.end("load")
    night.at("2027-01-05 01:00")
    assert night.end("load", "error") == ["undo"]


def test_a_dates_first_due_time_is_passed_over_if_it_was_skipped_for_overlap(night):
    feed = daily("feed", "00:10", "02:00", "23:00")
    night.clock.set("2027-01-04 22:00")
    daily("tidy", "01:00", waits_for=[{"awaited": feed, "ends": "any"}])
    for moment in ("2027-01-04 23:00", "2027-01-05 00:10", "2027-01-05 01:00"):
        assert night.at(moment) == ["feed"]
    assert night.end("feed") == []
    night.at("2027-01-05 02:00")
    assert night.end("feed") == ["tidy"]


def test_a_short_delay_is_due_on_every_date_and_has_a_previous_one(night):
    feed = make_task("feed", schedules=[{"delay": "1h"}])
    night.at("2027-01-04 00:00:31")
    night.clock.set("2027-01-04 12:00")
    daily("load", "01:00", waits_for=[feed])
    daily("sum", "01:30", waits_for=[{"awaited": feed, "date": "previous"}])
    assert night.at("2027-01-05 01:00") == ["feed"]
    assert night.end("feed", "error") == night.at("2027-01-05 01:30") == []
    night.at("2027-01-05 02:00")
    assert night.end("feed") == ["load"]
    assert night.why("sum").startswith("sum waits for feed of 2027-01-04, which failed")


def test_each_run_of_a_skipped_due_time_must_be_made_up_for(night):
    regions = [{"times": ["01:00"], "parameters": {"region": name}} for name in ("north", "south")]
    parameter = {"name": "region", "source": "variable", "value": "all"}
    apply(
        defined("extract", schedules=regions, parameters=[parameter]),
        defined("load", "01:00", waits_for=["extract"]),
    )
    extract = Task.objects.get(name="extract")
    controls.pause([extract])
    night.at("2027-01-04 01:00")
    for region, released in (("north", []), ("south", ["load"])):
        controls.launch(extract, "operator", {"region": region}, date=date(2027, 1, 4))
        assert night.end("extract") == released


def test_a_worker_that_skipped_the_due_time_for_overlap_is_waited_for(night, shared_keeper):
    slow = Engine(shared_keeper, "slow")
    daily("load", "02:00", waits_for=[daily("feed", "01:00", "02:00", run_on="every")])
    # Alive by the test's clock and by the database's.
    Worker.objects.update(heartbeat_at=at("2200-01-01"))
    for moment in ("2027-01-04 01:00", "2027-01-04 02:00"):
        night.at(moment)
        assert night.end("feed") == []
    slow.finish(*slow.claim())
    assert night.running() == ["load"]


@pytest.mark.parametrize("link", ["step", "ready"])
def test_a_long_delay_that_has_failed_was_due_and_so_is_what_follows_it(night, link):
    feed = {"name": "feed", "command": "true", "schedules": [{"delay": "30h"}]}
    load = {"name": "load", "command": "true"}
    if link == "step":
        first = {"name": "first", "command": "true"}
        inner = {"name": "inner", "group": {"mode": "sequential", "members": ["load"]}}
        del feed["command"]
        feed["group"] = {"mode": "sequential", "members": ["first", "inner"]}
        others = [first, inner]
    else:
        load |= {"waits_for": [{"task": "feed"}], "start_when_ready": True}
        others = []
    waits = {"waits_for": [{"task": "load", "if_not_due": "go"}]}
    mail = {"name": "mail", "command": "true", "schedules": [{"times": ["02:00"]}], **waits}
    apply(feed, load, mail, *others)
    (running,) = night.at("2027-01-04 00:01")
    night.end(running, "error")

    assert night.at("2027-01-04 02:00") == []
    assert night.last("mail").blocked_by == "waits"


def install_a_delay_and_its_waiters():
    """`feed` is due on Monday and, while that is not over, on each later date."""
    feed = {"delay": "2h", "start": "2027-01-04 22:00", "end": "2027-01-05 02:00"}
    tuesday = {"at": "00:30", "weekdays": "tue"}
    go = {"task": "load", "if_not_due": "go"}
    apply(
        {"name": "feed", "command": "true", "schedules": [feed], "missed": "skip"},
        defined("load", waits_for=[{"task": "feed"}], start_when_ready=True),
        defined("rates", **tuesday),
        defined("goes", **tuesday, waits_for=[go]),
        defined("skips", **tuesday, waits_for=[{"task": "feed"}]),
        defined("ready", waits_for=[{"task": "rates"}, go], start_when_ready=True),
    )


def test_a_delay_that_reaches_its_end_lets_go_what_waited_for_a_later_date(night):
    install_a_delay_and_its_waiters()
    assert night.at("2027-01-04 22:00") == ["feed"]
    assert night.at("2027-01-05 00:30") == ["feed", "rates"]
    assert night.end("rates") == ["feed"]

    assert sorted(night.end("feed")) == ["goes", "load", "ready"]
    assert night.last("ready").business_date == date(2027, 1, 5)
    assert night.last("skips").reason == "dependency"


def test_a_delay_that_is_missed_up_to_its_end_lets_its_waiters_go(night):
    install_a_delay_and_its_waiters()
    assert sorted(night.at("2027-01-05 00:30")) == ["goes", "rates"]
    assert night.last("skips").reason == "dependency"


@pytest.mark.parametrize("link", ["itself", "step", "ready"])
def test_a_failed_weekday_that_was_since_removed_is_still_the_previous_date(night, link):
    waits = {"waits_for": [{"task": "close", "date": "previous"}]}

    def define(weekdays):
        if link == "itself":
            first = [defined("close", "01:00", weekdays)]
        elif link == "step":
            first = [defined("top", "01:00", weekdays, dependencies=["close"]), defined("close")]
        else:
            ready = defined("close", waits_for=["top"], start_when_ready=True)
            first = [defined("top", "01:00", weekdays), ready]
        apply(*first, defined("open", "00:30", "thu", **waits))

    define("mon-tue")
    for day, status in (("04", "ok"), ("05", "error")):
        if night.at(f"2027-01-{day} 01:00") == ["top"]:
            night.end("top")
        night.end("close", status)
    night.at("2027-01-06 12:00")
    define("mon")
    assert night.at("2027-01-07 00:30") == []
    assert night.why("open").startswith("open waits for close of 2027-01-05, which failed")
    controls.run_again(night.last("close"), "operator")
    assert night.end("close") == ["open"]


@pytest.mark.parametrize("edit", ["schedule", "holiday"])
def test_an_edit_that_makes_a_task_not_due_launches_what_may_go_without_it(night, edit):
    calendar = Calendar.objects.create(name="bank")
    waits = ["extract", {"task": "rates", "if_not_due": "go"}]
    apply(
        defined("extract", "01:00"),
        defined("rates", "23:00", calendar="bank"),
        defined("load", waits_for=waits, start_when_ready=True),
    )
    night.at("2027-01-04 01:00")
    assert night.end("extract") == []
    apply(defined("rates", "22:00", calendar="bank"))
    assert night.running() == []
    if edit == "schedule":
        apply(defined("rates", "22:00", weekdays="tue", calendar="bank"))
    else:
        add_dates(calendar, [(date(2027, 1, 4), "Closed")])
    assert night.running() == ["load"]
    night.end("load")
    apply(defined("rates", "21:00", weekdays="tue", calendar="bank"))
    assert night.running() == []


@pytest.mark.parametrize("edit", [{"description": "Monthly"}, {"time": "22:00"}])
def test_an_edit_of_a_task_that_was_not_due_before_it_launches_nothing(night, edit):
    waits = ["extract", {"task": "rates", "if_not_due": "go"}]
    apply(
        defined("extract", "01:00"),
        defined("rates", "23:00", "tue"),
        defined("load", "02:00", waits_for=waits),
    )
    night.at("2027-01-04 01:00")
    night.end("extract")
    night.at("2027-01-04 02:00")
    night.end("load", "error")
    apply(defined("load", waits_for=waits, start_when_ready=True))
    apply(defined("rates", edit.pop("time", "23:00"), "tue", **edit))
    assert night.running() == []


def test_a_holiday_on_another_date_launches_nothing(night):
    calendar = Calendar.objects.create(name="bank")
    waits = ["extract", {"task": "rates", "if_not_due": "go"}]
    apply(
        defined("extract", "01:00"),
        defined("rates", "23:00", "tue", calendar="bank"),
        defined("load", waits_for=waits),
    )
    night.at("2027-01-04 01:00")
    night.end("extract")
    apply(defined("load", waits_for=waits, start_when_ready=True))
    add_dates(calendar, [(date(2027, 12, 24), "Closed")])
    assert night.running() == []


@pytest.mark.parametrize("edit", ["schedule", "holiday"])
@pytest.mark.parametrize("ending", ["error", "stopped"])
def test_an_edit_does_not_launch_again_what_has_been_tried_for_the_date(night, edit, ending):
    calendar = Calendar.objects.create(name="bank")
    waits = ["extract", {"task": "rates", "if_not_due": "go"}]
    apply(
        defined("extract", "01:00"),
        defined("rates", "01:00", calendar="bank"),
        defined("load", "01:00", waits_for=waits),
    )
    night.at("2027-01-04 01:00")
    night.end("extract")
    night.end("rates")
    night.end("load", ending)
    apply(defined("load", waits_for=waits, start_when_ready=True))
    if edit == "schedule":
        apply(defined("rates", "01:00", weekdays="tue", calendar="bank"))
    else:
        add_dates(calendar, [(date(2027, 1, 4), "Closed")])
    assert night.running() == []


def test_taking_a_step_out_of_the_workflow_that_is_due_launches_what_may_go_without_it(night):
    waits = ["extract", {"task": "rates", "if_not_due": "go"}]
    apply(
        defined("extract", "01:00"),
        defined("rates"),
        defined("daily", "23:00", dependencies=["rates"]),
        defined("weekly", "23:00", "tue", dependencies=["rates"]),
        defined("load", waits_for=waits, start_when_ready=True),
    )
    night.at("2027-01-04 01:00")
    assert night.end("extract") == []
    apply(defined("daily", "23:00"))
    assert night.running() == ["load"]
