"""How many executions a second the engine's one lock allows, with several workers on PostgreSQL.

Two cores cannot start enough processes to keep the lock held all the time. So the ceiling is worked
out: the executions, divided by the seconds for which the workers say that they held the lock.
"""

import math
import time
from functools import partial

from tests.benchmarks.contenders.dueline_worker import DuelineOnPostgreSQL
from tests.benchmarks.jobs import SLOTS, Journal
from tests.support.parts import wait_for
from tests.support.postgresql import PostgreSQL

WORKERS = 3
TASKS = 3000
WARM_UP_STEPS = 10
#: How many workflows run side by side, and the steps of each.
WORKFLOWS = {"one workflow": (1, 300), "many workflows": (30, 20)}


class Fleet(DuelineOnPostgreSQL):
    def start(self):
        """Each worker also runs a workflow, since it compiles its queries at their first use."""
        for number in range(WORKERS):
            self.site.worker("--name", f"worker-{number}", "--slots", SLOTS)
        self.call("warm_up", [f"worker-{number}" for number in range(WORKERS)], WARM_UP_STEPS)
        self.confirm(0)

    def confirm(self, count):
        super().confirm(count + WORKERS * WARM_UP_STEPS)

    def seconds_held(self):
        """Since the workers started. They store it with their heartbeats."""
        asked_at = time.time()
        return wait_for(lambda: self.call("seconds_held", asked_at))[0]


def measure(bench):
    if not bench.wants("postgresql"):
        return
    with PostgreSQL(durable=True) as server:
        fleet = partial(Fleet, bench, server)
        bench.take_turns(postgresql=partial(_burst, fleet, bench.size(TASKS)))
        for case, (count, steps) in WORKFLOWS.items():
            bench.take_turns(postgresql=partial(_workflows, fleet, case, count, bench.size(steps)))


def _burst(new_fleet, count):
    with new_fleet() as fleet:
        journal = Journal(fleet.folder / "timed")
        fleet.start()
        held_before = fleet.seconds_held()
        due = math.ceil(time.time() + fleet.seconds_to_start(count))
        fleet.store([journal.job(number, due) for number in range(count)])
        assert time.time() < due, "the tasks were not stored in time"
        assert journal.wait_for(count), "a task was lost"
        fleet.confirm(count)
        return _figures("burst", fleet, count, due, held_before)


def _workflows(new_fleet, case, count, steps):
    with new_fleet() as fleet:
        journal = Journal(fleet.folder / "timed")
        fleet.store_chains(
            [[journal.job(each * steps + step) for step in range(steps)] for each in range(count)]
        )
        fleet.start()
        held_before = fleet.seconds_held()
        began = min(map(fleet.launch, range(count)))
        assert journal.wait_for(count * steps), "a step was lost"
        fleet.confirm(count * steps)
        return _figures(case, fleet, count * steps, began, held_before)


def _figures(case, fleet, executions, began, held_before):
    """Call this once all results are stored, which can be well after their jobs have ended."""
    seconds = time.time() - began
    return {
        f"rate of {case}": executions / seconds,
        f"ceiling of {case}": executions / (fleet.seconds_held() - held_before),
    }
