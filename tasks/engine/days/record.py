"""Writes the day's record. An ending replaces the row of its due time, without reading it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta

from calendars.clock import TICK
from tasks.db import bulk
from tasks.db.new_rows import new_row
from tasks.engine.days.due import DueDates
from tasks.engine.resume_plans import bare
from tasks.models import Deadline, Execution, Reason, Standing, Trigger
from tasks.models.execution import ExecutionQuerySet
from tasks.models.standing import RECORD_KEPT
from tasks.models.status import Phase, Variant

#: The planner's skips. Each is a span even if it has one due time, since it may grow, and since it
#: must not replace the row of a backfill that has made up for that time already.
_MERGED = (Reason.HOLIDAY, Reason.MISSED, Reason.OVERLAP, Reason.PAUSED, Reason.INACTIVE)
#: What `standing_of` reads of an execution, besides its task.
RECORDED_FIELDS = (
    *("task", "business_date", "due_at", "variant", "purpose", "target", "file", "admitted"),
    *("status", "reason", "phase", "failed_step", "started_at", "finished_at", "outputs"),
    *("set_ok_by", "set_ok_at"),
)
_KEY = ("task", "date", "key")
_REPLACED = (
    *("due_at", "last_due_at", "count", "outcome", "execution_id", "purpose"),
    *("status", "reason", "started_at", "finished_at", "outputs", "kept_plan"),
)


def outcome_of(ended: Execution) -> Standing.Outcome:
    if ended.has_succeeded:
        return Standing.Outcome.SUCCEEDED
    if ended.has_failed:
        return Standing.Outcome.FAILED
    if not ended.is_not_needed:
        return Standing.Outcome.NOT_RUN
    is_handler = ended.phase == Phase.WAIT
    return Standing.Outcome.BRANCH_NOT_TAKEN if is_handler else Standing.Outcome.NOT_NEEDED


def write(ended: Iterable[Execution]) -> None:
    """Record how these executions ended, unless a later one has ended for the same work."""
    latest: dict[tuple[int, date, str], Standing] = {}
    spans, timed = [], []
    for execution in sorted(ended, key=lambda each: each.pk):
        if execution.item is not None:
            continue
        if execution.trigger == Trigger.SCHEDULE and execution.reason in _MERGED:
            spans.append((execution, execution.due_at))
        else:
            row = standing_of(execution)
            latest[row.task_id, row.date, row.key] = row
            if row.outcome == Standing.Outcome.SUCCEEDED and execution.task.deadline is not None:
                timed.append(row)
    _store([*latest.values(), *_of_spans(spans)])
    _note_late_successes(timed)


def extend(skips: Sequence[tuple[Execution, datetime]]) -> None:
    """Record merged skips that have grown, each with the first of its new due times."""
    _store(list(_of_spans(skips)))


def keep_plans(doomed: ExecutionQuerySet) -> None:
    """Before pruning. The waiters of a step that a failed Resume kept need not wait for it."""
    resumed = doomed.without_items().exclude(resume_plan={})
    for row in resumed.select_related("task").defer("result", "given", "secret_values"):
        if not row.has_succeeded:
            its_own = Standing.objects.filter(task=row.task_id, date=row.date, execution_id=row.pk)
            its_own.update(kept_plan=bare(row.resume_plan))


def standing_of(execution: Execution) -> Standing:
    """An unsaved row for the execution. If that is still live, the row has no outcome."""
    return new_row(
        Standing,
        task_id=execution.task_id,
        date=execution.date,
        key=execution.work_key,
        due_at=execution.due_at,
        outcome="" if execution.is_live else outcome_of(execution),
        execution_id=execution.pk,
        variant=execution.variant or "",
        target=execution.target,
        purpose=execution.purpose or "",
        status=execution.status,
        reason=execution.reason,
        started_at=execution.started_at,
        # A deadline is met only from when the work counts as done.
        finished_at=execution.set_ok_at or execution.finished_at,
        outputs=None if execution.is_live else execution.outputs,
    )


def _note_late_successes(successes: Sequence[Standing]) -> None:
    ends = {
        (row.task_id, row.date): row.finished_at
        for row in successes
        if row.variant != Variant.CHECK
    }
    for keys in bulk.batches(ends):
        missed = _missed_and_undone({pk for pk, _day in keys}, {day for _pk, day in keys})
        for row in missed:
            row.succeeded_at = ends.get((row.task_id, row.date))
        bulk.update([row for row in missed if row.succeeded_at], ["succeeded_at"])


def _missed_and_undone(task_ids: set[int], dates: set[date]) -> list[Deadline]:
    rows = Deadline.objects.filter(task__in=task_ids, date__in=dates)
    return list(rows.filter(is_met=False, succeeded_at=None))


def _store(rows: Sequence[Standing]) -> None:
    bulk.upsert(rows, _KEY, _REPLACED, unless_less="execution_id")


def _of_spans(skips: Sequence[tuple[Execution, datetime]]) -> Iterator[Standing]:
    """A row for each date that a skip covers from the given moment on, if its task is due then."""
    covered = [(skip, dates_of(skip, since)) for skip, since in skips]
    due = DueDates({skip.task_id for skip, dates in covered if dates[1:-1]})
    for skip, dates in covered:
        days = skip.task.business_days
        for day in dates:
            is_inside = dates[0] < day < dates[-1]
            if is_inside and due.is_due(skip.task_id, day) == (skip.reason == Reason.HOLIDAY):
                continue
            row = standing_of(skip)
            row.date, row.key = day, f"span {skip.pk}"
            row.due_at = max(skip.due_at, days.start_of(day))
            row.last_due_at = min(_last(skip), days.end_of(day) - TICK)
            # How the due times divide among several dates is not known.
            is_whole = (row.due_at, row.last_due_at) == (skip.due_at, _last(skip))
            row.count = skip.skip_count if is_whole else 1
            yield row


def dates_of(skip: Execution, since: datetime) -> list[date]:
    """The dates that a skip covers from this moment on, as far back as the record is kept."""
    first, last = map(skip.task.business_days.date_of, (since, _last(skip)))
    first = max(first, last - RECORD_KEPT)
    return [first + timedelta(days=count) for count in range((last - first).days + 1)]


def _last(skip: Execution) -> datetime:
    return skip.last_due_at or skip.due_at
