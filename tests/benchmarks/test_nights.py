import math

import pytest

from tests.benchmarks.batches import HOUR, MINUTE, Batch, Step
from tests.benchmarks.inside import dueline_nights
from tests.benchmarks.jobs import PERIOD, SLOTS
from tests.benchmarks.parts.foresight import Night, tally
from tests.support.clock import at


def test_a_batch_has_the_size_and_the_length_that_are_reported():
    batch = Batch(200, 0, 4 * HOUR)
    assert (len(batch.steps), sum(len(step.waits_for) for step in batch.steps)) == (200, 500)
    assert {each for step in batch.steps for each in step.waits_for} == set(range(199))
    assert batch.length(batch.usual) == pytest.approx(4 * HOUR)


def test_a_warning_counts_only_if_it_came_before_a_deadline_that_was_missed():
    missed = [Night(-60, 600), Night(-60, 0), Night(-60, -30), Night(-60, None)]
    figures = tally([*missed, Night(90, 600), Night(0, None)])
    assert (figures["foreseen"], figures["least warning"]) == (0.25, 600)
    assert (figures["false alarms"], figures["spared after alarm"]) == (0.5, 90)


def test_of_two_small_nights_only_the_delayed_one_is_warned_of(db):
    batch, due = Batch(4, 0, HOUR), at("2027-01-04 03:00").timestamp()
    dueline_nights.store(batch, due, is_expected=True)
    dueline_nights.set_deadlines({-1: due + 90 * MINUTE})
    delayed = [batch.usual[0] + HOUR, *batch.usual[1:]]

    calm = dueline_nights.play(due, batch.usual, 20 * MINUTE)
    late = dueline_nights.play(due + PERIOD, delayed, 20 * MINUTE)

    assert calm == (pytest.approx(HOUR), None)
    assert late[0] == pytest.approx(2 * HOUR)
    assert 30 * MINUTE < late[1] < 90 * MINUTE


def test_a_night_that_loses_a_task_for_want_of_a_slot_never_ends(db):
    batch, due = Batch(SLOTS + 1, 0, HOUR), at("2027-01-04 03:00").timestamp()
    batch.steps = [Step(step.name, [], None) for step in batch.steps]
    batch.usual = [2 * HOUR] * len(batch.steps)
    dueline_nights.store(batch, due, is_expected=True)
    dueline_nights.set_deadlines({-1: due + 5 * HOUR})

    assert dueline_nights.play(due, batch.usual, 40 * MINUTE) == (math.inf, 0)
