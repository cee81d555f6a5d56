"""Made-up night batches, as plain values: what waits for what, and how long each task takes."""

import heapq
import math
import random
from collections import Counter
from statistics import median
from typing import NamedTuple

from tests.benchmarks.jobs import SLOTS

MINUTE, HOUR = 60, 3600
STAGES = 8
WAITS_EACH = 2.5
#: Each pool's size, and the share of the tasks that use it.
POOLS = {"warehouse": (4, 0.3), "transfers": (2, 0.1)}
#: On a given night, a task takes up to this much more or less than its usual time.
VARIATION = 0.2
#: How many nights Dueline has seen before it predicts one: the fewest whose median it trusts.
KNOWN_NIGHTS = 3


class Step(NamedTuple):
    name: str
    waits_for: list[int]
    pool: str | None


class Batch:
    """Stages of tasks that are all due at once, and a last task that needs all the others.

    A night is a list with the seconds that each task takes.
    """

    def __init__(self, tasks, seed, seconds):
        """`seconds`: how long it lasts if each task takes its usual time."""
        self._random = random.Random(seed)
        self.steps = [
            Step(f"step-{number}", sorted(awaited), self._pool())
            for number, awaited in enumerate(self._waits(max(tasks, 2)))
        ]
        # Most tasks are short, and a few take ten times as long.
        weights = [min(self._random.lognormvariate(0, 1), 10) for _ in self.steps]
        scale = seconds / self.length(weights)
        self.usual = [weight * scale for weight in weights]

    def night(self):
        return [each * self._random.uniform(1 - VARIATION, 1 + VARIATION) for each in self.usual]

    def typical_length(self):
        return median(self.length(self.night()) for _ in range(21))

    def delayed_night(self, allowed, is_missed):
        """Draws delays until one ends on the wanted side of `allowed` seconds, however narrowly."""
        while True:
            night = self._random.choice([self._one_task_is_slow, self._a_pool_is_slow])()
            if (self.length(night) > allowed) == is_missed:
                return night

    def length(self, night):
        """By a rough scheduler of its own, so that the predictor has no say in what it is asked."""
        free = Counter({pool: size for pool, (size, _) in POOLS.items()} | {None: SLOTS})
        waiting, running, done, now = list(range(len(night))), [], set(), 0
        while waiting or running:
            for number in [each for each in waiting if done.issuperset(self.steps[each].waits_for)]:
                if len(running) < SLOTS and free[self.steps[number].pool]:
                    free[self.steps[number].pool] -= 1
                    waiting.remove(number)
                    heapq.heappush(running, (now + night[number], number))
            now, number = heapq.heappop(running)
            free[self.steps[number].pool] += 1
            done.add(number)
        return now

    def _one_task_is_slow(self):
        night = self.night()
        night[self._random.randrange(len(night))] += self._random.uniform(10 * MINUTE, 2 * HOUR)
        return night

    def _a_pool_is_slow(self):
        pool, factor = self._random.choice(list(POOLS)), self._random.uniform(1.1, 2)
        pairs = zip(self.steps, self.night(), strict=True)
        return [seconds * factor if step.pool == pool else seconds for step, seconds in pairs]

    def _pool(self):
        shares = [share for _, share in POOLS.values()]
        return self._random.choices([*POOLS, None], [*shares, 1 - sum(shares)])[0]

    def _waits(self, tasks):
        last = tasks - 1
        width = math.ceil(last / STAGES)
        stages = [range(first, min(first + width, last)) for first in range(0, last, width)]
        waits = [set() for _ in range(tasks)]
        later = stages[1:]
        for stage, following in zip(stages, [*later, [last]], strict=True):
            for number in stage:
                waits[self._random.choice(following)].add(number)
        for stage, before in zip(later, stages, strict=False):
            for number in stage:
                waits[number] = waits[number] or {self._random.choice(before)}
        possible = len(waits[last]) + sum(len(stage) * stage.start for stage in later)
        for _ in range(min(int(WAITS_EACH * tasks), possible) - sum(map(len, waits))):
            while True:
                stage = self._random.choice(later)
                waiter, awaited = self._random.choice(stage), self._random.randrange(stage.start)
                if awaited not in waits[waiter]:
                    waits[waiter].add(awaited)
                    break
        return waits
