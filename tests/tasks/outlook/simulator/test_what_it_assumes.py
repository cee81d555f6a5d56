"""What cannot be foreseen is taken to clear now, and the prediction says so."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tasks.engine import controls
from tasks.engine.controls.holds import hold
from tasks.models import Task
from tasks.outlook.prediction import Assumed
from tests.support.definitions import apply
from tests.tasks.outlook.simulator.outlook import MONDAY, Outlook, clock_time, group, job


def install(**extract):
    """`load` follows `extract`, and has 40 minutes to spare."""
    apply(
        job("extract", at="01:00") | extract,
        job("load", waits_for=[{"task": "extract"}], start_when_ready=True, deadline="02:00"),
    )


def test_a_night_with_known_durations_assumes_nothing(night):
    install()
    outlook = Outlook()
    assert outlook.times("load") == ("01:10", "01:20")
    assert outlook.path("load") == ["extract", "load"]
    assert (outlook.deadline("load").margin, outlook.deadline("load").at_risk) == (2400, False)
    assert outlook.assumed == outlook.left_out == set()


def test_a_launch_by_hand_that_ends_before_the_due_time_meets_no_deadline(night):
    apply(job("extract", at="01:00", deadline="01:05"))
    controls.launch(Task.objects.get(), "ana")
    deadline = Outlook().deadline("extract")
    assert (deadline.margin, deadline.at_risk) == (-300, True)


def test_a_hold_is_released_now(night):
    install()
    hold(Task.objects.get(name="extract"), None, "ana")
    assert Outlook().assumed == {(Assumed.HOLD_RELEASED, "extract")}
    assert night.at("2027-01-04 01:00") == night.at("2027-01-04 01:45") == []
    outlook = Outlook()
    assert outlook.times("load") == ("01:55", "02:05")
    assert outlook.deadline("load").at_risk
    assert outlook.assumed == {(Assumed.HOLD_RELEASED, "extract")}


def test_an_approval_is_given_now(night):
    Group.objects.create(name="treasury")
    install(approval={"by": ["treasury"]})
    assert Outlook().assumed == {(Assumed.APPROVED, "extract")}
    assert night.at("2027-01-04 01:00") == night.at("2027-01-04 01:15") == []
    outlook = Outlook()
    assert outlook.times("load") == ("01:25", "01:35")
    assert outlook.assumed == {(Assumed.APPROVED, "extract")}


def test_a_failure_is_run_again_now_and_the_deadline_is_at_risk_all_the_same(night):
    install()
    night.at("2027-01-04 01:00")
    night.at("2027-01-04 01:05")
    night.end("extract", "error")
    outlook = Outlook()
    assert outlook.times("load") == ("01:15", "01:25")
    assert outlook.deadline("load").at_risk
    assert outlook.name(outlook.deadline("load").failed) == "extract"
    assert outlook.assumed == {(Assumed.RERUN_NOW, "extract")}


def test_a_failed_workflow_is_resumed_without_the_steps_that_succeeded(night):
    close = group("close", "sequential", ["a", "b"], "01:00") | {"deadline": "03:00"}
    apply(job("a", "30m"), job("b"), close)
    night.at("2027-01-04 01:00")
    night.at("2027-01-04 01:30")
    night.end("a")
    night.end("b", "error")
    outlook = Outlook()
    assert clock_time(outlook.deadline("close").expected_end) == "01:40"
    assert outlook.name(outlook.deadline("close").failed) == "b"


def test_a_resume_runs_only_the_items_that_failed(night):
    apply(job("copy", at="01:00", for_each={"values": ["a", "b"], "at_once": 1}, deadline="03:00"))
    night.at("2027-01-04 01:00")
    night.end("a")
    night.end("b", "error")
    assert clock_time(Outlook().deadline("copy").expected_end) == "01:10"


def test_a_failed_workflow_is_predicted_while_its_step_runs_again(night):
    close = group("close", "sequential", ["a", "b"], "01:00") | {"deadline": "03:00"}
    apply(job("a", "30m"), job("b"), close)
    night.at("2027-01-04 01:00")
    night.end("a")
    night.end("b", "error")
    controls.run_again(night.last("b"), "ana")
    assert clock_time(Outlook().deadline("close").expected_end) < "01:30"


def test_a_failure_that_nothing_needs_is_left_as_it_is(night):
    apply(job("extract", at="01:00"))
    night.at("2027-01-04 01:00")
    night.end("extract", "error")
    assert (Outlook().run("extract").outcome, Outlook().assumed) == ("error", set())


def test_a_run_that_takes_longer_than_usual_ends_now(night):
    install()
    night.at("2027-01-04 01:00")
    night.at("2027-01-04 01:51")
    outlook = Outlook()
    assert outlook.times("load") == ("01:51", "02:01")
    assert outlook.assumed == {(Assumed.OVERRUNNING, "extract")}


def test_a_task_that_nothing_launches_is_launched_now(night):
    install(schedules=[])
    outlook = Outlook()
    assert outlook.times("load") == ("00:10", "00:20")
    assert outlook.assumed == {(Assumed.LAUNCHED_NOW, "extract")}


def test_a_pause_is_not_taken_to_end(night):
    install()
    controls.pause(Task.objects.filter(name="extract"))
    deadline = Outlook().deadline("load")
    assert (deadline.expected_end, deadline.at_risk) == (None, True)


@pytest.mark.parametrize(
    ("keys", "code", "start"),
    [
        ({"expected": None}, Assumed.DURATION_GUESSED, "01:01"),
        ({"waits_for": [{"file": "/in/rates.csv", "settle": "2m"}]}, Assumed.FILE_NOW, "01:12"),
        ({"only_if": [{"cpu_below": 80}]}, Assumed.CONDITIONS_MET, "01:10"),
        ({"workers": ["absent"]}, Assumed.WORKER_STARTS, "01:10"),
    ],
)
def test_what_a_definition_leaves_open(night, keys, code, start):
    install(**keys)
    outlook = Outlook()
    assert (outlook.times("load")[0], outlook.assumed) == (start, {(code, "extract")})


def test_a_standby_ends_now(night):
    install()
    controls.set_standby(True)
    assert Outlook().assumed == {(Assumed.STANDBY_ENDS, None)}


def test_the_days_before_a_distant_date_are_not_played(night):
    install(waits_for=[{"task": "extract", "date": "previous"}])
    outlook = Outlook(MONDAY + timedelta(days=200))
    assert outlook.times("load") == ("01:10", "01:20")
    assert outlook.assumed == {(Assumed.EARLIER_DATES_DONE, None)}


def test_a_what_if_breaks_a_deadline_and_only_reads(night):
    install()
    night.at("2027-01-04 01:00")
    with CaptureQueriesContext(connection) as queries:
        longer, failing = Outlook(extract=41), Outlook(extract="fail")
    assert (longer.deadline("load").margin, longer.deadline("load").at_risk) == (-60, True)
    assert (failing.deadline("load").expected_end, failing.deadline("load").at_risk) == (None, True)
    assert not Outlook(extract=40).deadline("load").at_risk
    assert {query["sql"].lstrip("( ").split()[0] for query in queries} == {"SELECT"}
