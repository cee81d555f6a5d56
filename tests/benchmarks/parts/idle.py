"""A worker with many tasks stored and none due: its processor time and its memory."""

import time

from tests.benchmarks.contenders.dueline_worker import Dueline

STORED = 100_000
#: Its children are still loading when it says that it is ready.
SETTLING = 3
#: One period of its slowest frequent duty, the pruning.
SECONDS = 30


def measure(bench):
    bench.take_turns(dueline=lambda: _with_stored_tasks(bench))


def _with_stored_tasks(bench):
    with Dueline(bench, bench.size(STORED)) as dueline:
        dueline.start()
        return at_rest(dueline)


def at_rest(dueline):
    time.sleep(SETTLING)
    family = [dueline.process, *dueline.process.children(recursive=True)]
    before = {process: cpu_seconds(process) for process in family}
    time.sleep(SECONDS)
    shares = [(cpu_seconds(process) - before[process]) / SECONDS for process in family]
    memories = [process.memory_info().rss for process in family]
    return {
        "idle cpu": shares[0],
        "idle memory": memories[0],
        "idle cpu of family": sum(shares),
        "idle memory of family": sum(memories),
    }


def cpu_seconds(process):
    """By the clock that `clock_getcpuclockid` names on Linux. psutil counts in steps of 10 ms."""
    return time.clock_gettime(~process.pid << 3 | 2)
