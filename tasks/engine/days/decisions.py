"""Reads which dates operators have held or skipped. A task with neither costs no query."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date

from django.db.models import Q, QuerySet

from tasks.db.prepared import prepared
from tasks.models import DateSkip, Hold, Task
from tasks.models.hold import hold_on


class Decisions:
    """Answers for the given tasks and dates. It reads all when it is made."""

    def __init__(self, asked: Iterable[tuple[Task, date | None]]) -> None:
        asked = list(asked)
        self._holds: dict[int, dict[date | None, Hold]] = defaultdict(dict)
        if held := [(task.pk, day) for task, day in asked if task.has_holds]:
            for hold in _holds({pk for pk, _day in held}, {day for _pk, day in held if day}):
                self._holds[hold.task_id][hold.date] = hold
        self._skips: dict[tuple[int, date | None], DateSkip] = {}
        if dated := [(task.pk, day) for task, day in asked if day and task.may_be_skipped(day)]:
            for skip in _skips({pk for pk, _day in dated}, {day for _pk, day in dated}):
                self._skips[skip.task_id, skip.date] = skip

    def hold(self, task_id: int, day: date | None) -> Hold | None:
        return hold_on(day, self._holds[task_id])

    def skip(self, task_id: int, day: date | None) -> DateSkip | None:
        return self._skips.get((task_id, day))


def is_skipped(task: Task, day: date) -> bool:
    return task.may_be_skipped(day) and bool(Decisions([(task, day)]).skip(task.pk, day))


@prepared
def _holds(task_ids: Collection[int], dates: Collection[date]) -> QuerySet[Hold]:
    return Hold.objects.filter(Q(date=None) | Q(date__in=dates), task__in=task_ids)


@prepared
def _skips(task_ids: Collection[int], dates: Collection[date]) -> QuerySet[DateSkip]:
    return DateSkip.objects.filter(task__in=task_ids, date__in=dates, is_lifted=False)
