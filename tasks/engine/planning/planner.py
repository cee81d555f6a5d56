"""Turns due times into executions and advances their schedules, in one transaction.

Any number of workers may plan: whichever comes second finds nothing due.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from django.db import InterfaceError, OperationalError
from django.db.models import Q, QuerySet
from django.utils import timezone

from calendars.days import Days
from calendars.timetable import DueTime
from calendars.zones import format_moment
from tasks.db import bulk
from tasks.db.lock import Transaction, engine_transaction
from tasks.db.prepared import by_cells, prepared
from tasks.engine.days.decisions import is_skipped
from tasks.engine.lifecycle import delays, propagation, transitions
from tasks.engine.planning import deadlines, skips
from tasks.engine.planning.foresight import Foresight
from tasks.engine.planning.launched import not_launched_yet
from tasks.engine.planning.missed import PassedTimes, Span, classify_for
from tasks.engine.queue import drafts
from tasks.models import Execution, Reason, Schedule, SystemSettings, Task, Trigger, Watch
from tasks.timetables import days_by_calendar, timetable_of, variant_of

logger = logging.getLogger(__name__)

BATCH = 250
#: After long downtime a batch is cut short, so that others get their turn at the engine's lock.
BATCH_SECONDS = 0.25
#: This bounds the memory of drafts that are made ahead. Further schedules are planned when due.
MOST_FORESEEN = 1500
_DEFERRED_TASK_FIELDS = [
    "description",
    "created_at",
    "config",
    "config_secrets",
    "preconditions",
    "postconditions",
]
_PROGRESS = ["planned_until", "next_due_at", "anchor", "problem"]


def plan(
    foresight: Foresight | None = None, transaction: Transaction = engine_transaction
) -> datetime | None:
    """Plan all that is due. Returns when to look again, if anything is coming."""
    foresight = foresight or Foresight()
    while (earliest := min(_earliest(), default=None)) and earliest <= timezone.now():
        with transaction():
            if any(_standby()):
                return None
            now = timezone.now()
            _plan_batch(by_cells(_due_schedules, foresight.schedules, now).values(), foresight, now)
    return earliest


def plan_one(task: Task, now: datetime) -> None:
    """Plan what is due of one task, inside the engine's transaction."""
    due = list(_with_tasks(Schedule.objects.filter(task=task, next_due_at__lte=now)))
    if due and not any(_standby()):
        _plan_batch(due, Foresight(), now)


def foresee(due_at: datetime) -> Foresight:
    """Do ahead of the next due time what `plan` would do at it. Nothing is written."""
    foresight = Foresight(by_cells(_coming_schedules, {}, due_at))
    foresight.draft_runs(due_at)
    return foresight


@prepared
def _earliest() -> QuerySet[Schedule, Any]:
    coming = Schedule.objects.filter(next_due_at__isnull=False).order_by("next_due_at")
    return coming.values_list("next_due_at", flat=True)[:1]


@prepared
def _standby() -> QuerySet[SystemSettings, bool]:
    return SystemSettings.objects.values_list("standby", flat=True)


@prepared
def _due_schedules(now: datetime) -> QuerySet[Schedule]:
    """The due schedules of the tasks that have waited longest. No task is split across batches."""
    due = Schedule.objects.filter(next_due_at__lte=now)
    task_ids = due.order_by("next_due_at").values("task")[:BATCH]
    # Tasks that are due together must queue in the same order each night, on either database.
    return _with_tasks(due.filter(task__in=task_ids).order_by("position", "task_id"))


@prepared
def _coming_schedules(due_at: datetime) -> QuerySet[Schedule]:
    due = Schedule.objects.filter(next_due_at__lte=due_at).order_by("next_due_at")
    return _with_tasks(due)[:MOST_FORESEEN]


def _with_tasks(schedules: QuerySet[Schedule]) -> QuerySet[Schedule]:
    unused = (f"task__{name}" for name in _DEFERRED_TASK_FIELDS)
    return schedules.select_related("task").defer(*unused)


def _plan_batch(due: Iterable[Schedule], foresight: Foresight, now: datetime) -> None:
    tasks: dict[int, Task] = {}
    for_task = defaultdict(list)
    for schedule in due:
        schedule.task = tasks.setdefault(schedule.task_id, schedule.task)
        for_task[schedule.task].append(schedule)
    days = days_by_calendar(for_task)
    schedules: list[Schedule] = []
    new: list[Execution] = []
    first_passed: dict[Task, datetime] = {}
    stop_at = time.monotonic() + BATCH_SECONDS
    for task, its_schedules in for_task.items():
        schedules += its_schedules
        if foreseen := foresight.take(its_schedules, days.get(task.calendar_id), now):
            planned, passed = [foreseen], [foreseen.due_at]
        else:
            planned, passed = _plan_task(task, its_schedules, days.get(task.calendar_id), now)
        new += planned
        if passed:
            first_passed[task] = min(passed)
        if time.monotonic() > stop_at:
            break
    transitions.enqueue(not_launched_yet(new), now)
    left: delays.DatesLeft = {}
    for schedule in schedules:
        if not schedule.next_due_at and not schedule.problem:
            left |= delays.move_on(
                schedule, schedule.task, days.get(schedule.task.calendar_id), now
            )
    bulk.update(schedules, _PROGRESS)
    propagation.save_and_propagate(propagation.let_go((), now, left), now)
    deadlines.arm(first_passed)
    watching = (task for task in first_passed if task.launch == Task.Launch.FILE)
    if checks := [task.pk for task in watching if not task.is_paused(now)]:
        later = Q(next_check_at=None) | Q(next_check_at__gt=now)
        Watch.objects.filter(later, task__in=checks).update(next_check_at=now)


def _plan_task(
    task: Task, schedules: list[Schedule], days: Days | None, now: datetime
) -> tuple[list[Execution], list[datetime]]:
    """The task's unsaved executions in order, and due times that passed on open days.

    Those due times are a sample that includes the earliest, from which the deadline is armed.
    """
    new: list[Execution] = []
    passed: list[datetime] = []
    taken: list[tuple[datetime, dict[str, str]]] = []
    for schedule in schedules:
        try:
            passed_times = _advance(schedule, task, days, now)
            # Schedules with the same due time and the same parameters make one run.
            passed_times.runs = [
                d for d in passed_times.runs if (d.at, schedule.parameters) not in taken
            ]
            new += _drafts(schedule, task, passed_times, now)
        except (OperationalError, InterfaceError):
            raise
        except Exception as error:
            logger.exception("A schedule of %s cannot be planned.", task.name)
            schedule.next_due_at, schedule.problem = None, f"{type(error).__name__}: {error}"
            continue
        taken += [(due.at, schedule.parameters) for due in passed_times.runs]
        passed += (
            [passed_times.missed.first]
            if passed_times.missed
            else [due.at for due in passed_times.runs]
        )
    if len(schedules) > 1:
        _number_variants(new, task, schedules, days)
    return sorted(new, key=lambda draft: draft.due_at), passed


def _number_variants(
    new: list[Execution], task: Task, schedules: list[Schedule], days: Days | None
) -> None:
    """Schedules that share a due time are due together, so these are all that can matter."""
    tables = {row: timetable_of(row, task, days) for row in schedules if not row.problem}
    for draft in new:
        if draft.is_live:
            draft.variant = variant_of(tables, draft.due_at, draft.given)


def _advance(schedule: Schedule, task: Task, days: Days | None, now: datetime) -> PassedTimes:
    timetable = timetable_of(schedule, task, days)
    passed_times = classify_for(task, timetable, schedule.planned_until, now)
    schedule.planned_until = max(schedule.planned_until, now)
    coming = timetable.after(schedule.planned_until)
    schedule.next_due_at = coming and coming.at
    return passed_times


def _drafts(
    schedule: Schedule, task: Task, passed_times: PassedTimes, now: datetime
) -> Iterator[Execution]:
    def skip(span: Span, reason: Reason, detail: str) -> Execution:
        key = f"skip:{schedule.pk}:{span.first.timestamp()}"
        return skips.skipped_span(schedule, key, span, now, reason, detail)

    for due in passed_times.closed:
        yield skip(Span(due.at, due.at, 1), Reason.HOLIDAY, _closed_detail(due, schedule, task))
    if passed_times.more_closed:
        yield skip(passed_times.more_closed, Reason.HOLIDAY, "The calendar was closed.")
    is_watch = task.launch == Task.Launch.FILE
    if (missed := passed_times.missed) and not is_watch:
        if task.was_paused(missed.first) and task.was_paused(missed.last):
            yield skip(missed, Reason.PAUSED, drafts.pause_detail(task))
        else:
            yield skip(missed, Reason.MISSED, _missed_detail(missed, task))
    for due in passed_times.runs:
        is_paused = task.is_paused(now) or task.was_paused(due.at)
        if is_paused and (is_watch or not is_skipped(task, task.business_days.date_of(due.at))):
            yield skip(Span(due.at, due.at, 1), Reason.PAUSED, drafts.pause_detail(task))
        elif task.skip_next_by and not is_watch:
            yield skip(Span(due.at, due.at, 1), Reason.PAUSED, f"Skipped by {task.skip_next_by}.")
            task.skip_next_by = ""
            task.save(update_fields=["skip_next_by"])
        elif not is_watch:
            # A run that is on time but follows catch-ups counts as a catch-up too, so that it
            # queues behind them.
            on_time = passed_times.is_on_time and len(passed_times.runs) == 1
            trigger = Trigger.SCHEDULE if on_time else Trigger.CATCH_UP
            yield from drafts.scheduled(schedule, due, trigger, now)


def _missed_detail(missed: Span, task: Task) -> str:
    """Why these times were missed. Skips in a row share a record, so a standby gives its times."""
    no_worker = "No worker planned it in time."
    began, ended = SystemSettings.objects.values_list(
        "standby_began_at", "standby_changed_at"
    ).get()
    if not ended or ended <= missed.first or (began and began > missed.last):
        return no_worker
    since = f" from {format_moment(began, task.zone)}" if began else ""
    standby = f"The scheduler was on standby{since} until {format_moment(ended, task.zone)}."
    is_all = (not began or began <= missed.first) and missed.last < ended
    return standby if is_all else f"{no_worker} {standby}"


def _closed_detail(due: DueTime, schedule: Schedule, task: Task) -> str:
    if not due.moved_to:
        return f"{due.closed_for}."
    day = task.business_days.date_of(due.moved_to)
    if due.moved_to <= schedule.counts_from:
        return f"{due.closed_for}: it would have moved to {day}, which had passed by then."
    return f"{due.closed_for}: moved to {day}."
