"""What the simulator is asked, and what it answers. Plain values, with nothing hidden.

A prediction covers every task, since tasks that a reader may not view take slots and pools too.
Whoever shows one filters it first. It comes from `tasks.outlook.simulator`:

    predict(now, dates=[monday])                          # whole business dates
    predict(now, until=friday_noon)                       # all that is due before a moment
    predict(now, since=in_a_month, until=an_hour_later)   # the same, without playing the month
    predict(now, dates=[monday], what_if=[WhatIf(7, seconds=2400)])
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from enum import StrEnum


@dataclass(frozen=True)
class WhatIf:
    """A change to the runs of one task that have not ended yet."""

    task_id: int
    #: Added to the duration of each run. It may be negative.
    seconds: float = 0
    #: Each attempt fails, and nobody puts that right.
    fails: bool = False


@dataclass(eq=False, slots=True)
class Run:
    """An execution that exists, or one that is expected. Items of a `for_each` are left out."""

    task_id: int
    date: date
    due_at: datetime
    #: None if it is not launched yet, or if only the day's record is left of it.
    execution_id: int | None = None
    #: As it really is now. None for what is still to come.
    status: str | None = None
    #: The gate that really holds it back now.
    blocked_by: str | None = None
    #: The workflow that it is a step of.
    parent: Run | None = field(default=None, repr=False)
    #: For `run_on: every`, the worker's name.
    target: str = ""
    started_at: datetime | None = None
    finished_at: datetime | None = None
    #: Equal to the real times once those are known. A skip has an end and no start. Both are None
    #: for a run that is never expected to start.
    expected_start: datetime | None = None
    expected_end: datetime | None = None
    #: The status in which it ended or is expected to end, and for a skip the reason. None if it is
    #: not expected to end.
    outcome: str | None = None
    reason: str = ""
    #: Whether that counts as a success. A skip as `not_needed` does.
    succeeds: bool = False
    #: What decided its start or, if it never starts, holds it back: a gate's name as in
    #: `blocked_by`, "slot", "file", "start_delay", or "workflow" for a step's turn. None if it
    #: starts when it is due.
    gate: str | None = None
    #: The run that opened that gate by ending, or that keeps it shut. For a first step, its parent.
    after: Run | None = field(default=None, repr=False)
    #: For a workflow: the step that ends last, and so decides its end.
    last_step: Run | None = field(default=None, repr=False)
    #: It failed or was stopped, and is taken to be run again now. The expected times are those of
    #: that new run, while `status`, `started_at` and `finished_at` tell of the failure.
    is_assumed_rerun: bool = False
    #: How many due times it stands for. Only a span of the day's record has more than one.
    count: int = 1

    def critical_path(self) -> list[Run]:
        """The runs that decide when this one ends, earliest first, and then this one."""
        return list(dict.fromkeys(self._walk_back()))[::-1]

    def _walk_back(self) -> Iterator[Run]:
        run: Run | None = self
        # A workflow is passed twice: its end leads to its last step, and its start leads further.
        entered: set[Run] = set()
        left: set[Run] = set()
        while run is not None and run not in left:
            yield run
            if run.last_step is not None and run not in entered:
                entered.add(run)
                run = run.last_step
            else:
                left.add(run)
                if run.parent is not None and run.after is run.parent:
                    entered.add(run.parent)
                run = run.after


@dataclass(eq=False, slots=True)
class DeadlineOutlook:
    """A task's deadline on one business date."""

    task_id: int
    date: date
    at: datetime
    #: The run that meets it or comes closest. None if no run is expected for the date.
    run: Run | None
    #: When the date's work succeeded, or is expected to. None if it is not expected to.
    expected_end: datetime | None
    #: What has really been settled. None while the deadline is ahead and the work is not done.
    is_met: bool | None
    #: It is not met yet, and is expected to be missed or needs something that has failed. Also true
    #: once it has been missed, until the work succeeds.
    at_risk: bool
    #: A run that it needs, perhaps its own, which has really failed and is not put right yet.
    failed: Run | None = None
    #: The simulation reached its size limit before the deadline, and before the work's end.
    is_unknown: bool = False

    @property
    def margin(self) -> float | None:
        """Seconds to spare. Negative for a miss."""
        return (self.at - self.expected_end).total_seconds() if self.expected_end else None


class Assumed(StrEnum):
    """What the simulator could not know. `assumptions.py` words each."""

    #: The task has neither three successes nor `expected`.
    DURATION_GUESSED = "duration_guessed"
    #: It has run for longer than usual, and is taken to end now.
    OVERRUNNING = "overrunning"
    #: It failed or was stopped, something needs it, and it is taken to be run again now.
    RERUN_NOW = "rerun_now"
    #: Something waits for it, and nothing will launch it. It is taken to be launched now.
    LAUNCHED_NOW = "launched_now"
    #: An outside job is overdue, or has no schedule, and is taken to report now.
    PING_NOW = "ping_now"
    HOLD_RELEASED = "hold_released"
    APPROVED = "approved"
    FILE_AT_USUAL_TIME = "file_at_usual_time"
    #: Its file is overdue or has no usual time, and is taken to be there when it is needed.
    FILE_NOW = "file_now"
    #: Its `only_if` and pre-conditions are taken to be met.
    CONDITIONS_MET = "conditions_met"
    #: The number of its items is not known until it runs.
    ITEMS_GUESSED = "items_guessed"
    #: No worker that may run it is alive, and one is taken to start now.
    WORKER_STARTS = "worker_starts"
    #: These have no task.
    STANDBY_ENDS = "standby_ends"
    #: The dates are too far ahead to play up to, so all before them is taken to have succeeded.
    EARLIER_DATES_DONE = "earlier_dates_done"
    #: A gate that the simulator does not know, such as a plug-in's, is taken to open now.
    GATE_OPENS = "gate_opens"


@dataclass(frozen=True, slots=True)
class Assumption:
    code: Assumed
    task_id: int | None = None
    #: The business date that it concerns. None if it concerns every date.
    date: date | None = None


class Omitted(StrEnum):
    #: The task is due so often that only its first runs, and one in each stretch, were played.
    FREQUENT = "frequent"
    #: The simulation reached its size limit, and nothing that is due from `since` on was played.
    TOO_MANY_RUNS = "too_many_runs"


@dataclass(frozen=True, slots=True)
class LeftOut:
    code: Omitted
    task_id: int | None
    since: datetime
    #: For a frequent task: how long a stretch is.
    stretch: timedelta | None = None


@dataclass(frozen=True, slots=True)
class SlotWait:
    """An attempt, perhaps an item's, that is expected to find every slot taken."""

    task_id: int
    since: datetime
    #: When it gets a slot, or is skipped for want of one.
    until: datetime


@dataclass(eq=False)
class Prediction:
    now: datetime
    #: Due times up to here were played, each to its end.
    until: datetime
    #: Every live execution, every expected run, and what has ended on the dates asked for.
    runs: list[Run] = field(default_factory=list)
    deadlines: list[DeadlineOutlook] = field(default_factory=list)
    assumptions: list[Assumption] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    #: The slots of all workers together.
    slots: int = 0
    slot_waits: list[SlotWait] = field(default_factory=list)
