"""Random workflows and fan-outs that compete for a pool and locks, and fail, and are resumed."""

import random
from collections import Counter
from contextlib import suppress
from itertools import combinations

import pytest
from django.utils import timezone

from tasks.engine import controls
from tasks.engine.controls import edits
from tasks.engine.planning.deadlock_watch import DeadlockWatch
from tasks.engine.queue import deadlocks
from tasks.errors import Refused
from tasks.models import Execution, Pool
from tests.support.factories import make_task

SIZE = 3
ENDINGS = ["ok"] * 7 + ["error", "error", "lost"]


class Batch:
    def __init__(self, engine, seed):
        self.engine, self.random, self.watch = engine, random.Random(seed), DeadlockWatch()
        Pool.objects.create(name="db", size=SIZE)
        self.tasks, pick = [], self.random.choice
        for number in range(5):
            for_each = {
                "values": list("abcdefghij"[: pick([2, 3, 10])]),
                "at_once": pick([None, 1, 2]),
                "stop_after_failures": pick([None, 1, 2]),
            }
            after = {pick(["blocking", "non_blocking"]): self.tasks[-1:]}
            self.add(f"t{number}", for_each=pick([None, for_each]), **pick([{}, {}, after]))
        for number in range(3):
            mode = pick(["sequential", "parallel"])
            self.add(f"g{number}", members=self.random.sample(self.tasks, 2), config={"mode": mode})

    def add(self, name, **fields):
        choices = {
            "locks": [[], [], [], ["x"], ["y"], ["x", "y"]],
            "uses": [{}, {}, {"db": 1}, {"db": 1}, {"db": 2}, {"db": "all"}],
            "priority": ["normal", "normal", "high", "low"],
            "overlap": ["queue", "allow"],
            "retries": [0, 0, 1],
            "warn_on_dependency_error": [True, False],
        }
        fields |= {key: self.random.choice(values) for key, values in choices.items()}
        self.tasks.append(make_task(name, retry_delay=0, **fields))

    def one_of(self, rows):
        rows = list(rows.order_by("pk"))
        return [self.random.choice(rows)] if rows else []

    def move(self):
        moves = {self.start: 12, self.end: 12, self.launch: 4, self.resume: 2, self.stop: 1}
        with suppress(Refused):
            self.random.choices([*moves, self.close_the_pool], [*moves.values(), 1])[0]()
        self.watch.check()

    def launch(self):
        controls.launch(self.random.choice(self.tasks), "ann")

    def resume(self):
        for row in self.one_of(Execution.objects.filter(status__in=["error", "stopped"])):
            controls.resume(row, "ann")

    def stop(self):
        for row in self.one_of(Execution.objects.live()):
            controls.stop(row, "ann")

    def close_the_pool(self):
        for size in (0, SIZE):
            Pool.objects.update(size=size)
            edits.pools_saved()
            self.end()

    def start(self):
        for row in self.engine.claim(self.random.choice([1, 9])):
            if row.task.is_group or "own" in row.resume_plan:
                self.engine.finish(row)
            elif row.task.item_name and row.item is None:
                self.engine.finish(row, phase="for_each")
        working = list(Execution.objects.filter(admitted=True, status__in=["running", "lost"]))
        shares = [share for row in working for share in row.task.uses.values()]
        assert sum(SIZE if share == "all" else share for share in shares) <= SIZE
        for one, other in combinations(working, 2):
            if not (one.item and other.item and one.parent_id == other.parent_id):
                assert not set(one.task.locks) & set(other.task.locks)
                assert one.task != other.task or one.task.overlap == "allow"

    def end(self, endings=ENDINGS):
        for row in self.one_of(Execution.objects.filter(status="running")):
            self.engine.finish(row, self.random.choice(endings), may_be_running=True)

    def settle(self):
        """Let all succeed that can."""
        for row in Execution.objects.filter(status="lost", admitted=True):
            controls.stop(row, "ann")
        self.watch.check()
        while Execution.objects.filter(admitted=True, status__in=["queued", "running"]).exists():
            self.start()
            self.end(["ok"])
            self.watch.check()


def deadlocked():
    return [pk for cycle in deadlocks.find(timezone.now()).cycles for pk in cycle]


def work_of(row):
    """The same in every try of a workflow."""
    return (*work_of(row.parent), row.step) if row.parent else (row.origin_id or row.pk,)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(1, 16))]
)
def test_all_work_is_done_once_or_its_deadlock_is_told(engine, clock, seed):
    batch = Batch(engine, seed)
    for _ in range(60):
        batch.move()
    while Execution.objects.live().exists():
        foretold = deadlocked()
        batch.settle()
        left = Execution.objects.live().in_bulk()
        assert set(foretold) <= left.keys(), "a deadlock was none"
        if left:
            stuck = deadlocked()
            assert stuck, "what stays queued is in no deadlock"
            assert left[stuck[0]].events.filter(code="deadlocked").exists()
            controls.stop(left[stuck[0]], "ann")
    done = Counter(map(work_of, Execution.objects.exclude(item=None).filter(status="ok")))
    assert set(done.values()) <= {1}
    for parent in Execution.objects.filter(item=None, own_status="ok", task__item_name="item"):
        indexes = range(len(parent.task.fan_out.values))
        assert all((*work_of(parent), index) in done for index in indexes)
