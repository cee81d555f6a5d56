"""How long an execution may wait before it times out, or before someone is told."""

from datetime import datetime, timedelta

from calendars.clock import TICK
from tasks.models import Execution, Task
from tasks.models.status import Variant

#: Without `wait_until`, nobody is told of a wait that is shorter than this.
PATIENCE = timedelta(hours=6)


def times_out_at(waiter: Execution) -> datetime | None:
    task, days = waiter.task, waiter.task.business_days
    if task.wait_until_seconds is not None:
        # What starts when ready has the due time of another task, which may have run for hours.
        since = waiter.created_at if waiter.variant == Variant.READY else waiter.due_at
        moment = since + timedelta(seconds=task.wait_until_seconds)
    elif task.wait_until_time is not None:
        since = waiter.due_at if _has_due_time(waiter) else days.start_of(waiter.date) - TICK
        moment = days.first_after(since, task.wait_until_time)
    else:
        return None
    # A repair that is launched after the limit would otherwise never get to wait at all.
    is_too_late_to_apply = waiter.purpose and moment <= waiter.created_at
    return None if waiter.is_for_past_date or is_too_late_to_apply else moment


def alerts_at(waiter: Execution) -> datetime:
    since = max(waiter.due_at, waiter.created_at) if waiter.purpose else waiter.due_at
    return max(waiter.task.business_days.end_of(waiter.date), since + PATIENCE)


def _has_due_time(waiter: Execution) -> bool:
    is_unscheduled = waiter.variant in (Variant.BY_HAND, Variant.READY, Variant.FILE)
    return waiter.task.launch == Task.Launch.SCHEDULED or not is_unscheduled
