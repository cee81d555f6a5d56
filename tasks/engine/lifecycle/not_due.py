"""An edit can make a task not due, and so meet the last wait of a task that starts when ready."""

from collections.abc import Collection
from datetime import datetime, timedelta

from tasks.engine.days.due import DueDates
from tasks.engine.days.reading import TaskDay
from tasks.engine.lifecycle.delays import DatesLeft
from tasks.models import Wait

_DAY = timedelta(days=1)


def due_soon(now: datetime) -> list[TaskDay]:
    """Before an edit: the tasks that others may go without, with the near dates they are due on."""
    due = DueDates(task_ids := _optional())
    return [pair for pair in _near_dates(task_ids, due, now) if due.is_due(*pair)]


def no_longer_due(were_due: Collection[TaskDay]) -> DatesLeft:
    """For each task, the date before the first of these on which it is not due now."""
    due, left = DueDates(pk for pk, _day in were_due), {}
    for pk, day in sorted(were_due, reverse=True):
        if pk in due.tasks and not due.is_due(pk, day):
            left[pk] = day - _DAY
    return left


def _optional() -> set[int]:
    waits = Wait.objects.filter(
        if_not_due=Wait.IfNotDue.GO, task__start_when_ready=True, task__active=True
    )
    return set(waits.exclude(awaited=None).values_list("awaited", flat=True))


def _near_dates(task_ids: set[int], due: DueDates, now: datetime) -> list[TaskDay]:
    """Earlier dates are left alone, so that an edit launches no old work.

    Tomorrow counts because the day of a follower may have begun already.
    """
    today = {pk: due.tasks[pk].business_days.date_of(now) for pk in task_ids & due.tasks.keys()}
    return [(pk, day) for pk, first in today.items() for day in (first, first + _DAY)]
