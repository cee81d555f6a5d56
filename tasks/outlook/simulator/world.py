"""The state of one simulation: its clock, its executions, and what it has had to assume."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import IntEnum
from itertools import count
from typing import Any, NamedTuple

from django.db.models.base import ModelState

from tasks.db.new_rows import new_row
from tasks.engine.queries import rules
from tasks.models import Deadline, Execution, Reason, Status, SystemSettings, Task
from tasks.outlook.estimates import read_estimates
from tasks.outlook.prediction import Assumed, Assumption, LeftOut, Omitted, Run, WhatIf
from tasks.outlook.simulator.estate import Estate
from tasks.outlook.simulator.record import FIRST_EXPECTED_ID, ExpectedRecord, ExpectedWorkflows


class Span(NamedTuple):
    """What is asked for."""

    first_date: date
    last_date: date
    #: Due times up to here are played.
    until: datetime
    #: The clock starts here. It is later than now if the dates are too far ahead to play up to.
    starts_at: datetime
    #: Whether whole dates are asked for, and not all that is due before `until`.
    is_by_date: bool


class Order(IntEnum):
    """Among the events of one moment. Slots are filled after them all."""

    ENDING = 0
    LAUNCH = 1
    SWEEP = 2


@dataclass(eq=False, slots=True)
class Job:
    """An execution in the simulation. Its row is never saved."""

    row: Execution
    task: Task
    run: Run
    work_key: str
    #: In the queue: its rank and its id.
    place: tuple[int, int]
    #: The turn that it needs, unless its task allows overlap.
    turn: tuple[int, str]
    #: Of locks and pools, if it needs any.
    claim: rules.Claim | None
    parent: Job | None = None
    #: The steps of its present attempt, and how many of them are live or have failed.
    children: dict[int, list[Job]] = field(default_factory=dict)
    live_children: int = 0
    failed_children: int = 0
    outline: rules.Outline | None = None
    #: The worker whose slot it has.
    slot: int | None = None

    @property
    def is_unstarted(self) -> bool:
        return not self.row.attempt and self.row.finished_at is None

    def decided_by(self, gate: str, other: Job | None) -> None:
        """Note what holds its start back, or has done so until now."""
        if not self.row.attempt:
            self.run.gate, self.run.after = gate, other.run if other else None


class World:
    def __init__(
        self, estate: Estate, span: Span, now: datetime, what_if: Sequence[WhatIf]
    ) -> None:
        self.estate, self.span, self.now = estate, span, now
        self.clock = span.starts_at
        self.system = SystemSettings.load()
        self.estimates = read_estimates(estate.tasks.values(), now)
        self.record = ExpectedRecord(estate)
        self.workflows = ExpectedWorkflows(estate)
        self.previous = rules.PreviousDates(estate, self.record, now)
        self.added_seconds: dict[int, float] = defaultdict(float)
        for change in what_if:
            self.added_seconds[change.task_id] += change.seconds
        self.failing = {change.task_id for change in what_if if change.fails}
        self.jobs: dict[int, Job] = {}
        #: By task and date, and then by the key of the work.
        self.runs: dict[rules.TaskDay, dict[str, Run]] = defaultdict(dict)
        #: For a run that needs work which has really failed: that failure.
        self.failures: dict[Run, Run] = {}
        self.deadlines: dict[rules.TaskDay, Deadline] = {}
        self.assumptions: dict[Assumption, None] = {}
        self.left_out: dict[int | None, LeftOut] = {}
        #: The live jobs that are asked for. The simulation goes on for as long as they can move.
        self.wanted: set[Job] = set()
        #: Due times are played at least up to here, since what is asked for may need them.
        self.horizon = span.until
        self.events: list[tuple[datetime, Order, int, Callable[..., object], tuple[Any, ...]]] = []
        self._blank = vars(new_row(Execution))
        self._serial = count(FIRST_EXPECTED_ID)

    @property
    def skips_ahead(self) -> bool:
        return self.span.starts_at > self.now

    def at(self, moment: datetime, order: Order, act: Callable[..., object], *values: Any) -> None:
        event = (max(moment, self.clock), order, next(self._serial), act, values)
        heapq.heappush(self.events, event)

    def assume(self, code: Assumed, task_id: int | None = None, day: date | None = None) -> None:
        self.assumptions[Assumption(code, task_id, day)] = None

    def assume_of(self, job: Job, code: Assumed) -> None:
        if self.is_asked_for(job.run):
            self.assume(code, job.task.pk, job.run.date)

    def cut_off(self, since: datetime) -> None:
        """A size limit keeps what is due from this moment on from being played."""
        earlier = self.left_out.get(None)
        if earlier is None or since < earlier.since:
            self.left_out[None] = LeftOut(Omitted.TOO_MANY_RUNS, None, since)

    def is_asked_for(self, run: Run) -> bool:
        span = self.span
        return run.date <= span.last_date if span.is_by_date else run.due_at < span.until

    def is_paused(self, task: Task, day: date) -> bool:
        """A date that someone has skipped is not needed, even during a pause."""
        return task.is_paused(self.clock) and not self.estate.is_skipped(task, day)

    def draft(
        self, task: Task, due_at: datetime, day: date, target: str = "", **fields: Any
    ) -> Execution:
        """Copies a blank row, since even `new_row` would take a tenth of the whole simulation."""
        row = Execution.__new__(Execution)
        values = vars(row)
        values.update(self._blank, _state=ModelState(), id=next(self._serial), task_id=task.id)
        values.update(due_at=due_at, business_date=day, created_at=self.clock, target=target)
        values.update(rules.queue_fields(task, target), **fields)
        attach_task(row, task)
        if row.item is None:
            row.steps = self.estate.steps.get(task.id, [])
            if task.locks or task.uses:
                values.update(rules.claimed_by(task, self.estate.pools))
        return row

    def add(self, row: Execution, parent: Job | None = None) -> Job:
        """Make a job of a real or an expected execution. It takes over the run of its work."""
        task, is_real = self.estate.tasks[row.task_id], row.id < FIRST_EXPECTED_ID
        run, key = Run(task.id, row.date, row.due_at, target=row.target), row.work_key
        if is_real:
            run.execution_id, run.status, run.blocked_by = row.pk, row.status, row.blocked_by
            run.started_at = run.expected_start = row.started_at
            run.finished_at = row.finished_at
        if row.item is None:
            run = self._keep(run, key, row.id, parent.run if parent else None)
            run.parent = parent.run if parent else None
        claim = rules.claim_of(row) if row.locks or row.uses else None
        job = Job(row, task, run, key, (row.rank, row.id), (task.id, row.target), claim, parent)
        self.jobs[row.id] = job
        if parent or row.steps:
            self.workflows.add(row)
        if parent and row.step is not None and row.parent_attempt == parent.row.attempt:
            parent.children.setdefault(row.step, []).append(job)
            parent.live_children += row.is_live or not is_real
        if row.is_live and self.is_asked_for(run):
            self.wanted.add(job)
        return job

    def _keep(self, run: Run, key: str, pk: int, parent: Run | None) -> Run:
        runs, is_real = self.runs[run.task_id, run.date], pk < FIRST_EXPECTED_ID
        earlier = runs.get(key)
        # A workflow's next try launches its handlers again, however they ended.
        is_next_try = bool(earlier and parent and earlier.parent is parent)
        if earlier is None or (is_real and earlier.expected_end):
            runs[key] = run
        elif is_real or not earlier.expected_end or (earlier.succeeds and not is_next_try):
            # Two tries at the same work are live together, or two workflows share this step.
            runs[f"{key} {pk}"] = run
        else:
            earlier.is_assumed_rerun, earlier.succeeds = earlier.finished_at is not None, False
            earlier.expected_start = earlier.expected_end = earlier.outcome = None
            earlier.gate = earlier.after = earlier.last_step = None
            return earlier
        return run

    def skip(self, job: Job, reason: str, phase: str = "") -> Job:
        job.row.change_status(Status.SKIPPED, self.clock)
        job.row.reason, job.row.phase = Reason(reason), phase
        return job


def attach_task(row: Execution, task: Task) -> None:
    """As `row.task = task`, without the checks that make that slow."""
    row._state.fields_cache["task"] = task
