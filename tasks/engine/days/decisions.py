"""Reads which dates operators have held or skipped. A task with neither costs no query."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from tasks.db import bulk
from tasks.models import DateSkip, Hold, Task
from tasks.models.hold import hold_on


class Decisions:
    """Answers for the given tasks and dates. It reads all when it is made."""

    def __init__(self, asked: Iterable[tuple[Task, date | None]]) -> None:
        asked = list(asked)
        self._holds: dict[int, dict[date | None, Hold]] = defaultdict(dict)
        for ids in bulk.batches({task.pk for task, _day in asked if task.has_holds}):
            for hold in Hold.objects.filter(task__in=ids):
                self._holds[hold.task_id][hold.date] = hold
        self._skips: dict[tuple[int, date | None], DateSkip] = {}
        dated = {(task.pk, day) for task, day in asked if day and task.may_be_skipped(day)}
        for some in bulk.batches(dated, bulk.BATCH // 2):
            pks, dates = zip(*some, strict=True)
            for skip in DateSkip.objects.filter(task__in=pks, date__in=dates, is_lifted=False):
                self._skips[skip.task_id, skip.date] = skip

    def hold(self, task_id: int, day: date | None) -> Hold | None:
        return hold_on(day, self._holds[task_id])

    def skip(self, task_id: int, day: date | None) -> DateSkip | None:
        return self._skips.get((task_id, day))


def is_skipped(task: Task, day: date) -> bool:
    return task.may_be_skipped(day) and bool(Decisions([(task, day)]).skip(task.pk, day))
