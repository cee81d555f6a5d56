"""One Stop for a group of running commands: how long until all are gone, and stored as stopped."""

import time
from functools import partial

import psutil

from tests.benchmarks.contenders.dueline_worker import Dueline
from tests.benchmarks.jobs import Journal
from tests.support.parts import wait_for

COMMANDS = 200


def measure(bench):
    bench.take_turns(dueline=partial(_stop, bench, bench.size(COMMANDS)))


def _stop(bench, count):
    with Dueline(bench) as dueline:
        journal = Journal(dueline.folder / "timed")
        jobs = map(journal.job, range(count))
        sleepers = [job._replace(command=f"{job.command}; sleep 600; echo late") for job in jobs]
        dueline.call("store_parallel", sleepers)
        dueline.start(slots=count)
        dueline.launch(0)
        assert journal.wait_for(count), "a command was lost"
        sleeps = wait_for(lambda: _all_sleeps(dueline.process, count))
        began = dueline.call("stop", 0)
        wait_for(lambda: dueline.call("has_ended", 0), seconds=300)
        seconds = time.time() - began
        assert {status for status, _bytes in dueline.call("members")} == {"stopped"}
        wait_for(lambda: not any(map(_is_sleeping, sleeps)), seconds=1)
        return {"stop": seconds}


def _all_sleeps(worker, count):
    sleeps = [each for each in worker.children(recursive=True) if _is_sleeping(each)]
    return sleeps if len(sleeps) == count else None


def _is_sleeping(process):
    try:
        return process.name() == "sleep" and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
