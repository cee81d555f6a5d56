"""Finds the rerun that a repeated request means: the same one, while it is live."""

from collections.abc import Sequence
from datetime import date

from django.utils.translation import gettext_noop

from tasks.db import bulk
from tasks.details import Wording
from tasks.engine.days.due import DueDates
from tasks.models import Execution, ExecutionEvent, Task, Trigger, Wait

#: It also has the values `request`, which all executions of one rerun share, and `downstream`.
RERUN = Wording("rerun", gettext_noop("{by} asked to run {path} again for {date}."))


def under_way(
    task: Task, day: date, downstream: bool
) -> tuple[list[Execution], ExecutionEvent] | None:
    """Its executions, and who asked when. Once a part has failed, asking again starts anew."""
    events = ExecutionEvent.objects.filter(code=RERUN.code).order_by("pk")
    on_the_day = Execution.objects.filter(business_date=day).values("pk")
    found = list(events.filter(execution__in=on_the_day.filter(finished_at=None)))
    if downstream:
        # Its own executions may all have ended, while what they made ready goes on.
        tops = DueDates([task.pk]).with_workflows(task.pk)
        found += events.filter(execution__in=on_the_day.filter(task__in=tops))
    same = [
        event
        for event in found
        if event.values["path"][0][0] == task.pk and event.values["downstream"] >= downstream
    ]
    if not same:
        return None
    newest = max(same, key=lambda event: event.pk)
    of_request = events.filter(at=newest.at, values__request=newest.values["request"])
    order = list(of_request.values_list("execution", flat=True))
    stored = Execution.objects.light().select_related("task").in_bulk(order)
    executions = [stored[pk] for pk in order if pk in stored]
    parts = executions + (_made_ready_by(executions, day) if downstream else [])
    is_sound = all(row.is_live or row.has_succeeded or row.is_not_needed for row in parts)
    return (executions, newest) if is_sound and any(row.is_live for row in parts) else None


def _made_ready_by(executions: Sequence[Execution], day: date) -> list[Execution]:
    """What has launched itself after these. A rerun does not queue it, and yet leads to it."""
    ready = Execution.objects.light().filter(business_date=day, trigger=Trigger.READY)
    found: dict[int, Execution] = {}
    level, first = list(executions), min(row.pk for row in executions)
    while level:
        ended = {row.task_id for row in level}
        for some in bulk.batches(level):
            ended.update(Execution.objects.filter(root__in=some).values_list("task", flat=True))
        level = []
        for ids in bulk.batches(ended):
            waiters = Wait.objects.filter(awaited__in=ids, date=Wait.Date.SAME).values("task")
            level += [r for r in ready.filter(task__in=waiters, pk__gt=first) if r.pk not in found]
            found |= {row.pk: row for row in level}
    return list(found.values())
