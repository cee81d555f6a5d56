"""An edit can make a task not due, and so meet the last wait of a task that starts when ready."""

from collections.abc import Collection
from datetime import datetime, timedelta

from tasks.engine.days.due import DueDates, due_with
from tasks.engine.lifecycle.delays import DatesLeft
from tasks.models import Wait

_DAY = timedelta(days=1)


def no_longer_due(edited: Collection[int], now: datetime) -> DatesLeft:
    """The tasks that others may go without, and that are not due today or tomorrow after an edit.

    Earlier dates are left alone, so that an edit launches no old work. Tomorrow counts because
    the day of a follower may have begun already.
    """
    optional = Wait.objects.filter(
        if_not_due=Wait.IfNotDue.GO, task__start_when_ready=True, task__active=True
    )
    if not (awaited := set(optional.values_list("awaited", flat=True))):
        return {}
    concerned = due_with(edited) & awaited
    due, left = DueDates(concerned), {}
    for pk in concerned & due.tasks.keys():
        today = due.tasks[pk].business_days.date_of(now)
        for day in (today + _DAY, today):
            if not due.is_due(pk, day):
                left[pk] = day - _DAY
    return left
