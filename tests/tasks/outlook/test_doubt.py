"""A narrow miss that is far ahead is not reported while ordinary variation could make it up."""

from datetime import time

import pytest
from django.utils import timezone

from tasks.engine.controls import risks
from tasks.models import Attention, TaskState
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
    assert [is_raised(night, moment) for moment in ("01:00", "02:19", "02:21")] == [0, 0, 1]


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
