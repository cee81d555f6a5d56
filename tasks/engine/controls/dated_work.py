"""What a task has run, or was due to run, on a business date: the work that a rerun repeats."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple

from django.db.models import Max
from django.utils.translation import gettext as _

from calendars.clock import TICK
from tasks.engine.days.reading import DayRecord
from tasks.errors import Refused
from tasks.models import Execution, Standing, Task
from tasks.models.execution import ExecutionQuerySet
from tasks.models.status import Variant
from tasks.timetables import days_by_calendar, timetable_of, values_at, variant_of


class Work(NamedTuple):
    """A due time, a file or a launch by hand."""

    due_at: datetime
    variant: str | None
    #: The values that its schedule gives.
    values: dict[str, str]
    #: Its latest stored launch: one execution, or with `run_on: every` one for each worker.
    executions: Sequence[Execution] = ()
    #: How it ended, if none is stored.
    standing: Standing | None = None

    @classmethod
    def of(cls, launch: Sequence[Execution]) -> "Work":
        return cls(launch[0].due_at, launch[0].variant, {}, launch)

    @property
    def has_succeeded(self) -> bool:
        if self.executions:
            return all(row.has_succeeded for row in self.executions)
        return self.standing is not None and self.standing.is_success

    @property
    def latest_id(self) -> int:
        ids = [row.pk for row in self.executions]
        return max(ids, default=self.standing.execution_id if self.standing else 0)


def work_of(task: Task, day: date, record: DayRecord, now: datetime) -> list[Work]:
    """What a wait for the task would go by now. A step counts only where it was launched alone."""
    if task.launch == Task.Launch.SCHEDULED:
        return _of_schedules(task, day, record, now)
    if task.launch == Task.Launch.FILE:
        return _of_files(task, day, record)
    alone = [row for row in _roots(task, day) if not row.origin_path]
    latest = max(record.work(task.pk, day), key=lambda row: row.execution_id, default=None)
    is_stored = alone and latest and alone[-1].due_at == latest.due_at
    if latest and not is_stored and not task.dependents.exists():
        return [Work(latest.due_at, latest.variant or None, {}, standing=latest)]
    return [Work.of(latest_launch(alone))] if alone else []


def launched_by_hand(task: Task, day: date) -> list[Work]:
    """The date's latest execution of any kind, a step too."""
    rows = task.executions.without_items().filter(business_date=day).exclude(variant=Variant.CHECK)
    rows = rows.filter(skip_count=0) if task.launch != Task.Launch.MANUAL else rows
    latest = list(rows.select_related("task").defer("result").order_by("-pk")[:100])[::-1]
    return [Work.of(latest_launch(latest))] if latest else []


def latest_launch(rows: Sequence[Execution]) -> list[Execution]:
    """Of tries that are given oldest first: the last one, on each worker that has had one."""
    same = [row for row in rows if (row.due_at, row.file) == (rows[-1].due_at, rows[-1].file)]
    by_target = {row.target: row for row in same if bool(row.target) == bool(rows[-1].target)}
    return sorted(by_target.values(), key=lambda row: -row.pk)


def _roots(task: Task, day: date) -> ExecutionQuerySet:
    rows = Execution.objects.filter(task=task, business_date=day, parent=None)
    return rows.select_related("task").defer("result").order_by("pk")


def _of_schedules(task: Task, day: date, record: DayRecord, now: datetime) -> list[Work]:
    found = record.find(task.pk, day, min(now, task.business_days.end_of(day) - TICK))
    if (due_at := found.due_at) is None or due_at > now:
        return []
    planned_until = task.schedules.aggregate(at=Max("planned_until"))["at"] or now
    if due_at > planned_until and not found.standings:
        # The planner has yet to launch it, and would do so a second time.
        return []
    days = days_by_calendar([task]).get(task.calendar_id)
    tables = {row: timetable_of(row, task, days) for row in task.schedules.filter(problem="")}
    values = {variant_of(tables, due_at, each): each for each in values_at(tables, due_at)}
    standings = {row.variant or None: row for row in found.standings}
    # The planner's skips have none of their schedule's values.
    tries = _roots(task, day).filter(due_at=due_at).exclude(skip_count__gt=0, attempt=0)
    work = []
    for variant in values or standings:
        rows = [row for row in tries if row.variant == variant]
        launch = latest_launch(rows) if rows else []
        work.append(Work(due_at, variant, values.get(variant, {}), launch, standings.get(variant)))
    return work


def _of_files(task: Task, day: date, record: DayRecord) -> list[Work]:
    by_file: dict[str, list[Execution]] = {}
    for row in _roots(task, day).filter(variant=Variant.FILE):
        by_file.setdefault(row.file, []).append(row)
    recorded: Counter[str] = Counter()
    for standing in record.work(task.pk, day):
        recorded[standing.target] += standing.count if standing.variant == Variant.FILE else 0
    if max(recorded.values(), default=0) > len(by_file):
        message = _(
            "Some of the files of %(task)s for %(date)s are no longer known by name, since their "
            "executions have been pruned. Nothing was queued."
        )
        raise Refused(message % {"task": task.name, "date": day})
    return [Work.of(latest_launch(rows)) for rows in by_file.values()]
