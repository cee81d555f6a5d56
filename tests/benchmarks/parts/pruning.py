"""How late a task that is due each second starts while a long history is pruned."""

import math
import time
from functools import partial
from itertools import count

from tests.benchmarks.contenders.dueline_worker import Dueline
from tests.benchmarks.jobs import Journal

TASKS, EXECUTIONS_EACH = 100, 10_000
#: A worker begins to prune ten seconds after its start.
BEFORE_PRUNING = 8
#: Due times come in stretches, until one has passed wholly among deletions.
STRETCH, MOST_STRETCHES = 4, 30


def measure(bench):
    with Dueline(bench, TASKS) as dueline:
        dueline.add_history(bench.size(EXECUTIONS_EACH))
        bench.take_turns(dueline=partial(_while_pruning, dueline, count()))


def _while_pruning(dueline, runs):
    journal = Journal(dueline.folder / f"run-{next(runs)}")
    before = dueline.inside.call("dueline_stores:ask_for_pruning")
    dueline.start()
    try:
        time.sleep(BEFORE_PRUNING)
        for _ in range(MOST_STRETCHES):
            left = dueline.inside.call("dueline_stores:executions_of_stored_tasks")
            _run_a_stretch(dueline, journal)
            if left < before:
                break
    finally:
        dueline.worker.end()
    pruned = before - dueline.inside.call("dueline_stores:executions_of_stored_tasks")
    assert pruned, "nothing was pruned"
    lags = [moment - due for due, moment in journal.starts().items()]
    return {"pruning lag": max(lags), "pruning due times": len(lags), "pruned": pruned}


def _run_a_stretch(dueline, journal):
    # The planner looks for new schedules once a second.
    first, started = math.ceil(time.time() + 1.2), len(journal)
    dueline.store([journal.job(due, due) for due in range(first, first + STRETCH)])
    assert journal.wait_for(started + STRETCH), "a due time was lost"
