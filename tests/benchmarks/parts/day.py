"""A large day: how fast it is simulated and shown, and what watching it for risk costs a worker."""

import time
from functools import partial
from statistics import median

from tests.benchmarks.batches import HOUR, Batch
from tests.benchmarks.contenders.dueline_worker import Dueline
from tests.benchmarks.parts.idle import cpu_seconds
from tests.benchmarks.parts.steady import p99
from tests.benchmarks.rounds import Round

TASKS = 2000
LENGTH = 4 * HOUR
#: One task in this many has a deadline.
TIMED = 20
#: In seconds from the due time.
MOMENTS = {"before it is due": -HOUR / 2, "at its start": 0, "half way": LENGTH / 2}
PAGES = {"timeline page": "/day/", "graph page": "/day/?view=graph"}

CASES = ("unwatched", "watched")
EACH_SECOND = 5
#: How often a worker simulates.
WATCH_PERIOD = 20


def _batch(bench):
    return bench.once("large batch", lambda: Batch(bench.size(TASKS), 0, LENGTH))


def _store(dueline, due, has_deadlines):
    """The deadlines are at its usual end, but for one that cannot be met."""
    batch, call = _batch(dueline.bench), dueline.inside.call
    call("dueline_nights:store", batch, due, None, True)
    # So many tasks share so few slots that some would be skipped after the default hour.
    call("dueline_nights:allow_wait_for_a_slot", 2 * LENGTH)
    if has_deadlines:
        moments = dict.fromkeys(range(0, len(batch.steps), TIMED), due + LENGTH)
        call("dueline_nights:set_deadlines", moments | {-1: due + LENGTH * 3 // 4})


def _due_soon():
    return int(time.time()) // 60 * 60 + HOUR


def measure_speed(bench):
    bench.take_turns(dueline=partial(_speed, bench))


def _speed(bench):
    with Dueline(bench) as dueline:
        _store(dueline, due := _due_soon(), has_deadlines=True)
        night = _batch(bench).night()
        return dueline.inside.call("dueline_nights:time_the_day", due, night, MOMENTS, PAGES)


class DuelineWithADay(Dueline):
    """The whole batch is still to come, so each simulation plays all of it."""

    def __init__(self, bench, has_deadlines):
        super().__init__(bench)
        self._has_deadlines = has_deadlines

    def __enter__(self):
        super().__enter__()
        _store(self, _due_soon(), self._has_deadlines)
        return self

    def simulating_processes(self):
        return [
            it for it in self.process.children() if "tasks.outlook.risk.process" in it.cmdline()
        ]


def measure_watch(bench):
    offsets = [second for second in range(2 * WATCH_PERIOD) for _ in range(EACH_SECOND)]
    unwatched, watched = (
        Round(partial(DuelineWithADay, bench, it), offsets) for it in (False, True)
    )
    bench.take_turns(dueline=lambda: _unwatched(unwatched) | _watched(watched))


def _unwatched(load):
    with load.played() as outcome:
        dueline = outcome.contender
        assert not dueline.simulating_processes(), "it simulates with no deadline"
        cpu = dueline.inside.call("dueline_nights:cost_of_the_watch", HOUR)
        return _lags(outcome, "unwatched") | {"watch cpu unwatched": cpu}


def _watched(load):
    with load.played() as outcome:
        assert outcome.contender.inside.call("dueline_nights:risks"), "it saw no risk"
        (process,) = outcome.contender.simulating_processes()
        before = cpu_seconds(process)
        time.sleep(WATCH_PERIOD)
        cpu = (cpu_seconds(process) - before) / WATCH_PERIOD
        costs = {"watch cpu": cpu, "watch memory": process.memory_info().rss}
        return _lags(outcome, "watched") | costs


def _lags(outcome, case):
    assert not outcome.lost, f"{outcome.lost} never started"
    return {f"median lag {case}": median(outcome.lags), f"p99 lag {case}": p99(outcome.lags)}
