"""Records endings, lateness and stuck work in the tally, the task's state and its attention.

It also sends their signals.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import date, datetime

from django.db.models import Q, QuerySet
from django.utils import timezone

from tasks.db import bulk
from tasks.db.new_rows import new_row
from tasks.db.prepared import prepared
from tasks.details import Detail
from tasks.engine.lifecycle import late_causes, samples, vain_waits
from tasks.engine.lifecycle.attention import endings, old_version
from tasks.engine.lifecycle.attention.board import PUT_RIGHT, Board, Kind
from tasks.engine.queue import journal
from tasks.models import Attention, Execution, Reason, Standing, Tally, Task, TaskState
from tasks.models.status import FAILURES
from tasks.signals import Ending, Stuck, executions_ended, task_late, work_stuck

_STATE_FIELDS = [
    "last_status",
    "last_ended_at",
    "last_execution_id",
    "succeeded_at",
    "failure_streak",
    "late_date",
    "needs_pruning",
    "samples",
]
_TALLIED = (
    ("count", "{stored} + {new}"),
    ("seconds", "{stored} + {new}"),
    ("longest_seconds", "CASE WHEN {new} > {stored} THEN {new} ELSE {stored} END"),
)


def note_endings(ended: Sequence[Execution], now: datetime) -> None:
    tally((execution, execution.skip_count or 1) for execution in ended)
    _update_states_and_signal(ended, now)


def note_grown_skips(grown: Sequence[tuple[Execution, int]], now: datetime) -> None:
    tally(grown)
    # Each further missed due time is reported. Other growing skips, such as holidays, are not.
    _update_states_and_signal(
        [record for record, _ in grown if record.reason == Reason.MISSED], now
    )


def note_correction(execution: Execution) -> None:
    """Update the task's state and its attention after a late result has replaced `lost`."""
    if execution.item is not None:
        return
    states, board = _read([execution.task_id], [execution.date])
    state = states[execution.task_id]
    if state.last_execution_id == execution.pk:
        state.failure_streak = max(state.failure_streak - 1, 0)
        _update(state, execution, waited_in_vain=False)
        bulk.update([state], _STATE_FIELDS)
    tried_since = Standing.objects.filter(
        task=state.pk, date=execution.date, key=execution.work_key, execution_id__gt=execution.pk
    )
    if tried_since.exists():
        return
    if not (execution.has_failed or execution.has_succeeded):
        lost = board.rows(state.pk, execution.date, *Attention.FAILURES)
        mine = [row for row in lost if row.execution_id == execution.pk and not row.is_overflow]
        board.close(mine, "It was not lost after all.")
    endings.apply(board, execution, "", timezone.now())
    board.save()


def note_set_ok(execution: Execution, now: datetime) -> None:
    """Update the task's state and its attention. The tally keeps the status that it really had."""
    if execution.item is not None:
        return
    states, board = _read([execution.task_id], [execution.date])
    state = states[execution.task_id]
    previous_streak, was_late = state.failure_streak, state.late_date == execution.date
    state.succeeded_at, state.needs_pruning = now, True
    state.late_date = None if was_late else state.late_date
    if state.last_execution_id == execution.pk:
        state.failure_streak = 0
    elif state.failure_streak:
        later = execution.task.executions.without_items().filter(
            Q(status__in=FAILURES) | ~Q(failed_step=""),
            Q(finished_at__gt=execution.finished_at) | Q(pk__gt=execution.pk),
            finished_at__isnull=False,
            set_ok_by=None,
        )
        state.failure_streak = later[: state.failure_streak].count()
    bulk.update([state], _STATE_FIELDS)
    effect = endings.apply(board, execution, "", now)
    ending = Ending(
        execution,
        failure_streak=0,
        recovered=effect.has_repaired or (previous_streak > 0 and not state.failure_streak),
        paused_task=False,
        previous_streak=previous_streak,
        was_late=was_late or effect.was_late,
    )
    executions_ended.send(Execution, endings=[ending], now=now)
    board.close(endings.spoken_for_by(execution), PUT_RIGHT)
    board.save()


def note_late(
    task: Task,
    day: date,
    execution: Execution | None,
    detail: Detail,
    now: datetime,
    is_news: bool = True,
) -> None:
    """Raise `late` for a date. Unless it `is_news`, it needs attention but sends no report."""
    if execution:
        journal.note_event(execution, detail, now)
        journal.save([execution])
    _states_now, board = _read([task.pk], [day])
    cause, why = late_causes.find(task, day, execution, now)
    detail = Detail.of(detail, why)
    row = board.flag(task.pk, day, Kind.LATE, detail, execution, now)
    row.cause = cause
    TaskState.objects.filter(pk=task.pk).update(late_date=day)
    if is_news:
        task_late.send(
            Task,
            task=task,
            day=day,
            execution=execution,
            detail=detail,
            attention_id=row.pk,
            cause=cause,
        )
    board.save()


def note_stuck(stuck: Sequence[tuple[Execution, Detail]], now: datetime) -> None:
    """Raise `failed` for queued executions that have waited for too long, or are deadlocked."""
    if not stuck:
        return
    _states_now, board = _read(
        {execution.task_id for execution, _why in stuck},
        {execution.date for execution, _why in stuck},
    )
    news = []
    for execution, why in stuck:
        journal.note_event(execution, why, now)
        task_id, day = execution.task_id, execution.date
        rows = [
            row for row in board.rows(task_id, day, Kind.STUCK) if row.execution_id == execution.pk
        ]
        row = rows[0] if rows else board.open(task_id, day, now)
        row.cause = why.cause or ""
        board.describe(row, Kind.STUCK, why, execution, now)
        news.append(Stuck(execution, why, row.pk))
    journal.save(execution for execution, _why in stuck)
    work_stuck.send(Execution, stuck=news)
    board.save()


def tally(counted: Iterable[tuple[Execution, int]]) -> None:
    """Add each execution to its day's tally the given number of times. -1 removes it."""
    zone = timezone.get_default_timezone()
    sums: dict[tuple[int, date, str], tuple[int, float, float]] = {}
    for execution, times in counted:
        day = (execution.finished_at or execution.due_at).astimezone(zone).date()
        key = (execution.task_id, day, str(execution.status))
        count, total, longest = sums.get(key, (0, 0.0, 0.0))
        seconds = (execution.seconds or 0) * times
        sums[key] = (count + times, total + seconds, max(longest, seconds))
    rows = [
        new_row(
            Tally,
            task_id=task_id,
            day=day,
            status=status,
            count=count,
            seconds=total,
            longest_seconds=longest,
        )
        for (task_id, day, status), (count, total, longest) in sums.items()
    ]
    bulk.upsert(rows, ("task", "day", "status"), (), merged=_TALLIED)


def _update_states_and_signal(ended: Sequence[Execution], now: datetime) -> None:
    """Update the tasks' states and send `executions_ended`, which fills the outbox."""
    if not ended:
        return
    states, board = _read({row.task_id for row in ended}, {row.date for row in ended})
    causes = vain_waits.causes_of(ended)
    news = [
        _note_ending(execution, states[execution.task_id], board, causes.get(execution.pk, ""), now)
        for execution in ended
    ]
    samples.note_work(ended, states)
    bulk.update(list(states.values()), _STATE_FIELDS)
    executions_ended.send(Execution, endings=news, now=now)
    board.save()


def _note_ending(
    execution: Execution, state: TaskState, board: Board, cause: str, now: datetime
) -> Ending:
    previous_streak, was_late = state.failure_streak, state.late_date == execution.date
    _update(state, execution, waited_in_vain=bool(cause))
    effect = endings.apply(board, execution, cause, now)
    counts = execution.has_failed and not cause
    may_pause = counts and execution.status in FAILURES
    return Ending(
        execution,
        failure_streak=state.failure_streak if counts else 0,
        recovered=execution.has_succeeded and (previous_streak > 0 or effect.has_repaired),
        paused_task=may_pause and _pause_if_due(execution, state, board, now),
        previous_streak=previous_streak,
        was_late=execution.has_succeeded and (was_late or effect.was_late),
        is_new_failure=effect.is_new_failure,
        cause=cause,
        attention_id=effect.attention_id,
    )


def _read(task_ids: Collection[int], dates: Collection[date]) -> tuple[dict[int, TaskState], Board]:
    """The tasks' states, and their rows. A task whose summary is empty has no row to read."""
    states = {state.pk: state for state in _states(task_ids)}
    adopted = old_version.adopt(states.values())
    flagged = [pk for pk, state in states.items() if state.attention or pk in adopted]
    return states, Board(flagged, dates)


@prepared
def _states(task_ids: Collection[int]) -> QuerySet[TaskState]:
    return TaskState.objects.filter(pk__in=task_ids)


def _update(state: TaskState, execution: Execution, waited_in_vain: bool) -> None:
    state.last_status = execution.status
    state.last_ended_at = execution.finished_at
    state.last_execution_id = execution.pk
    state.needs_pruning = True
    if execution.has_succeeded:
        state.failure_streak = 0
        state.succeeded_at = execution.finished_at
    elif execution.has_failed and not waited_in_vain:
        state.failure_streak += 1
    if (execution.has_succeeded or execution.is_not_needed) and state.late_date == execution.date:
        state.late_date = None


def _pause_if_due(execution: Execution, state: TaskState, board: Board, now: datetime) -> bool:
    task = execution.task
    if not task.pause_after or state.failure_streak < task.pause_after or task.is_paused(now):
        return False
    task.paused_at, task.paused_until = now, None
    task.pause_reason = f"It failed {state.failure_streak} times in a row."
    task.save(update_fields=["paused_at", "paused_until", "pause_reason"])
    if not task.deleted_at:
        board.flag(task.pk, None, Kind.PAUSED, task.pause_reason, None, now)
    return True
