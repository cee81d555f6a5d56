"""Arms each date's `deadline`, and `late_after` for work that may never be launched.

A due time arms them for its task and that task's steps. A task that starts when ready has no due
time, so the start of its day arms them. `overdue.py` judges them when they pass.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from calendars.clock import TICK
from tasks.db import bulk
from tasks.db.prepared import prepared
from tasks.db.timed_checks import in_batches
from tasks.engine.days.due import DueDates
from tasks.engine.lifecycle import lateness
from tasks.engine.lifecycle.attention import upkeep
from tasks.engine.planning import overdue
from tasks.models import Deadline, ExpectedRun, Task, TaskState, Wait
from tasks.models.standing import RECORD_KEPT


class _Due(NamedTuple):
    date: date
    at: datetime


def arm(first_passed: Mapping[Task, datetime]) -> None:
    """Arm what follows from each task's due times, from the given one until now."""
    below = lateness.timed_steps_below([task.pk for task in first_passed])
    concerned = [task for task in first_passed if task.deadline is not None or task.pk in below]
    deadlines, expected = [], []
    for task, dues in _passed_dates(concerned, first_passed).items():
        steps = below.get(task.pk, [])
        # A step with schedules of its own has its deadline by those.
        for each in (task, *(step for step in steps if step.launch == Task.Launch.MANUAL)):
            if each.deadline is not None:
                deadlines += [deadline_of(each, each.deadline, *due, task.pk) for due in dues]
        # The due times of a file task are only its checks.
        if task.launch != Task.Launch.FILE:
            expected += [
                lateness.expected_run(step, *dues[-1], task.pk)
                for step in steps
                if step.late_after is not None
            ]
    _store(deadlines, expected)


def follow_edits(tasks: Mapping[int, Task], now: datetime) -> None:
    """Make what is armed for edited tasks match their `deadline`, `late_after` and zone."""
    # One that has passed stays, even if no worker was up to judge it. Moving it would hide a miss.
    deadlines = list(Deadline.objects.filter(task__in=tasks, is_met=None, at__gt=now))
    for row in deadlines:
        if (task := tasks[row.task_id]).deadline is not None:
            row.at = deadline_of(task, task.deadline, row.date, row.due_at, None).at
    bulk.update(deadlines, ["at"])
    expected = list(ExpectedRun.objects.filter(task__in=tasks))
    for run in expected:
        run.late_at = run.due_at + timedelta(seconds=tasks[run.task_id].late_after or 0)
    bulk.update(expected, ["late_at"])
    if ready := [pk for pk, task in tasks.items() if task.start_when_ready]:
        TaskState.objects.filter(pk__in=ready).exclude(arms_at__lte=now).update(arms_at=now)


def _passed_dates(
    tasks: Sequence[Task], first_passed: Mapping[Task, datetime]
) -> dict[Task, list[_Due]]:
    """The first passed due time of each date. There are several dates only after an outage."""
    now = timezone.now()
    dates = {task: _dates(task, first_passed[task], now) for task in tasks}
    due = DueDates(task.pk for task in tasks if dates[task][1:])
    return {
        task: [
            _Due(task.business_days.date_of(first_passed[task]), first_passed[task]),
            *(
                _Due(day, at)
                for day in dates[task][1:]
                if (at := due.first_run(task.pk, day)) and at <= now
            ),
        ]
        for task in tasks
    }


def _dates(task: Task, since: datetime, until: datetime) -> list[date]:
    first, last = map(task.business_days.date_of, (max(since, until - RECORD_KEPT), until))
    return [first + timedelta(days=count) for count in range((last - first).days + 1)]


def deadline_of(
    task: Task, at: time, day: date, due_at: datetime | None, scheduled_task_id: int | None
) -> Deadline:
    days = task.business_days
    return Deadline(
        task=task,
        date=day,
        due_at=due_at,
        scheduled_task_id=scheduled_task_id,
        at=days.first_after(due_at or days.start_of(day), at),
    )


def _store(deadlines: Sequence[Deadline], expected: Sequence[ExpectedRun]) -> None:
    # A date keeps the deadline that its first due time gave it.
    Deadline.objects.bulk_create(deadlines, ignore_conflicts=True)
    bulk.insert(expected)


@prepared
def _to_arm(now: datetime) -> QuerySet[TaskState, tuple[int, datetime | None]]:
    states = TaskState.objects.filter(arms_at__lte=now).order_by("arms_at", "pk")
    return states.values_list("pk", "arms_at")[: bulk.BATCH]


def _arm_ready_tasks(states: Sequence[tuple[int, datetime | None]], now: datetime) -> None:
    since = {pk: at or now for pk, at in states}
    TaskState.objects.filter(pk__in=since).update(arms_at=None)
    tasks = list(Task.objects.filter(pk__in=since, start_when_ready=True, active=True))
    next_days = [
        TaskState(task=task, arms_at=task.business_days.end_of(task.business_days.date_of(now)))
        for task in tasks
    ]
    bulk.update(next_days, ["arms_at"])
    below = lateness.timed_steps_below([task.pk for task in tasks])
    timed = [
        task
        for task in tasks
        if task.deadline is not None or task.late_after is not None or task.pk in below
    ]
    due = DueDates(task.pk for task in timed)
    rows = [
        row
        for task in timed
        for day in _dates(task, since[task.pk], now)
        if due.is_due(task.pk, day)
        for row in _of_ready_task(task, below.get(task.pk, []), day, since[task.pk], due)
    ]
    _store(
        [row for row in rows if isinstance(row, Deadline)],
        [row for row in rows if isinstance(row, ExpectedRun)],
    )


def _of_ready_task(
    task: Task, steps: Sequence[Task], day: date, since: datetime, due: DueDates
) -> Iterator[Deadline | ExpectedRun]:
    """What to arm for one date, but for what had passed when the task was made or edited."""
    due_at = _awaited_due_time(task.pk, day, due)
    for each in (task, *steps):
        if each.deadline is not None and each.launch == Task.Launch.MANUAL:
            deadline = deadline_of(each, each.deadline, day, None, None)
            if deadline.at > since:
                yield deadline
        if each.late_after is not None and due_at:
            run = lateness.expected_run(each, day, due_at, None)
            is_armed = ExpectedRun.objects.filter(task=each, date=day, workflow_id=None).exists()
            if run.late_at > since - TICK and not is_armed:
                yield run


def _awaited_due_time(task_id: int, day: date, due: DueDates) -> datetime | None:
    """When the last of the scheduled tasks that lead to this one is first due on the date."""
    times, seen, level = [], {task_id}, {task_id}
    while level:
        ready = [pk for pk in level if due.tasks[pk].start_when_ready]
        waits = Wait.objects.filter(task__in=ready, date=Wait.Date.SAME).exclude(awaited=None)
        above = {*waits.values_list("awaited", flat=True)}
        above.update(parent for pk in level for parent in due.parents[pk])
        level = above.intersection(due.tasks) - seen
        seen |= level
        scheduled = [pk for pk in level if due.tasks[pk].launch == Task.Launch.SCHEDULED]
        times += [at for pk in scheduled if (at := due.first_run(pk, day))]
    return max(times, default=None)


CHECKS = (*upkeep.CHECKS, in_batches(_to_arm, _arm_ready_tasks), *overdue.CHECKS)
