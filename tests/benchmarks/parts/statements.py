"""How often a real worker speaks to SQLite: at rest, for a lone execution, and in a burst."""

import json
import signal
import sys
from functools import partial
from statistics import median

from tests.benchmarks.contenders.dueline_worker import Dueline
from tests.benchmarks.jobs import SLOTS
from tests.benchmarks.rounds import Round
from tests.support.parts import wait_for

TASKS = 1000
#: The seconds in which nothing is due, in which one task is, and in which the burst is.
AT_REST, LONE, BURST = range(4), range(4, 8), 8
#: A second's count begins this long before it, in case the worker prepares for a due time.
EARLY = 0.3


class CountedDueline(Dueline):
    def start(self):
        program = ("-m", "tests.benchmarks.inside.counted_worker", "worker", "--slots", SLOTS)
        self._notes = self.folder / "statements.json"
        self.worker = self.site.start(*program, program=sys.executable, STATEMENTS_FILE=self._notes)
        self.worker.wait_for("is ready")

    def moments(self):
        self.worker.send_signal(signal.SIGUSR1)
        wait_for(self._notes.exists)
        return json.loads(self._notes.read_text())


def measure(bench):
    tasks = bench.size(TASKS)
    load = Round(partial(CountedDueline, bench), [*LONE, *[BURST] * tasks])
    bench.take_turns(dueline=partial(_count, load, tasks))


def _count(load, tasks):
    figures = {}
    with load.played() as outcome:
        assert not outcome.lost, f"{outcome.lost} never started"
        for kind, moments in outcome.contender.moments().items():
            seconds = [(moment - outcome.origin + EARLY) // 1 for moment in moments]
            # Medians leave out the seconds that a heartbeat or the pruning falls into.
            at_rest, lone = (median(map(seconds.count, span)) for span in (AT_REST, LONE))
            figures[f"{kind} at rest"] = at_rest
            figures[f"{kind} alone"] = lone - at_rest
            figures[f"{kind} in a burst"] = sum(second >= BURST for second in seconds) / tasks
    return figures
