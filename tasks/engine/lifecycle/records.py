"""Records endings and lateness in the tally and the task's state, and sends their signals."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date, datetime

from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from tasks.db import bulk
from tasks.db.prepared import prepared
from tasks.details import Detail, storage
from tasks.engine.queue import journal
from tasks.models import Execution, Reason, Status, Tally, Task, TaskState
from tasks.models.status import FAILURES, MISSES
from tasks.signals import Ending, executions_ended, task_late

_STATE_FIELDS = [
    "last_status",
    "last_ended_at",
    "last_execution_id",
    "succeeded_at",
    "failure_streak",
    "attention",
    "attention_at",
    "attention_detail",
    "attention_codes",
    "attention_execution_id",
    "needs_pruning",
]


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
    """Update the task's state after a late result has replaced `lost`."""
    state = TaskState.objects.get(pk=execution.task_id)
    if state.last_execution_id == execution.pk:
        state.failure_streak = max(state.failure_streak - 1, 0)
        _update(state, execution, timezone.now())
        state.save()


def note_late(task: Task, execution: Execution | None, detail: Detail, now: datetime) -> None:
    if execution:
        journal.note_event(execution, detail, now)
        journal.save([execution])
    state = TaskState.objects.get(pk=task.pk)
    if state.attention in ("", TaskState.Attention.LATE, TaskState.Attention.MISSED):
        _set_attention(state, TaskState.Attention.LATE, execution, detail, now)
        state.save()
    task_late.send(Task, task=task, execution=execution, detail=str(detail))


def note_stuck(stuck: Sequence[tuple[Execution, Detail]], now: datetime) -> None:
    """Raise `failed` for queued executions that have waited for too long, or are deadlocked."""
    for execution, why in stuck:
        journal.note_event(execution, why, now)
    journal.save(execution for execution, _why in stuck)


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
    if not sums:
        return
    table = Tally._meta.db_table
    greatest = "MAX" if connection.vendor == "sqlite" else "GREATEST"
    with connection.cursor() as cursor:
        cursor.executemany(
            f"""INSERT INTO {table} (task_id, day, status, count, seconds, longest_seconds)
            VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT (task_id, day, status) DO UPDATE SET
                count = {table}.count + excluded.count,
                seconds = {table}.seconds + excluded.seconds,
                longest_seconds = {greatest}({table}.longest_seconds, excluded.longest_seconds)""",
            [(task, day.isoformat(), status, *row) for (task, day, status), row in sums.items()],
        )


def _update_states_and_signal(ended: Sequence[Execution], now: datetime) -> None:
    """Update the tasks' states and send `executions_ended`, which fills the outbox."""
    if not ended:
        return
    states = {state.pk: state for state in _states({execution.task_id for execution in ended})}
    endings = []
    for execution in ended:
        state = states[execution.task_id]
        previous_streak = state.failure_streak
        _update(state, execution, now)
        endings.append(
            Ending(
                execution,
                failure_streak=state.failure_streak if execution.has_failed else 0,
                recovered=previous_streak > 0 and execution.has_succeeded,
                paused_task=execution.status in FAILURES and _pause_if_due(execution, state, now),
                previous_streak=previous_streak,
            )
        )
    bulk.update(list(states.values()), _STATE_FIELDS)
    executions_ended.send(Execution, endings=endings, now=now)


@prepared
def _states(task_ids: Collection[int]) -> QuerySet[TaskState]:
    return TaskState.objects.filter(pk__in=task_ids)


def _update(state: TaskState, execution: Execution, now: datetime) -> None:
    state.last_status = execution.status
    state.last_ended_at = execution.finished_at
    state.last_execution_id = execution.pk
    state.needs_pruning = True
    if execution.has_succeeded:
        state.failure_streak = 0
        state.succeeded_at = execution.finished_at
        if state.attention and execution.task.is_paused(now):
            # A manual success does not unpause the task, so the dashboard still shows the pause.
            task = execution.task
            _set_attention(
                state, TaskState.Attention.PAUSED, None, task.pause_reason, task.paused_at
            )
        else:
            _set_attention(state, "", None, "", None)
    elif execution.has_failed:
        state.failure_streak += 1
        lost = execution.status == Status.LOST
        kind = TaskState.Attention.LOST if lost else TaskState.Attention.FAILING
        _set_attention(state, kind, execution, execution.coded_detail, now)
    elif execution.reason in MISSES and state.attention in ("", TaskState.Attention.MISSED):
        _set_attention(state, TaskState.Attention.MISSED, execution, execution.coded_detail, now)


def _pause_if_due(execution: Execution, state: TaskState, now: datetime) -> bool:
    task = execution.task
    if not task.pause_after or state.failure_streak < task.pause_after or task.is_paused(now):
        return False
    task.paused_at, task.paused_until = now, None
    task.pause_reason = f"It failed {state.failure_streak} times in a row."
    task.save(update_fields=["paused_at", "paused_until", "pause_reason"])
    _set_attention(state, TaskState.Attention.PAUSED, execution, task.pause_reason, now)
    return True


def _set_attention(
    state: TaskState,
    kind: str,
    execution: Execution | None,
    detail: Detail | str,
    now: datetime | None,
) -> None:
    state.attention = kind
    state.attention_execution_id = execution.pk if execution else None
    state.attention_detail, state.attention_codes = storage.encode(Detail.of(detail))
    state.attention_at = now
