"""Sums up a task's runs of one date in a row."""

from collections.abc import Sequence
from datetime import date, datetime

from tasks.models import Reason, Status, Task
from tasks.models.status import FAILURES, LIVE, SUCCESSES
from tasks.outlook.day.values import DayDeadline, DayRun, DeadlineState, Row, State
from tasks.outlook.prediction import DeadlineOutlook, Run

#: A row keeps this many of its runs for the timeline.
MAX_RUNS_IN_ROW = 50


def state_of(run: Run) -> State:
    if run.status is None:
        return State.COMING
    if run.status in LIVE:
        return State.WAITING if run.status == Status.QUEUED else State.RUNNING
    if run.succeeds and not run.is_assumed_rerun:
        return State.DONE
    # A workflow with a failed step can end as `warning`.
    if run.status in (*FAILURES, *SUCCESSES):
        return State.FAILED
    return State.CLOSED if run.reason == Reason.HOLIDAY else State.NOT_RUN


def telling_run(task: Task, runs: Sequence[Run]) -> Run:
    """The run that says where the task stands. `runs` are in order of due time."""
    if len(runs) == 1:
        return runs[0]
    by_state: dict[State, list[Run]] = {state: [] for state in State}
    counted = [run for run in runs if run.reason not in (Reason.OVERLAP, Reason.HOLIDAY)] or runs
    for run in counted:
        by_state[state_of(run)].append(run)
    if live := by_state[State.RUNNING] or by_state[State.WAITING]:
        return live[0]
    ended = [run for run in counted if run.status is not None]
    # Each file is work of its own, and so is each worker's run of one due time.
    standing = [run for run in ended if task.launch == Task.Launch.FILE or _is_last(run, ended)]
    if failed := [run for run in standing if state_of(run) == State.FAILED]:
        return failed[-1]
    if by_state[State.COMING]:
        return by_state[State.COMING][0]
    undone = [run for run in standing if state_of(run) == State.NOT_RUN]
    return (undone or counted)[-1]


def row_of(task: Task, runs: Sequence[Run], telling: Run) -> Row:
    first = max(min(runs.index(telling) - MAX_RUNS_IN_ROW // 2, len(runs) - MAX_RUNS_IN_ROW), 0)
    shown = {run: _shown(run) for run in runs[first : first + MAX_RUNS_IN_ROW]}
    return Row(
        task,
        shown[telling],
        list(shown.values()),
        run_count=sum(run.count for run in runs),
        failure_count=sum(run.count for run in runs if state_of(run) == State.FAILED),
    )


def row_without_runs(task: Task, day: date, deadline: DeadlineOutlook | None, now: datetime) -> Row:
    """For a task that is due, and that nothing has launched or is expected to."""
    days = task.business_days
    run = _shown(Run(task.pk, day, days.start_of(day)))
    if deadline and deadline.run and deadline.run.reason == Reason.NOT_NEEDED:
        run.reason, run.expected_status = Reason.NOT_NEEDED, Status.SKIPPED
    if deadline and deadline.is_met:
        run.state = State.DONE
    elif now >= days.end_of(day) and not (deadline and now < deadline.at):
        run.state = State.NOT_RUN
    return Row(task, run, [], run_count=0)


def deadline_of(outlook: DeadlineOutlook, now: datetime) -> DayDeadline:
    state = DeadlineState.UNKNOWN if outlook.is_unknown else DeadlineState.ON_TRACK
    if outlook.is_met:
        state = DeadlineState.MET
    elif outlook.is_met is False or outlook.at < now:
        state = DeadlineState.MISSED
    elif outlook.at_risk:
        state = DeadlineState.AT_RISK
    return DayDeadline(outlook.at, state, outlook.expected_end)


def _is_last(run: Run, ended: Sequence[Run]) -> bool:
    return run.due_at == ended[-1].due_at


def _shown(run: Run) -> DayRun:
    return DayRun(
        state=state_of(run),
        status=run.status,
        reason=run.reason,
        execution_id=run.execution_id,
        blocked_by=run.blocked_by,
        due_at=run.due_at,
        started_at=run.started_at,
        finished_at=run.finished_at,
        expected_start=run.expected_start,
        expected_end=run.expected_end,
        expected_status=run.outcome,
    )
