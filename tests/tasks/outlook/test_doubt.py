"""Ordinary variation excuses a narrow miss far ahead, and makes a thin margin a risk at the end."""

from datetime import time

import pytest
from django.utils import timezone

from tasks.engine.controls import risks
from tasks.models import Attention, TaskState, Worker
from tasks.outlook.risk.foresight import foresee
from tests.support.factories import make_task

STEADY, VARYING, WILD = [100] * 3, [95, 100, 105], [10, 100, 300]


def load(minutes, deadline):
    """It is due at 01:00, and so expected to end at 02:40."""
    task = make_task("load", schedules=[{"times": ["01:00"]}], deadline=deadline)
    TaskState.objects.filter(task=task).update(samples={"seconds": [60 * n for n in minutes]})
    return task


def is_raised(night, moment):
    night.at(f"2027-01-04 {moment}")
    risks.follow(foresee(timezone.now()), timezone.now())
    return Attention.objects.filter(kind="at_risk").exists()


@pytest.mark.parametrize(
    ("minutes", "deadline", "at_once"),
    [
        (STEADY, time(2, 39), True),
        (VARYING, time(2, 36), False),
        (VARYING, time(2, 34), True),
        (WILD, time(2, 31), False),
        (WILD, time(2, 29), True),
    ],
)
def test_a_miss_is_raised_at_once_if_a_quick_run_would_miss_too(night, minutes, deadline, at_once):
    load(minutes, deadline)
    assert is_raised(night, "00:30") == at_once


def test_a_narrow_miss_is_still_raised_before_its_deadline(night):
    load(WILD, time(2, 38))
    assert [is_raised(night, moment) for moment in ("01:00", "02:27", "02:28")] == [0, 0, 1]


def test_a_raised_risk_stays_when_its_miss_narrows(night):
    task = load(VARYING, time(2, 34))
    assert is_raised(night, "00:30")
    TaskState.objects.filter(task=task).update(samples={"seconds": [5400, 5700, 6000]})
    assert is_raised(night, "00:31")


def test_a_failure_is_never_doubted(night):
    load(WILD, time(5))
    assert not is_raised(night, "01:00")
    night.end("load", "error")
    assert is_raised(night, "01:01")


@pytest.mark.parametrize(
    ("minutes", "deadline", "is_risk"),
    [(VARYING, time(2, 42), True), (VARYING, time(2, 43), False), (STEADY, time(2, 41), False)],
)
def test_a_thin_margin_is_a_risk_at_the_end_if_durations_vary(night, minutes, deadline, is_risk):
    load(minutes, deadline)
    assert [is_raised(night, moment) for moment in ("01:00", "02:31", "02:35")] == [0, 0, is_risk]


def test_a_last_run_that_overruns_is_warned_of_before_its_deadline(night):
    load(STEADY, time(3))
    assert [is_raised(night, moment) for moment in ("01:00", "02:57", "02:58")] == [0, 0, 1]
    assert Attention.objects.get(kind="at_risk").detail == (
        "It is expected to end at 02:58, which leaves almost no time before its deadline, 03:00."
        " load is running 18 min longer than usual."
    )
    night.end("load")
    assert not is_raised(night, "02:59")


@pytest.mark.parametrize(("minutes", "at_once"), [([61] * 3, True), ([58, 61, 64], False)])
def test_a_skip_for_want_of_a_slot_is_doubted_if_a_quick_run_would_free_one(
    night, minutes, at_once
):
    Worker.objects.update(slots=1)
    first = make_task("first", schedules=[{"times": ["00:59"]}])
    TaskState.objects.filter(task=first).update(samples={"seconds": [60 * n + 30 for n in minutes]})
    load(STEADY, time(6))
    assert is_raised(night, "00:30") == at_once
