"""Brings the engine's rows in line after tasks or calendars have been changed."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Greatest
from django.utils import timezone

from calendars.days import Days
from tasks.actions.external import is_external
from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.engine.controls.pings import give_keys
from tasks.engine.lifecycle import delays, not_due, propagation, steps, transitions
from tasks.engine.planning import deadlines, skips
from tasks.engine.queue import admission, drafts
from tasks.models import (
    Execution,
    InactivePeriod,
    Need,
    Reason,
    Schedule,
    Status,
    Task,
    TaskState,
    Watch,
)
from tasks.models.ping import PING
from tasks.timetables import days_by_calendar, timetable_of
from tasks.wakeup import wake_workers

#: If the clock goes back by less than this, the planner simply waits for it to catch up.
CLOCK_TOLERANCE = timedelta(minutes=1)


def new_schedule(task: Task, rule: dict[str, Any], now: datetime) -> Schedule:
    anchor = now.replace(microsecond=0)
    # `every` and `delay` are first due at the anchor itself, so they count from just before it.
    since = anchor - timedelta(microseconds=1) if {"every", "delay"} & rule.keys() else now
    return Schedule(task=task, rule=rule, anchor=anchor, planned_until=since, counts_from=since)


def restart_schedules(task_ids: Collection[int], now: datetime) -> None:
    """Make the schedules count from now, so that a changed rule creates no past due time."""
    for ids in bulk.batches(task_ids):
        schedules = Schedule.objects.filter(task__in=ids)
        # A due time that has passed and is not planned yet must still be accounted for.
        schedules.exclude(next_due_at__lte=now).update(
            planned_until=Greatest("planned_until", now), counts_from=now
        )


def tasks_saved(tasks: Iterable[Task]) -> None:
    now = timezone.now()
    for batch in bulk.batches(tasks):
        by_id = {task.pk: task for task in batch}
        states = TaskState.objects.filter(pk__in=by_id)
        new = by_id.keys() - set(states.values_list("pk", flat=True))
        bulk.insert([TaskState(task_id=pk) for pk in new])
        states.exclude(last_status="").update(needs_pruning=True)
        give_keys(batch)
        _keep_inactive_periods(by_id, now)
        _replan(by_id, now)
        follow_in_queue(by_id, now)
        deadlines.follow_edits(by_id, now)


@contextmanager
def changing_due_dates() -> Iterator[None]:
    """Around edits, under the lock: launches what lacks only a task that they make not due."""
    were_due = not_due.due_soon(timezone.now())
    yield
    transitions.launch_without(were_due, timezone.now())


def tasks_created(tasks: Sequence[Task], schedules: Sequence[Schedule]) -> None:
    """`tasks_saved` for tasks just inserted, which reads nothing back. It stores the schedules."""
    now = timezone.now()
    bulk.insert([TaskState(task_id=task.pk) for task in tasks])
    bulk.insert([InactivePeriod(task=task, starts_at=now) for task in tasks if not task.active])
    give_keys(tasks)
    _plan(schedules, {task.pk: task for task in tasks}, now)
    bulk.insert(schedules)
    _tell_waiters([task.pk for task in tasks], now)


def follow_claimed(claimed: Sequence[Execution]) -> None:
    """Update claimed executions whose tasks were edited before their attempts began."""
    rows = {row.pk: row for row in propagation.locked().filter(pk__in=[row.pk for row in claimed])}
    steps.follow_definitions(list(rows.values()))
    for execution in claimed:
        row = rows[execution.pk]
        execution.given, execution.secret_values = row.given, row.secret_values


def pools_saved() -> None:
    """A pool was made, resized or renamed. Call this inside the transaction that stores it."""
    transitions.follow_edits((), timezone.now())


def on_calendar_changing(around: ExitStack, **_: object) -> None:
    around.enter_context(engine_transaction())
    around.enter_context(changing_due_dates())


def on_calendar_changed(calendar_ids: Collection[int], **_: object) -> None:
    """Make the calendars' schedules due now, so that the planner reads them after the commit."""
    now = timezone.now()
    with engine_transaction():
        users = Task.objects.filter(calendar__in=calendar_ids, active=True)
        restart_schedules(list(users.values_list("pk", flat=True)), now)
        schedules = Schedule.objects.filter(task__in=users)
        schedules.exclude(next_due_at__lte=now).update(next_due_at=now)
        # Whether a task is due on a date, and which date is its previous one, may have changed.
        user_ids = list(Task.objects.filter(calendar__in=calendar_ids).values_list("pk", flat=True))
        _tell_waiters(user_ids, now)


def ahead_of_the_clock() -> QuerySet[Schedule]:
    return Schedule.objects.filter(planned_until__gt=timezone.now() + CLOCK_TOLERANCE)


def clock_went_back() -> datetime | None:
    """The latest moment that was planned, if the clock is now well before it."""
    marks = ahead_of_the_clock().order_by("-planned_until")
    return marks.values_list("planned_until", flat=True).first()


def _tell_waiters(task_ids: Collection[int], now: datetime) -> None:
    if Need.objects.exists():
        for some in bulk.batches(task_ids):
            transitions.follow_edits(some, now)


def _keep_inactive_periods(tasks: dict[int, Task], now: datetime) -> None:
    periods = InactivePeriod.objects.filter(task__in=tasks, ends_at=None)
    were_inactive = set(periods.values_list("task", flat=True))
    deactivated = [pk for pk, task in tasks.items() if not task.active and pk not in were_inactive]
    InactivePeriod.objects.bulk_create(
        InactivePeriod(task_id=pk, starts_at=now) for pk in deactivated
    )
    if deactivated:
        Watch.objects.filter(task__in=deactivated).update(next_check_at=None, claimed_at=None)
        leaving = Schedule.objects.filter(task__in=deactivated).select_related("task")
        skips.skip_unplanned(list(leaving), Reason.INACTIVE, "The task was deactivated", now)
    if reactivated := [pk for pk in were_inactive if tasks[pk].active]:
        periods.filter(task__in=reactivated).update(ends_at=now)
        restart_schedules(reactivated, now)


def _replan(tasks: dict[int, Task], now: datetime) -> None:
    schedules = list(Schedule.objects.filter(task__in=tasks))
    _plan(schedules, tasks, now)
    bulk.update(schedules, ["anchor", "next_due_at", "problem"])


def _plan(schedules: Sequence[Schedule], tasks: dict[int, Task], now: datetime) -> None:
    days = days_by_calendar(tasks.values())
    for schedule in schedules:
        task = tasks[schedule.task_id]
        schedule.problem, schedule.next_due_at = "", None
        if task.active:
            _find_next(schedule, task, days.get(task.calendar_id), now)


def _find_next(schedule: Schedule, task: Task, days: Days | None, now: datetime) -> None:
    if due := timetable_of(schedule, task, days).after(schedule.planned_until):
        schedule.next_due_at = due.at
    else:
        delays.move_on(schedule, task, days, now)


def follow_in_queue(tasks: dict[int, Task], now: datetime) -> None:
    """Make the queued executions of edited tasks follow the new definitions."""
    queued = Execution.objects.live().filter(task__in=tasks, status=Status.QUEUED)
    turns = set(queued.values_list("task", "target"))
    if not turns:
        _tell_waiters(tasks, now)
        return
    for task_id, target in turns:
        fields = drafts.queue_fields(tasks[task_id], target)
        mine = queued.filter(task=task_id, target=target)
        admission.withdraw(tasks[task_id], mine.filter(attempt=0))
        # The wait for a slot starts afresh: it may have been for a server's maintenance.
        elsewhere = {name: fields[name] for name in ("route", "server_id")}
        whole = mine.filter(item=None) if fields["server_id"] is None else mine
        whole.filter(admitted=True).exclude(**elsewhere).update(admitted_at=now)
        whole.update(**elsewhere)
        mine.update(rank=fields["rank"], route=fields["route"])
        # The next sweep asks the timed gates again, since the grace or the type may have changed.
        if is_external(tasks[task_id].type):
            mine.filter(admitted=True).update(blocked_by=None, blocked_since=None)
        else:
            mine.filter(blocked_by=PING).update(
                blocked_by=None, blocked_since=None, admitted_at=now
            )
        mine.exclude(expires_at=None).update(expires_at=None)
    edited = propagation.locked().filter(finished_at=None, task__in=tasks, status=Status.QUEUED)
    steps.follow_definitions(list(edited.defer("result")))
    inactive = [task_id for task_id, _ in turns if not tasks[task_id].active]
    unwanted = propagation.locked().filter(
        finished_at=None, task__in=inactive, status=Status.QUEUED
    )
    transitions.give_up(list(unwanted), "The task was deactivated.", Reason.INACTIVE, now)
    transitions.follow_edits(tasks, now)
    wake_workers()
