"""Launching a task for its past due times."""

import uuid
from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from tasks.engine import drafts, lifecycle
from tasks.engine.admission import QUEUE_LIMIT
from tasks.engine.controls import launchable
from tasks.engine.database import engine_transaction
from tasks.errors import Refused
from tasks.models import Execution, Task, Trigger
from tasks.timetables import days_by_calendar, timetable_of

#: A due time, and its schedule's overrides in the order of their names.
_Run = tuple[datetime, tuple[tuple[str, str], ...]]


def due_times(task: Task, start: datetime, end: datetime) -> list[datetime]:
    return [due_at for due_at, _overrides in _past_runs(task, start, end)]


def backfill(task: Task, start: datetime, end: datetime, by: str) -> list[Execution]:
    now, request = timezone.now(), uuid.uuid4().hex
    with engine_transaction():
        task = launchable(task)
        new = [
            draft
            for index, (due_at, overrides) in enumerate(_past_runs(task, start, end))
            for draft in drafts.runs(
                task,
                f"backfill:{request}:{index}",
                due_at,
                now,
                trigger=Trigger.BACKFILL,
                launched_by=by,
                given=dict(overrides),
            )
        ]
        lifecycle.enqueue(new, now)
    return new


def _past_runs(task: Task, start: datetime, end: datetime) -> list[_Run]:
    """As in the planner, schedules that ask for the same thing at the same time make one run."""
    if task.launch != Task.Launch.SCHEDULED:
        raise Refused(_("%s has no due times to backfill.") % task.name)
    if end < start:
        raise ValidationError({"end": _("The end is before the start.")})
    end = min(end, timezone.now())
    days = days_by_calendar([task]).get(task.calendar_id)
    runs: dict[_Run, None] = {}
    for schedule in task.schedules.all():
        timetable = timetable_of(schedule, task, days)
        overrides = tuple(sorted(schedule.parameters.items()))
        moment = start - timedelta(microseconds=1)
        while (due := timetable.run_after(moment)) and due.at <= end:
            moment = due.at
            runs[moment, overrides] = None
            if len(runs) > QUEUE_LIMIT:
                raise Refused(_("That is over %d due times. Backfill it in parts.") % QUEUE_LIMIT)
    return sorted(runs, key=lambda run: run[0])
