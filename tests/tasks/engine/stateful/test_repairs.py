"""Random workflows that fail and are repaired: no work is done twice, early or on stale input.

What comes after what is worked out here while the workflow is drawn, without the engine's rules.
"""

import random
from collections import defaultdict
from contextlib import suppress
from datetime import date
from itertools import count

import pytest

from tasks.engine import controls
from tasks.engine.controls import reruns, resuming_from, setting_ok
from tasks.errors import Refused
from tasks.models import Execution, Task
from tests.support.factories import add_waits, make_task

MONDAY = date(2027, 1, 4)


class Estate:
    """`feed`, a workflow with a step that waits for it, and `mail`, which waits for a step."""

    def __init__(self, chance):
        self.chance, self.numbers = chance, count()
        #: For each command, the commands that it must come after.
        self.before = {}
        #: Those of them that it waits for. A step in order goes on after a failed dependency.
        self.awaited = defaultdict(set)
        self.dependencies = set()
        at_one = {"schedules": [{"times": ["01:00"]}]}
        feed = make_task("feed", **at_one)
        self.before["feed"] = set()
        #: The steps that are drawn whole, each with the commands that it ends after.
        self.drawn = {}
        self.workflow, self.steps = self._group(set(), depth=2, **at_one)
        waiter, awaited = (chance.choice(sorted(self.steps)) for _ in range(2))
        add_waits(Task.objects.get(name=waiter), feed)
        self.before[waiter].add("feed")
        awaited = Task.objects.get(name=awaited)
        make_task("mail", waits_for=[awaited], **at_one)
        self.before["mail"] = self.awaited["mail"] = set(self.drawn[awaited])

    def _step(self, after, depth):
        awaited = self.chance.sample(list(self.drawn), min(len(self.drawn), 1))
        if depth and self.chance.random() < 0.35:
            task, names = self._group(after, depth - 1)
        else:
            awaited = awaited if self.chance.random() < 0.5 else []
            names = {name := f"step-{next(self.numbers)}"}
            self.awaited[name].update(*(self.drawn[each] for each in awaited))
            self.before[name] = after | self.awaited[name]
            blocking = []
            while depth and self.chance.random() < 0.3:
                below, more = self._step(names, 0)
                self.awaited[below.name] |= names
                self.dependencies |= more
                blocking, names = [*blocking, below], names | more
            task = make_task(name, waits_for=awaited, blocking=blocking)
        self.drawn[task] = names
        return task, names

    def _group(self, after, depth, **options):
        mode = self.chance.choice(["sequential", "parallel", "parallel"])
        members, names = [], set()
        for _ in range(self.chance.randint(2, 3)):
            member, more = self._step(after | names if mode == "sequential" else after, depth)
            members, names = [*members, member], names | more
        name = f"group-{next(self.numbers)}"
        return make_task(name, members=members, config={"mode": mode}, **options), names

    def needed_by(self, name):
        return self.before[name] - self.dependencies | self.awaited[name]

    def with_all_after(self, name):
        found = {name}
        while more := {each for each, before in self.before.items() if before & found} - found:
            found |= more
        return found


class Operator:
    def __init__(self, estate, engine, chance):
        self.estate, self.engine, self.chance = estate, engine, chance
        #: The commands whose work is done, and up to date.
        self.done = set()
        self.running = []

    def start_all(self):
        while claimed := self.engine.claim():
            for row in claimed:
                name = row.task.name
                if row.task.is_group or "own" in row.resume_plan:
                    self.engine.finish(row)
                    continue
                assert name not in {*self.done, *(each.task.name for each in self.running)}, name
                assert self.estate.needed_by(name) <= self.done, f"{name} started early"
                self.running.append(row)

    def end_one(self, statuses):
        row = self.running.pop(self.chance.randrange(len(self.running)))
        status = self.chance.choice(statuses)
        self.engine.finish(row, status)
        self.done |= {row.task.name} if status == "ok" else set()

    def failures(self):
        commands = Execution.objects.filter(task__type="command", own_status__in=["error", "lost"])
        return [row for row in commands.order_by("pk") if row.task.name not in self.done]

    def set_ok(self, failed):
        with suppress(Refused):
            if setting_ok.set_ok(failed, "ana", "By hand.").is_new:
                self.done.add(failed.task.name)

    def resume(self):
        with suppress(Refused):
            controls.resume(self.estate.workflow.executions.latest("pk"), "ana")

    def put_the_night_right(self, failures):
        """Work, fail and repair at random, and then let all succeed."""
        for move in range(400):
            self.start_all()
            failed = self.failures()
            if failed and (not self.running or self.chance.random() < 0.5):
                if self.chance.random() < 0.8:
                    self.set_ok(self.chance.choice(failed))
                else:
                    self.resume()
            elif self.running:
                self.end_one(["ok", "ok", "error", "lost"] if move < failures else ["ok"])
            else:
                break
        assert self.done == set(self.estate.before)
        assert not Execution.objects.live().exists()
        assert self.estate.workflow.executions.latest("pk").has_succeeded


@pytest.mark.parametrize(
    "seed", [5, 6, *(pytest.param(n, marks=pytest.mark.thorough) for n in range(17, 29))]
)
def test_repairs_run_each_command_once_and_in_order(night, seed):
    chance = random.Random(seed)
    estate = Estate(chance)
    operator = Operator(estate, night.engine, chance)
    night.clock.set("2027-01-04 01:00")
    night.engine.plan()
    operator.put_the_night_right(failures=25)

    name = chance.choice(["feed", chance.choice(sorted(estate.steps))])
    reruns.rerun(Task.objects.get(name=name), MONDAY, "ana", downstream=True)
    operator.done -= estate.with_all_after(name)
    operator.put_the_night_right(failures=10)

    name = chance.choice(sorted(estate.steps))
    resuming_from.resume_from(estate.workflow.executions.earliest("pk"), name, "ana")
    operator.done -= estate.with_all_after(name) - {"mail"}
    operator.put_the_night_right(failures=10)
