"""Launches transfers, and reads how they and the task beside them went."""

from scheduler_site import operations
from tasks.models import Execution, Task


def launch(name):
    operations.launch(None, Task.objects.get(name=name))


def span(name):
    """When it started and ended; None until it has."""
    execution = Execution.objects.get(task__name=name)
    if execution.is_live:
        return None
    assert execution.status == "ok", execution.detail
    return execution.started_at.timestamp(), execution.finished_at.timestamp()


def longest_lag(spans):
    """Of the ticker's due times in these spans: from the due time to the end of its `true`."""
    ticks = [
        tick
        for tick in Execution.objects.filter(task__name="ticker").exclude(finished_at=None)
        if any(start <= tick.due_at.timestamp() <= end for start, end in spans)
    ]
    assert all(tick.status == "ok" for tick in ticks), "a due time was skipped"
    return max(((tick.finished_at - tick.due_at).total_seconds() for tick in ticks), default=0)
