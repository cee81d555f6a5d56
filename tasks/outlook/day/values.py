"""One business date for one user: plain values, which name only tasks that the user may view."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from tasks.models import Task
from tasks.outlook.prediction import Assumed


class State(models.TextChoices):
    """Where a task, or one run of it, really stands. A what-if does not change it."""

    FAILED = "failed", _("Failed")
    #: Stopped, or skipped though it was needed.
    NOT_RUN = "not_run", _("Not run")
    #: A workflow whose steps are at work is running too.
    RUNNING = "running", _("Running")
    WAITING = "waiting", _("Waiting")
    COMING = "coming", _("To come")
    #: It succeeded, or was not needed.
    DONE = "done", _("Done")
    #: Its calendar is closed. It counts towards no total.
    CLOSED = "closed", _("Holiday")


class DeadlineState(models.TextChoices):
    MISSED = "missed", _("Missed")
    AT_RISK = "at_risk", _("At risk")
    #: The prediction reached its size limit first.
    UNKNOWN = "unknown", _("Unknown")
    ON_TRACK = "on_track", _("On track")
    MET = "met", _("Met")


class Tone(models.TextChoices):
    """The verdict in a word."""

    #: Work failed or did not run, or a deadline is missed or at risk.
    BAD = "bad", _("Needs attention")
    #: Nothing is known to break, but something needs a person or is unknown.
    WARNING = "warning", _("Take a look")
    ON_TRACK = "on_track", _("On track")
    DONE = "done", _("Done")
    EMPTY = "empty", _("Nothing due")


@dataclass(slots=True)
class DayRun:
    state: State
    #: None for what is still to come.
    status: str | None
    #: Why it was skipped, or is expected to be.
    reason: str
    #: The execution may have been pruned since.
    execution_id: int | None
    blocked_by: str | None
    due_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    #: The real times once those are known. For a failure that is taken to be run again now, they
    #: are those of that new run.
    expected_start: datetime | None
    expected_end: datetime | None
    #: The status in which it ended or is expected to. None if it is not expected to end.
    expected_status: str | None


@dataclass(slots=True)
class DayDeadline:
    at: datetime
    state: DeadlineState
    #: When the date's work succeeded, or is expected to. None if it is not expected to.
    expected_end: datetime | None
    #: The ids of the visible tasks that decide that end, earliest first, and then its own.
    path: list[int] = field(default_factory=list)
    #: If it is missed or at risk, a clause to follow "because", such as "extract started late".
    because: str = ""
    #: The id of the task that `because` names, if that has a row.
    cause_id: int | None = None
    #: It is missed only under the what-if.
    is_broken_by_what_if: bool = False

    @property
    def margin(self) -> float | None:
        """Seconds to spare. Negative for a miss."""
        return (self.at - self.expected_end).total_seconds() if self.expected_end else None


@dataclass(slots=True)
class Row:
    #: With its `project` loaded.
    task: Task
    #: The run that says where the task stands: a live one, a failure, the next, or the last.
    run: DayRun
    #: In order of due time. Of a task with many, only those around `run`.
    runs: list[DayRun]
    #: How many there are in all, and how many of those failed and were not put right.
    run_count: int = 1
    failure_count: int = 0
    #: It is due so often that only some of its coming runs were played, and are counted.
    is_thinned: bool = False
    #: A sentence on what it waits for, or on why it is out of touch.
    waits_for: str = ""
    deadline: DayDeadline | None = None
    is_critical: bool = False
    #: The workflow that `run` is a step of, if the user may view it.
    workflow_id: int | None = None
    #: How many seconds later it ends under the what-if.
    shift: float = 0
    #: What the prediction took for granted of its runs.
    assumed: set[Assumed] = field(default_factory=set)

    @property
    def state(self) -> State:
        return self.run.state

    @property
    def will_be_held(self) -> bool:
        return self.state == State.COMING and Assumed.HOLD_RELEASED in self.assumed

    @property
    def is_out_of_touch(self) -> bool:
        return self.state == State.RUNNING and bool(self.waits_for)

    @property
    def is_at_risk(self) -> bool:
        """Its deadline is expected to be missed, or has been and the work is still not done."""
        if self.deadline is None:
            return False
        is_overdue = self.deadline.state == DeadlineState.MISSED and self.state != State.DONE
        return is_overdue or self.deadline.state == DeadlineState.AT_RISK

    def as_json(self) -> dict[str, Any]:
        run, deadline, zone = self.run, self.deadline, self.task.zone

        def text(moment: datetime | None) -> str | None:
            return moment.astimezone(zone).isoformat() if moment else None

        return {
            "task": self.task.name,
            "status": run.status,
            "blocked_by": run.blocked_by,
            "started_at": text(run.started_at),
            "finished_at": text(run.finished_at),
            "expected_start": text(run.expected_start),
            "expected_end": text(run.expected_end),
            "deadline": text(deadline.at if deadline else None),
            "at_risk": self.is_at_risk,
            "critical": self.is_critical,
            "project": self.task.project.name,
            "state": self.state.value,
            "reason": run.reason or None,
            "execution": run.execution_id,
            "due_at": text(run.due_at),
            "expected_status": run.expected_status,
            "waits_for": self.waits_for or None,
            "deadline_state": deadline.state.value if deadline else None,
            "margin_seconds": deadline.margin if deadline else None,
            "because": (deadline.because or None) if deadline else None,
            "runs": self.run_count,
            "failed_runs": self.failure_count,
        }


@dataclass(frozen=True, slots=True)
class Edge:
    """`target` comes after `source`. Both are the ids of tasks that have a row."""

    class Kind(models.TextChoices):
        WAIT = "wait", _("Waits for")
        #: A wait with `ends: failure`.
        HANDLER = "handler", _("Handles a failure of")
        #: From a workflow to a step that it launches first, or from a step to the next.
        STEP = "step", _("Step after")
        #: Only on the critical path: a lock, a pool or a slot that the source held.
        QUEUE = "queue", _("Queues behind")

    source: int
    target: int
    kind: Kind
    is_critical: bool = False


@dataclass(kw_only=True)
class Day:
    now: datetime
    #: The business day, from the earliest start to the latest end among the rows' tasks. Runs and
    #: deadlines can lie outside it.
    starts_at: datetime
    ends_at: datetime
    #: In the order in which they start.
    rows: list[Row] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    #: The ids of the rows that decide the tightest deadline or else the day's end, earliest first.
    critical_path: list[int] = field(default_factory=list)
    verdict: str = ""
    tone: Tone = Tone.EMPTY
    #: Sentences.
    assumptions: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    #: The prediction reached its size limit within the day, so a run without an end may yet end.
    is_cut_off: bool = False
    is_on_standby: bool = False
    #: Each what-if as it was understood, such as "extract=+40m".
    what_if: list[str] = field(default_factory=list)
    #: Other dates that are the present one for some of the tasks, or whose work is still live.
    open_dates: list[date] = field(default_factory=list)
    date: date

    @property
    def counts(self) -> dict[State, int]:
        counts = dict.fromkeys(State, 0)
        for row in self.rows:
            counts[row.state] += 1
        return counts

    @property
    def total(self) -> int:
        return sum(row.state != State.CLOSED for row in self.rows)

    @property
    def expected_end(self) -> datetime | None:
        return max((end for row in self.rows if (end := row.run.expected_end)), default=None)

    @property
    def deadlines(self) -> list[Row]:
        """The rows that have a deadline, the most pressing first."""
        order = {state: place for place, state in enumerate(DeadlineState)}
        keyed = [
            ((order[due.state], -float("inf") if due.margin is None else due.margin), row)
            for row in self.rows
            if (due := row.deadline)
        ]
        return [row for _key, row in sorted(keyed, key=lambda pair: pair[0])]

    @property
    def would_break(self) -> list[Row]:
        """The rows whose deadlines only the what-if breaks."""
        return [row for row in self.deadlines if row.deadline and row.deadline.is_broken_by_what_if]

    def as_json(self) -> dict[str, Any]:
        names = {row.task.pk: row.task.name for row in self.rows}
        return {
            "date": self.date.isoformat(),
            "verdict": self.verdict,
            "tone": self.tone.value,
            "counts": {state.value: count for state, count in self.counts.items()},
            "critical_path": [names[pk] for pk in self.critical_path],
            "assumptions": self.assumptions,
            "left_out": self.left_out,
            "open_dates": [day.isoformat() for day in self.open_dates],
            "what_if": self.what_if,
            "would_break": [row.task.name for row in self.would_break],
            "tasks": [row.as_json() for row in self.rows],
        }
