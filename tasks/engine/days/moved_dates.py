"""Works out which executions and rows of the day's record get another date, and moves them.

The record outlives its executions. Where the execution is gone, a step's row is traced to its
workflow by its due time. A task that starts when ready counts as a step of those that it waits for,
since it has the date and due time of one of them. Left behind, it would miss the next run.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime
from typing import Any

from django.db.models import Q, QuerySet

from calendars.business_days import BusinessDays
from calendars.clock import TICK
from calendars.timetable import Timetable
from tasks.db import bulk
from tasks.db.new_rows import new_row
from tasks.engine.days import moved_spans, record
from tasks.models import Dependency, Execution, Schedule, Standing, Task, Wait
from tasks.models.status import Variant
from tasks.timetables import days_by_calendar, timetable_of

#: The variants that have names stand for no due time of a schedule.
_SCHEDULED = ~Q(variant__in=Variant.values)
_READY = Q(variant=Variant.READY)
_COLUMNS = ("pk", "task_id", "date", "key", "variant", "due_at", "last_due_at", "execution_id")
#: A row of the record, as a named tuple of `_COLUMNS`.
_Row = Any
_Span = tuple[datetime, datetime]


def moved_roots(new_days: Mapping[int, BusinessDays]) -> dict[int, date]:
    """The new date of each scheduled execution of these tasks that gets one, by its id."""
    rows = _roots(new_days).values_list("pk", "task", "due_at", "business_date", "origin_path")
    return {
        pk: day
        for pk, task_id, due_at, before, repeated_step in rows
        if not repeated_step and (day := new_days[task_id].date_of(due_at)) != before
    }


class MovedDates:
    """What changes when some tasks get other business days. Only `store` writes."""

    def __init__(self, edited: Sequence[tuple[Task, Task]]) -> None:
        self._days = {after.pk: after.business_days for _before, after in edited}
        self._above = _workflows_above(self._days)
        #: The edited tasks and their steps.
        self.task_ids = {*self._days, *self._above}
        self._parent_counts: Counter[int] = Counter()
        self._tables: dict[int, list[Timetable]] = defaultdict(list)
        self._rows: list[_Row] = []
        self._stored_ids: set[int] = set()
        for ids in bulk.batches(self.task_ids):
            self._read(ids, {before.pk: before for before, _after in edited})
        #: The edited tasks' own due times, as first and last, by task and old date.
        self._due_times: dict[tuple[int, date | None], set[_Span]] = defaultdict(set)
        self._find_due_times()
        #: The new date of each execution that gets one, by its id.
        self.executions = self._moved_executions()
        #: The new date of each piece of work that gets one, by its task, old date and `work_key`.
        self.work = {
            (row.task_id, row.date, row.key): day
            for row in self._rows
            if not row.last_due_at and (day := self._new_date(row)) != row.date
        }

    def store(self) -> None:
        dated = (
            new_row(Execution, id=pk, business_date=day) for pk, day in self.executions.items()
        )
        for some in bulk.batches(dated):
            bulk.update(some, ["business_date"])
        self._move_rows()
        moved_spans.store(
            {
                row.pk: (self._days[owner], self._tables[owner])
                for row in self._rows
                if row.last_due_at and (owner := self._owner(row))
            }
        )
        # Workflows that share a step and a due time shared its row, and may now need one each.
        shared = [pk for pk in self._above if self._parent_counts[pk] + bool(self._tables[pk]) > 1]
        for task_id in shared if self.executions else ():
            ended = Execution.objects.filter(
                task=task_id, finished_at__isnull=False, skip_count__lte=1
            )
            record.write(ended.select_related("task").defer("result", "given", "secret_values"))

    def _read(self, ids: Collection[int], before: Mapping[int, Task]) -> None:
        self._parent_counts.update(
            Dependency.objects.filter(child__in=ids).values_list("child", flat=True)
        )
        rows = Standing.objects.filter(_SCHEDULED | _READY, task__in=ids)
        self._rows += rows.values_list(*_COLUMNS, named=True)
        self._stored_ids.update(Execution.objects.filter(task__in=ids).values_list("pk", flat=True))
        timed = Schedule.objects.filter(
            task__in=ids, task__launch=Task.Launch.SCHEDULED, problem=""
        )
        schedules = {row: before.get(row.task_id, row.task) for row in timed.select_related("task")}
        days = days_by_calendar(schedules.values())
        for row, task in schedules.items():
            self._tables[task.pk].append(timetable_of(row, task, days.get(task.calendar_id)))

    def _find_due_times(self) -> None:
        workflows = {pk for above in self._above.values() for pk in above}
        for row in self._rows:
            if row.task_id in workflows and self._is_own(row):
                span = (row.due_at, row.last_due_at or row.due_at)
                self._due_times[row.task_id, row.date].add(span)
        live = _roots(workflows).filter(finished_at=None)
        for task_id, day, due_at in live.values_list("task", "business_date", "due_at"):
            self._due_times[task_id, day].add((due_at, due_at))

    def _moved_executions(self) -> dict[int, date]:
        moved = moved_roots(self._days)
        # A step that was run again is a root, but has the date of the workflow that it came from.
        for ids in bulk.batches(self._above):
            columns = ("pk", "task_id", "business_date", "due_at", "origin_path", "variant")
            heirs = _roots(ids, _READY | (_SCHEDULED & Q(origin_id__isnull=False)))
            for row in heirs.values_list(*columns, named=True):
                if row.origin_path or row.variant == Variant.READY:
                    owner = self._workflow_of(row.task_id, row.business_date, row.due_at)
                    day = self._days[owner].date_of(row.due_at) if owner else row.business_date
                    if day != row.business_date:
                        moved[row.pk] = day
        for ids in bulk.batches(moved):
            steps = Execution.objects.filter(root__in=ids).values_list("pk", "root")
            moved |= {pk: moved[root_id] for pk, root_id in steps if root_id}
        return moved

    def _new_date(self, row: _Row) -> date:
        day: date = row.date
        if row.execution_id in self._stored_ids:
            return self.executions.get(row.execution_id, day)
        owner = self._owner(row)
        return self._days[owner].date_of(row.due_at) if owner else day

    def _owner(self, row: _Row) -> int | None:
        """The edited task that gave the row its date, if one did."""
        if self._is_own(row):
            return row.task_id if row.task_id in self._days else None
        return self._workflow_of(row.task_id, row.date, row.due_at)

    def _is_own(self, row: _Row) -> bool:
        """Whether the row tells of its task's own schedule, and not of a workflow's step."""
        tables = self._tables[row.task_id]
        if row.variant == Variant.READY:
            return False
        if not self._parent_counts[row.task_id] or (tables and row.last_due_at):
            return True
        coming = (table.after(row.due_at - TICK) for table in tables)
        return any(due and due.at == row.due_at for due in coming)

    def _workflow_of(self, step_id: int, day: date, due_at: datetime) -> int | None:
        for task_id in sorted(self._above.get(step_id, ())):
            spans = self._due_times.get((task_id, day), set())
            if (due_at, due_at) in spans or any(first <= due_at <= last for first, last in spans):
                return task_id
        return None

    def _move_rows(self) -> None:
        """Where rows for one piece of work meet on a date, that of the latest execution stays."""
        by_work = defaultdict(list)
        for row in self._rows:
            if not row.last_due_at:
                day = self.work.get((row.task_id, row.date, row.key), row.date)
                by_work[row.task_id, day, row.key].append(row)
        outdated, moved = [], []
        for (_task_id, day, _key), rows in by_work.items():
            *earlier, latest = sorted(rows, key=lambda row: row.execution_id)
            outdated += [row.pk for row in earlier]
            if day != latest.date:
                moved.append((day - latest.date, day, latest.pk))
        for ids in bulk.batches(outdated):
            Standing.objects.filter(pk__in=ids).delete()
        # A row may take the place of another that moves the same way, so that one goes first.
        moved.sort(key=lambda move: move[1].toordinal() * (-1 if move[0].days > 0 else 1))
        for some in bulk.batches(moved):
            bulk.update([new_row(Standing, id=pk, date=day) for _by, day, pk in some], ["date"])


def _roots(task_ids: Collection[int], kind: Q = _SCHEDULED) -> QuerySet[Execution, Any]:
    """A row without a date is left out: a released worker wrote it, and it is dated later."""
    roots = Execution.objects.filter(kind, task__in=task_ids, parent=None)
    return roots.exclude(business_date=None)


def _workflows_above(task_ids: Collection[int]) -> dict[int, set[int]]:
    """For each step below these tasks, at any depth, those of them that it is below."""
    above: dict[int, set[int]] = defaultdict(set)
    level: dict[Any, set[int]] = {pk: {pk} for pk in task_ids}
    while level:
        below: dict[int, set[int]] = defaultdict(set)
        for ids in bulk.batches(level):
            edges = Dependency.objects.filter(parent__in=ids).values_list("parent", "child")
            ready = Wait.objects.filter(awaited__in=ids, task__start_when_ready=True)
            for parent, child in [*edges, *ready.values_list("awaited", "task")]:
                if new := level[parent] - above[child]:
                    above[child] |= new
                    below[child] |= new
        level = below
    return dict(above)
