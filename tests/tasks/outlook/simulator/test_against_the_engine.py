"""With known durations, the simulator and the hand-ticked engine give the same starts and ends."""

import os
from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from tasks.models import Execution, Task
from tasks.outlook.prediction import Assumed, WhatIf
from tasks.outlook.simulator import predict
from tests.tasks.outlook.simulator.hand_ticked import HandTicked
from tests.tasks.outlook.simulator.nights import DATES, START, RandomNight

#: `SIMULATOR_SEEDS=0-300` tries more nights.
SPANS = [span.split("-") for span in os.environ.get("SIMULATOR_SEEDS", "0-5,43,59,428").split(",")]
SEEDS = [seed for span in SPANS for seed in range(int(span[0]), int(span[-1]) + 1)]
END = START + timedelta(hours=23)
#: The engine is not told what a person would do, so these predictions cannot be held to it.
HELP = (Assumed.RERUN_NOW, Assumed.LAUNCHED_NOW)
#: The engine merges these skips into spans, which have no one due time to compare.
UNPLAYED = ("overlap", "holiday")


def seconds(moment):
    return round((moment - START).total_seconds(), 1) if moment and moment < END else None


def result(start, end, status, reason):
    has_ended = seconds(end) is not None
    start = None if status == "skipped" else start
    return seconds(start), seconds(end), str(reason or status) if has_ended else None


def is_compared(is_step, start, end):
    """A step that does nothing within the night may not be launched until after it."""
    return not is_step or (seconds(start), seconds(end)) != (None, None)


def predicted(prediction, names):
    return Counter(
        (
            names[run.task_id],
            seconds(run.due_at),
            *result(run.expected_start, run.expected_end, run.outcome, run.reason),
        )
        for run in prediction.runs
        if run.due_at < END and run.reason not in UNPLAYED
        if is_compared(run.parent, run.expected_start, run.expected_end)
    )


def real():
    """A group's retry launches its failed steps again. The last try is what is predicted."""
    rows = Execution.objects.without_items().filter(due_at__lt=END).select_related("task")
    rows = rows.exclude(reason__in=UNPLAYED)
    last = {(row.task.name, seconds(row.due_at)): row for row in rows.order_by("pk")}
    return Counter(
        work + result(row.started_at, row.finished_at, row.status, row.reason)
        for work, row in last.items()
        if is_compared(row.parent_id, row.started_at, row.finished_at)
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_night_goes_as_predicted(seed, engine, clock):
    clock.set(START)
    night = RandomNight(seed)
    night.install(engine)
    names = dict(Task.objects.values_list("pk", "name"))
    what_if = [WhatIf(pk, fails=True) for pk, name in names.items() if name in night.failing]
    worker = HandTicked(engine, clock, night.slots, night.failing)

    # A hold is taken to be released now, so it is released just after the first prediction.
    first = seed % 3
    if first:
        night.hold_a_task()
    predictions = []
    for number, minutes in enumerate((0, 50, 100, 170)):
        worker.run_until(START + timedelta(minutes=minutes, milliseconds=500))
        if number == first and seed % 2:
            night.intervene()
        if number >= first:
            prediction = predict(timezone.now(), dates=DATES, what_if=what_if)
            if not any(each.code in HELP for each in prediction.assumptions):
                predictions.append(prediction)
        if number == first:
            night.release_it()
    worker.run_until(END)

    happened = real()
    if not predictions:
        assert "SIMULATOR_SEEDS" in os.environ, "This seed tests nothing now. Choose another."
        pytest.skip("Each prediction of this night counts on a person.")
    for prediction in predictions:
        expected = predicted(prediction, names)
        wrong = [("predicted", *row) for row in expected - happened]
        wrong += [("happened", *row) for row in happened - expected]
        wrong.sort(key=lambda row: row[3] or row[4] or 0)
        assert not wrong, "\n".join(map(str, [prediction.now, *wrong[:8]]))
