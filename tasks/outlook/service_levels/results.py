"""What became of each business date of some tasks, by the day's record and their deadlines."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timedelta
from enum import StrEnum
from typing import Any, NamedTuple

from django.db.models import Max, Min, Q

from tasks.db import bulk
from tasks.engine.queries import DueDates
from tasks.models import (
    Deadline,
    Execution,
    InactivePeriod,
    Reason,
    Revision,
    Standing,
    SystemSettings,
    Task,
    Wait,
)
from tasks.models.standing import RECORD_KEPT
from tasks.models.status import Purpose, Variant

#: The id of a task, and a business date.
TaskDay = tuple[int, date]

#: A due time that has no record after this long was not planned: no worker was up.
_PLANNED_WITHIN = timedelta(minutes=1)
_UNDONE = (Standing.Outcome.FAILED, Standing.Outcome.NOT_RUN)


class Result(StrEnum):
    MET = "met"
    LATE = "late"
    FAILED = "failed"
    #: Still queued or running, or waiting to be launched, and not past its deadline.
    OPEN = "open"
    UNKNOWN = "unknown"


class DateResult(NamedTuple):
    date: date
    result: Result
    #: When the work succeeded. None if it has not, was not needed, or the time is not on record.
    ended_at: datetime | None = None
    deadline: datetime | None = None

    @property
    def margin(self) -> float | None:
        """Seconds to spare. Negative for a miss."""
        if self.ended_at is None or self.deadline is None:
            return None
        return (self.deadline - self.ended_at).total_seconds()


class _Work(NamedTuple):
    """The rows of the day's record, for one task and date, that ended alike."""

    outcome: str
    variant: str
    purpose: str
    due_at: datetime
    first_end: datetime
    last_end: datetime
    execution_id: int


class _Limit(NamedTuple):
    at: datetime
    #: As the engine judged it when it passed.
    is_met: bool | None = None
    succeeded_at: datetime | None = None


class Results:
    """`by_task` holds only the dates on which a task was due, or may have been."""

    def __init__(self, task_ids: Collection[int], dates: Sequence[date], now: datetime) -> None:
        self._dates, self._now = dates, now
        # This also reads the workflows and awaited tasks that say when these ones are due.
        self._due = DueDates(task_ids)
        began_at = SystemSettings.load().record_began_at or now - RECORD_KEPT
        self._known_since = max(began_at, now - RECORD_KEPT)
        self._inactive: dict[int, list[InactivePeriod]] = defaultdict(list)
        self.by_task: dict[int, dict[date, DateResult]] = {pk: {} for pk in self._due.tasks}
        for ids in bulk.batches(self._due.tasks):
            self._judge_tasks(ids)
        self._pass_down()

    def _judge_tasks(self, ids: list[int]) -> None:
        span = (self._dates[0], self._dates[-1])
        for period in InactivePeriod.objects.filter(task__in=ids):
            self._inactive[period.task_id].append(period)
        work = {
            (pk, day): [row for row in rows if self._was_owed(pk, row.purpose, row.due_at)]
            for (pk, day), rows in _read_work(ids, span).items()
        }
        live = {
            (pk, day) for pk, day, *launch in _read_live(ids, span) if self._was_owed(pk, *launch)
        }
        armed = Deadline.objects.filter(task__in=ids, date__range=span)
        limits = {
            (pk, day): _Limit(*limit)
            for pk, day, *limit in armed.values_list("task", "date", *_Limit._fields)
        }
        limits |= self._unarmed_limits({key: work[key] for key in work.keys() - limits.keys()})
        for pk in ids:
            task = self._due.tasks[pk]
            for day in self._dates:
                rows, is_live = work.get((pk, day), []), (pk, day) in live
                found: DateResult | None
                if limit := limits.get((pk, day)):
                    found = _against_deadline(task, day, rows, is_live, limit, self._now)
                else:
                    found = _without_deadline(task, day, rows, is_live)
                if found := found or self._without_record(task, day):
                    self.by_task[pk][day] = found

    def _unarmed_limits(self, work: dict[TaskDay, list[_Work]]) -> dict[TaskDay, _Limit]:
        """The deadlines of dates that have no row for one, such as those from before an upgrade.

        Each is that of the definition of its time, so a new deadline judges no earlier date.
        """
        tasks = self._due.tasks
        timed = {pk for pk, _day in work if tasks[pk].launch == Task.Launch.SCHEDULED}
        history = defaultdict(list)
        revisions = Revision.objects.filter(task__in=timed).order_by("number")
        for pk, at, text in revisions.values_list("task", "created_at", "definition__deadline"):
            history[pk].append((at, text))
        limits = {}
        for (pk, day), rows in work.items():
            if due_times := [row.due_at for row in rows if row.variant != Variant.BY_HAND]:
                due_at = min(due_times)
                earlier = [text for at, text in history[pk] if at <= due_at]
                if earlier and isinstance(earlier[-1], str):
                    deadline = time.fromisoformat(earlier[-1])
                    limits[pk, day] = _Limit(tasks[pk].business_days.first_after(due_at, deadline))
        return limits

    def _without_record(self, task: Task, day: date) -> DateResult | None:
        """Unknown if the record could not have the date, or should have it and does not."""
        is_before_record = task.business_days.start_of(day) < self._known_since
        if not (is_before_record or task.launch == Task.Launch.SCHEDULED):
            return None
        due_at = self._due.first_run(task.pk, day)
        moment = due_at or task.business_days.start_of(day)
        if moment > self._now - _PLANNED_WITHIN or not self._was_active(task, moment):
            return None
        counts_from = self._due.counts_from(task.pk) or task.created_at
        if moment < self._known_since:
            # Other schedules may have held then.
            may_be_due = counts_from > moment or self._due.is_due(task.pk, day)
            is_unknown = may_be_due and self._due.follows_a_schedule(task.pk)
        else:
            is_unknown = (
                task.launch == Task.Launch.SCHEDULED and bool(due_at) and moment > counts_from
            )
        return DateResult(day, Result.UNKNOWN) if is_unknown else None

    def _was_owed(self, task_id: int, purpose: str | None, due_at: datetime) -> bool:
        """False for a backfill or repair of a time when the task was inactive or not yet made."""
        return not purpose or self._was_active(self._due.tasks[task_id], due_at)

    def _was_active(self, task: Task, moment: datetime) -> bool:
        return task.created_at <= moment and not any(
            period.starts_at <= moment and (period.ends_at is None or moment < period.ends_at)
            for period in self._inactive[task.pk]
        )

    def _pass_down(self) -> None:
        """A step, or a task that starts when ready, has no record if it was never launched.

        It then stands as the workflow, or the awaited task, that held it back.
        """
        followers = defaultdict(list)
        for child, parents in self._due.parents.items():
            for parent in parents:
                followers[parent].append(child)
        waits = Wait.objects.filter(task__start_when_ready=True, date=Wait.Date.SAME)
        for waiter, awaited in waits.values_list("task", "awaited"):
            if waiter in self.by_task:
                followers[awaited].append(waiter)
        for result in (Result.FAILED, Result.OPEN, Result.UNKNOWN):
            stack = [
                (pk, day)
                for pk, dates in self.by_task.items()
                for day, found in dates.items()
                if found.result == result and pk in followers
            ]
            while stack:
                above, day = stack.pop()
                for pk in followers.get(above, ()):
                    if day not in self.by_task[pk] and self._could_follow(pk, day):
                        self.by_task[pk][day] = DateResult(day, result)
                        stack.append((pk, day))

    def _could_follow(self, task_id: int, day: date) -> bool:
        task = self._due.tasks[task_id]
        last_moment = min(task.business_days.end_of(day), self._now)
        return self._was_active(task, last_moment) and self._due.is_due(task_id, day)


def _against_deadline(
    task: Task, day: date, rows: list[_Work], is_live: bool, limit: _Limit, now: datetime
) -> DateResult:
    """As for the event `late`, the date's first success counts."""
    if limit.succeeded_at:
        result = Result.MET if limit.is_met else Result.LATE
        return DateResult(day, result, limit.succeeded_at, limit.at)
    successes = [row for row in rows if row.outcome not in _UNDONE]
    if task.launch == Task.Launch.SCHEDULED:
        # A launch by hand does not stand for a due time that was still to come.
        due_at = min((row.due_at for row in rows if row.variant != Variant.BY_HAND), default=now)
        successes = [
            row for row in successes if row.variant != Variant.BY_HAND or row.last_end >= due_at
        ]
    first = min(successes, key=lambda row: row.first_end, default=None)
    end = first.first_end if first and first.outcome == Standing.Outcome.SUCCEEDED else None
    if limit.is_met or (limit.is_met is None and first and first.first_end <= limit.at):
        # A later run of the same due time has replaced the record of the one that met it.
        return DateResult(day, Result.MET, end if end and end <= limit.at else None, limit.at)
    if first or (is_live and limit.at <= now):
        return DateResult(day, Result.LATE, end, limit.at)
    is_open = is_live or (not rows and now < limit.at)
    return DateResult(day, Result.OPEN if is_open else Result.FAILED, None, limit.at)


def _without_deadline(task: Task, day: date, rows: list[_Work], is_live: bool) -> DateResult | None:
    """All of the date's work must have succeeded."""
    planned = [row for row in rows if row.variant != Variant.BY_HAND]
    if task.launch == Task.Launch.MANUAL and rows:
        newest = max(rows, key=lambda row: row.execution_id)
        planned = [newest] if newest.variant == Variant.BY_HAND else planned
    if any(row.outcome in _UNDONE for row in planned):
        return DateResult(day, Result.FAILED)
    if is_live:
        return DateResult(day, Result.OPEN)
    if not planned:
        return None
    # A backfill ends whenever someone got round to it, which says nothing of the typical end.
    ends = [
        row.last_end
        for row in planned
        if row.outcome == Standing.Outcome.SUCCEEDED and row.purpose != Purpose.BACKFILL
    ]
    return DateResult(day, Result.MET, max(ends, default=None))


def _read_work(ids: list[int], span: tuple[date, date]) -> dict[TaskDay, list[_Work]]:
    no_work = (
        Q(variant=Variant.CHECK)
        | Q(reason__in=[Reason.HOLIDAY, Reason.INACTIVE, Reason.OVERLAP])
        # A watch's schedules only check its folder, so their skips stand for no file.
        | (Q(task__launch=Task.Launch.FILE, last_due_at__isnull=False) & ~Q(variant=Variant.FILE))
    )
    rows = Standing.objects.filter(task__in=ids, date__range=span).exclude(no_work)
    alike = rows.values_list("task", "date", "outcome", "variant", "purpose").order_by()
    work = defaultdict(list)
    for pk, day, *rest in alike.annotate(
        Min("due_at"), Min("finished_at"), Max("finished_at"), Max("execution_id")
    ):
        work[pk, day].append(_Work(*rest))
    return work


def _read_live(ids: list[int], span: tuple[date, date]) -> list[tuple[Any, ...]]:
    live = Execution.objects.live().without_items().filter(task__in=ids, business_date__range=span)
    planned = live.exclude(variant=Variant.BY_HAND, task__launch=Task.Launch.SCHEDULED)
    return list(planned.values_list("task", "business_date", "purpose", "due_at"))
