"""Stores a night batch, and plays its nights on the hand-ticked engine. Moments are timestamps."""

import heapq
import math
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from statistics import median

import time_machine
from django.db import transaction
from django.utils import timezone

from calendars.rules import clean_rule
from tasks.engine.controls import edits
from tasks.models import Execution, Pool, Project, Risk, Schedule, SystemSettings, Task, Wait
from tasks.outlook.risk.foresight import foresee
from tasks.outlook.risk.watch import RiskWatch
from tasks.outlook.simulator import predict
from tasks.runtime.keeper.client import Keeper
from tests.benchmarks.batches import HOUR, POOLS
from tests.benchmarks.inside.dueline_timings import REQUESTS, page, seconds_for
from tests.benchmarks.jobs import PERIOD, SLOTS
from tests.support.engine import Engine


class _InThisProcess:
    """A process of its own would not see the clock that is set here."""

    foresee = staticmethod(foresee)

    def close(self):
        pass


def _moment(timestamp):
    return datetime.fromtimestamp(timestamp, UTC)


def _steps():
    return Task.objects.filter(name__startswith="step-").order_by("pk")


@transaction.atomic
def store(batch, due, commands=None, is_expected=False):
    """It is due each day from `due` on, two hours into its business day.

    With `is_expected` each task tells its usual time, so that no earlier nights are needed.
    """
    Pool.objects.bulk_create(Pool(name=name, size=size) for name, (size, _) in POOLS.items())
    shared = {"project": Project.objects.get(name="default"), "launch": "scheduled"}
    shared |= {"time_zone": "UTC", "day_starts": _moment(due - 2 * HOUR).time().replace(second=0)}
    Task.objects.bulk_create(
        Task(
            name=step.name,
            type="command",
            config={"command": commands[number] if commands else ":"},
            has_needs=bool(step.waits_for),
            uses={step.pool: 1} if step.pool else {},
            expected=math.ceil(batch.usual[number]) if is_expected else None,
            **shared,
        )
        for number, step in enumerate(batch.steps)
    )
    tasks = list(_steps())
    Wait.objects.bulk_create(
        Wait(task=task, entry=entry, awaited=tasks[number])
        for task, step in zip(tasks, batch.steps, strict=True)
        for entry, number in enumerate(step.waits_for)
    )
    make_due(due)


@transaction.atomic
def make_due(due):
    tasks, now = list(_steps()), min(time.time(), due - 2 * HOUR)
    rule = clean_rule({"every": f"{PERIOD // HOUR}h", "start": _moment(due).isoformat()}, UTC)
    with time_machine.travel(now):
        Schedule.objects.filter(task__in=_steps()).delete()
        Schedule.objects.bulk_create(edits.new_schedule(each, rule, _moment(now)) for each in tasks)
        edits.tasks_saved(tasks)


@transaction.atomic
def set_deadlines(moments):
    """By the tasks' numbers. Call it before the batch's first night."""
    tasks = list(_steps())
    for number, moment in moments.items():
        tasks[number].deadline = _moment(moment).time()
        tasks[number].save(update_fields=["deadline"])


def allow_wait_for_a_slot(seconds):
    SystemSettings.objects.update(slot_wait=seconds)


def business_date(due):
    return _steps().first().business_days.date_of(_moment(due))


def risks():
    return Risk.objects.count()


class _Worker:
    """Does a worker's rounds, but ends each run by the clock instead of running it."""

    def __init__(self, engine, clock, due, night):
        self._engine, self._clock, self._due = engine, clock, due
        self._seconds = dict(zip(_steps().values_list("pk", flat=True), night, strict=True))
        self._running, self._is_planned = [], False
        self.last_end = None

    @property
    def is_done(self):
        return self._is_planned and not self._running

    def run_until(self, second):
        if not self._is_planned and second >= 0:
            self._move_to(0)
            self._engine.plan()
            self._is_planned = True
            self._fill_slots(0)
        while self._running and self._running[0][0] <= second:
            self.last_end, _, execution = heapq.heappop(self._running)
            self._move_to(self.last_end)
            self._engine.finish(execution)
            self._fill_slots(self.last_end)
        if second < math.inf:
            self._move_to(second)
            self._engine.sweep()
        self._engine.registration.beat()

    def _move_to(self, second):
        self._clock.move_to(self._due + second)

    def _fill_slots(self, second):
        for execution in self._engine.claim(SLOTS - len(self._running)):
            end = second + self._seconds[execution.task_id]
            heapq.heappush(self._running, (end, execution.pk, execution))


@contextmanager
def _hand_ticked(due, night):
    with closing(Keeper()) as keeper, time_machine.travel(due - HOUR, tick=False) as clock:
        engine = Engine(keeper)
        engine.worker.slots = SLOTS
        engine.worker.save(update_fields=["slots"])
        yield _Worker(engine, clock, due, night)
        engine.registration.leave()


def play(due, night, look_every=None):
    """Returns when it ended, and when `at_risk` was raised or None, in seconds from `due`.

    With `look_every`, the worker's upkeep and its watch on deadlines are called so many seconds
    apart. A night in which a task is skipped for want of a slot never ends.
    """
    warned = None
    with _hand_ticked(due, night) as worker:
        watch, second = RiskWatch(_InThisProcess(), lambda: True), 0
        raised = Risk.objects.filter(date=business_date(due))
        while look_every and not worker.is_done:
            worker.run_until(second)
            if warned is None:
                watch.check()
                if risk := raised.first():
                    warned = risk.raised_at.timestamp() - due
            second += look_every
        worker.run_until(math.inf)
    executions = Execution.objects.filter(due_at=_moment(due))
    if executions.filter(reason="no_slot").exists():
        return math.inf, warned
    done = executions.filter(status="ok").count()
    assert done == len(night), f"only {done} of {len(night)} succeeded"
    return worker.last_end, warned


def time_the_day(due, night, moments, pages):
    """At each of the named seconds from the due time: a simulation, and each page."""
    figures, date = {}, business_date(due)

    def simulate():
        prediction = predict(timezone.now(), dates=[date])
        assert not prediction.left_out, "it left something out"
        assert sum(run.succeeds for run in prediction.runs) == len(night)

    with _hand_ticked(due, night) as worker:
        for when, second in moments.items():
            worker.run_until(second)
            figures[f"simulation {when}"] = median(seconds_for(simulate) for _ in range(REQUESTS))
            for name, address in pages.items():
                worker.run_until(second)
                figures[f"{name} {when}"] = page(address)
    return figures


def cost_of_the_watch(seconds):
    """Its share of a core, when it is called each second as a worker does."""
    with time_machine.travel(time.time(), tick=False) as clock:
        watch, began = RiskWatch(_InThisProcess(), lambda: True), time.process_time()
        for _ in range(seconds):
            clock.shift(1)
            watch.check()
        return (time.process_time() - began) / seconds
