"""From the call that launches, in a warm process, to the start of the job or of the last step."""

import time
from functools import partial
from statistics import median

from tests.benchmarks.contenders.dueline_worker import Dueline
from tests.benchmarks.contenders.floor import Floor
from tests.benchmarks.contenders.peers import Celery
from tests.benchmarks.jobs import SLOTS, Journal

STEPS = 20
#: Between launches, so that each finds the contender at rest.
PAUSE = 0.1


def measure_launch(bench):
    _take_turns(bench, "launch", steps=1, warm_ups=SLOTS, timed=15)


def measure_workflow(bench):
    _take_turns(bench, "workflow", steps=STEPS, warm_ups=1, timed=5)


def _take_turns(bench, name, **plan):
    def typical(kind):
        with kind(bench) as contender:
            return {name: median(_waits(contender, **plan))}

    bench.take_turns(
        floor=partial(typical, Floor),
        dueline=partial(typical, Dueline),
        celery=partial(typical, Celery),
    )


def _waits(contender, steps, warm_ups, timed):
    journal, launches = Journal(contender.folder / "timed"), range(warm_ups + timed)
    contender.store_chains(
        [[journal.job(launch * steps + step) for step in range(steps)] for launch in launches]
    )
    contender.start()
    waits = []
    for launch in launches:
        began, started = contender.launch(launch), (launch + 1) * steps
        # Not even a look at the journal gets in the way of a single launch.
        time.sleep(PAUSE)
        assert journal.wait_for(started), "a launch was lost"
        waits.append(journal.starts()[started - 1] - began)
        time.sleep(PAUSE * (steps > 1))
    contender.confirm(len(journal))
    return waits[warm_ups:]
