"""Moves rows of attention, and deadlines, along with the work that gets another business date."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date

from calendars.business_days import BusinessDays
from tasks.db import bulk
from tasks.engine.days.moved_dates import MovedDates
from tasks.models import Attention, Deadline, ExpectedRun, Note, Task, TaskState
from tasks.models.attention import cause_of
from tasks.models.status import Variant

#: New dates, by a task's id and the old date.
_Moves = dict[tuple[int, date | None], date]


def follow(tasks: Sequence[Task], moved: MovedDates, **_: object) -> None:
    days = {task.pk: task.business_days for task in tasks if task.launch != Task.Launch.MANUAL}
    causes: dict[str, str] = {}
    for ids in bulk.batches(moved.task_ids):
        late_dates = _move_deadlines(ids, days)
        _move_expected_runs(ids, days)
        _move_notes(ids, moved)
        rows = list(Attention.objects.filter(task__in=ids).exclude(date=None))
        # A skip that spans several dates has a row for each, and none is the skip's own.
        counts = Counter((row.execution_id, row.kind) for row in rows)
        for row in rows:
            old = (row.task_id, row.date)
            if row.execution_id is None:
                row.date = late_dates.get(old, row.date)
            elif counts[row.execution_id, row.kind] == 1:
                row.date = _new_date(row, moved, days)
            if row.kind == Attention.Kind.LATE and row.date:
                late_dates[old] = row.date
            if row.date != old[1]:
                causes[cause_of(*old)] = cause_of(row.task_id, row.date)
        bulk.update(rows, ["date"])
        states = list(TaskState.objects.filter(pk__in=ids).exclude(late_date=None))
        for state in states:
            state.late_date = late_dates.get((state.pk, state.late_date), state.late_date)
        bulk.update(states, ["late_date"])
    _move_causes(causes)


def _move_notes(task_ids: Sequence[int], moved: MovedDates) -> None:
    notes = list(Note.objects.filter(task__in=task_ids))
    for note in notes:
        note.date = moved.executions.get(note.execution_id, note.date)
    bulk.update(notes, ["date"])


def _move_causes(causes: Mapping[str, str]) -> None:
    """Keep the rows of waiters with the row of what they waited for."""
    rows = [row for old in bulk.batches(causes) for row in Attention.objects.filter(cause__in=old)]
    for row in rows:
        row.cause = causes[row.cause]
    bulk.update(rows, ["cause"])


def _new_date(row: Attention, moved: MovedDates, days: Mapping[int, BusinessDays]) -> date | None:
    work = (row.task_id, row.date or date.min, row.work_key)
    if day := moved.executions.get(row.execution_id or 0) or moved.work.get(work):
        return day
    # Its execution may be pruned, and its row of the record be folded into a span.
    is_scheduled = not row.lineage and row.work_key.partition(" ")[0] not in Variant.values
    if is_scheduled and row.due_at and row.task_id in days:
        return days[row.task_id].date_of(row.due_at)
    return row.date


def _move_deadlines(task_ids: Sequence[int], days: Mapping[int, BusinessDays]) -> _Moves:
    stored = Deadline.objects.filter(task__in=task_ids)
    moves: _Moves = {}
    kept: dict[tuple[int, date], Deadline] = {}
    for row in stored.order_by("at"):
        if row.due_at and (its_days := days.get(row.scheduled_task_id or 0)):
            old = (row.task_id, row.date)
            row.date = moves[old] = its_days.date_of(row.due_at)
        # Of two that now share a date, one that is still to come must not be lost.
        if (row.task_id, row.date) not in kept or row.is_met is None:
            kept[row.task_id, row.date] = row
    if moves:
        stored.delete()
        bulk.insert(list(kept.values()))
    return moves


def _move_expected_runs(task_ids: Sequence[int], days: Mapping[int, BusinessDays]) -> None:
    runs = list(ExpectedRun.objects.filter(task__in=task_ids, workflow_id__in=days))
    for run in runs:
        run.date = days[run.workflow_id or 0].date_of(run.due_at)
    bulk.update(runs, ["date"])
