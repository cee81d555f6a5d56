"""With known durations, the simulator and the hand-ticked engine give the same starts and ends."""

import os
from datetime import timedelta

import pytest
from django.utils import timezone

from tasks.models import Execution, Task
from tasks.outlook.prediction import Assumed, WhatIf
from tasks.outlook.simulator import predict
from tests.tasks.outlook.simulator.nights import START, HandTicked, RandomNight

#: `SIMULATOR_SEEDS=0-300` tries more nights.
FIRST, LAST = map(int, os.environ.get("SIMULATOR_SEEDS", "0-5").split("-"))
END = START + timedelta(hours=23)
#: The engine is not told what a person would do, so these predictions cannot be held to it.
HELP = (Assumed.RERUN_NOW, Assumed.LAUNCHED_NOW)


def seconds(moment):
    return round((moment - START).total_seconds()) if moment and moment < END else None


def predicted(prediction, names):
    return sorted(
        (
            (names[run.task_id], seconds(run.due_at), seconds(run.expected_start), end, outcome)
            for run in prediction.runs
            if run.due_at < END and run.reason != "overlap"
            for end in [seconds(run.expected_end)]
            for outcome in [str(run.reason or run.outcome) if end is not None else None]
        ),
        key=str,
    )


def real():
    """A group's retry launches its failed steps again. The last try is what is predicted."""
    rows = Execution.objects.without_items().exclude(reason="overlap").select_related("task")
    last = {
        (row.task.name, seconds(row.due_at)): (
            seconds(row.started_at) if row.status != "skipped" else None,
            seconds(row.finished_at),
            (row.reason or row.status) if row.finished_at else None,
        )
        for row in rows.order_by("pk")
    }
    return sorted(((*work, *result) for work, result in last.items()), key=str)


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_a_random_night_goes_as_predicted(seed, engine, clock):
    clock.set(START)
    night = RandomNight(seed)
    if seed % 2:
        night.failing.clear()
    night.install(engine)
    names = dict(Task.objects.values_list("pk", "name"))
    what_if = [WhatIf(pk, fails=True) for pk, name in names.items() if name in night.failing]
    worker = HandTicked(engine, clock, night.slots, night.failing)

    predictions = [predict(START, dates=[START.date()], what_if=what_if)]
    for minutes in (50, 100, 170):
        worker.run_until(START + timedelta(minutes=minutes, milliseconds=500))
        prediction = predict(timezone.now(), dates=[START.date()], what_if=what_if)
        if not any(each.code in HELP for each in prediction.assumptions):
            predictions.append(prediction)
    worker.run_until(END)

    happened = real()
    assert len(happened) >= 3
    for prediction in predictions:
        expected = predicted(prediction, names)
        wrong = [("predicted", *row) for row in expected if row not in happened]
        wrong += [("happened", *row) for row in happened if row not in expected]
        wrong.sort(key=lambda row: row[3] or row[4] or 0)
        assert not wrong, "\n".join(map(str, [prediction.now, *wrong[:8]]))
