"""How late a task that is due each second starts while a long history is pruned."""

import time
from functools import partial
from itertools import count

from tests.benchmarks.contenders.dueline_worker import Dueline
from tests.benchmarks.jobs import Journal

TASKS, EXECUTIONS_EACH = 100, 10_000
#: Counted from the worker's start. It begins to prune after ten.
SECONDS = range(9, 19)


def measure(bench):
    with Dueline(bench, TASKS) as dueline:
        dueline.add_history(bench.size(EXECUTIONS_EACH))
        bench.take_turns(dueline=partial(_while_pruning, dueline, count()))


def _while_pruning(dueline, runs):
    journal = Journal(dueline.folder / f"run-{next(runs)}")
    before = dueline.inside.call("dueline_stores:ask_for_pruning")
    dueline.start()
    origin = round(time.time())
    dueline.store([journal.job(second, origin + second) for second in SECONDS])
    time.sleep(origin + SECONDS[-1] - time.time())
    assert journal.wait_for(len(SECONDS)), "a due time was lost"
    dueline.worker.end()
    pruned = before - dueline.inside.call("dueline_stores:executions_of_stored_tasks")
    assert pruned, "the pruning had deleted nothing by the last due time"
    lags = [moment - origin - second for second, moment in journal.starts().items()]
    return {"pruning lag": max(lags), "pruned": pruned}
