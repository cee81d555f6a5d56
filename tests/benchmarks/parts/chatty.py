"""Jobs that print as fast as they can: the memory that takes, and whether another task suffers."""

import time
from contextlib import suppress
from functools import partial

import psutil

from tests.benchmarks.contenders.dueline_worker import Dueline
from tests.benchmarks.jobs import SLOTS, Job

JOBS, BYTES = 50, 20_000_000
LINE = "2027-01-04 06:00:00 INFO ledger: posted entry 4711 of batch 42 to account 1200"
#: The programs of the jobs, whose memory is not Dueline's.
PROGRAMS = {"sh", "yes", "head", "true"}
PATIENCE = 600


def measure(bench):
    bench.take_turns(dueline=partial(_print, bench, bench.size(JOBS)))


def _print(bench, count):
    with Dueline(bench) as dueline:
        jobs = [Job(f"chatty-{n}", f"yes '{LINE}' | head -c {BYTES}") for n in range(count)]
        dueline.call("store_parallel", jobs)
        dueline.call("store_ticker")
        dueline.start(slots=count + SLOTS)
        began, peak = dueline.launch(0), 0
        while not dueline.call("has_ended", 0):
            assert time.time() < began + PATIENCE, "the jobs did not end"
            peak = max(peak, _memory(dueline.process))
            time.sleep(0.1)
        seconds = time.time() - began
        assert dueline.call("members") == {("ok", BYTES): count}
        return {"chatty": seconds, "chatty memory": peak, "chatty skips": dueline.call("skips")}


def _memory(worker):
    total = 0
    for process in [worker, *worker.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += 0 if process.name() in PROGRAMS else process.memory_info().rss
    return total
