"""Many tasks stored, and twenty due on each full second: how late they start."""

import math
from functools import partial
from statistics import median

from tests.benchmarks.contenders.dueline_worker import Dueline
from tests.benchmarks.contenders.floor import Floor
from tests.benchmarks.contenders.peers import Celery, DjangoAPScheduler
from tests.benchmarks.rounds import Round

STORED, LARGE = 10_000, 100_000
EACH_SECOND = 20
#: Long enough to meet each of a worker's recurring duties.
SECONDS = 10


def measure(bench):
    offsets = [second for second in range(SECONDS) for _ in range(EACH_SECOND)]

    def load(kind, stored=STORED):
        return partial(_lag, Round(partial(kind, bench, bench.size(stored)), offsets))

    bench.take_turns(
        floor=load(Floor),
        dueline=load(Dueline),
        large=load(Dueline, LARGE),
        apscheduler=load(DjangoAPScheduler),
        celery=load(Celery),
    )


def p99(lags):
    return sorted(lags)[math.ceil(0.99 * len(lags)) - 1]


def _lag(load):
    with load.played() as outcome:
        assert not outcome.lost, f"{outcome.lost} never started"
        figures = {"p99 lag": p99(outcome.lags), "median lag": median(outcome.lags)}
        if isinstance(outcome.contender, Dueline):
            figures["busy memory"] = outcome.contender.process.memory_info().rss
        return figures
