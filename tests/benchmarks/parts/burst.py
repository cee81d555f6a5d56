"""Many tasks due in the same second: how long until the last has started."""

from contextlib import nullcontext
from functools import partial

from tests.benchmarks.contenders.dueline_worker import Dueline, DuelineOnPostgreSQL
from tests.benchmarks.contenders.floor import Floor
from tests.benchmarks.contenders.peers import Celery, DjangoAPScheduler
from tests.benchmarks.rounds import Round
from tests.support.postgresql import PostgreSQL

TASKS, LARGE = 1000, 10_000


def measure(bench):
    def burst(kind, *arguments, tasks=TASKS):
        offsets = [0] * bench.size(tasks)
        return partial(_last_start, Round(partial(kind, bench, *arguments), offsets))

    with PostgreSQL(durable=True) if bench.wants("postgresql") else nullcontext() as server:
        bench.take_turns(
            floor=burst(Floor),
            dueline=burst(Dueline),
            postgresql=burst(DuelineOnPostgreSQL, server),
            apscheduler=burst(DjangoAPScheduler),
            celery=burst(Celery),
            large=burst(Dueline, tasks=LARGE),
        )


def _last_start(burst):
    with burst.played() as outcome:
        return {
            "burst": max(outcome.lags),
            "burst lost": outcome.lost,
            "burst repeated": outcome.repeated,
        }
