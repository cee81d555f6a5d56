"""The definitions that a simulation goes by, read once and without the engine's lock."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from datetime import date, datetime
from typing import Any

from django.db.models import Q, QuerySet

from calendars.business_days import BusinessDays
from calendars.clock import TICK
from calendars.days import Days
from calendars.timetable import Timetable
from tasks import walks
from tasks.db import bulk
from tasks.db.prepared import prepared
from tasks.engine.queries import rules
from tasks.models import Deadline, Dependency, FanOut, Pool, Schedule, Standing, Task, Wait
from tasks.models.task import GROUP
from tasks.timetables import days_by_calendar, timetable_of


class Estate(rules.DueDates):
    """Also remembers its answers, since thousands of waits ask the same few questions."""

    def __init__(self, task_ids: Collection[int]) -> None:
        #: As `Execution.steps` has them.
        self.steps: dict[int, list[dict[str, Any]]] = defaultdict(list)
        #: For each task, the waits of each entry of its `waits_for`.
        self.entries: dict[int, list[list[Wait]]] = {}
        #: By the awaited task.
        self.waits_on: dict[int, list[Wait]] = defaultdict(list)
        self._tables_by_rule: dict[Hashable, Timetable] = {}
        self._answers: dict[Hashable, Any] = {}
        #: Tasks with equal timetables have the same key here, and share their answers.
        self._timing: dict[int, Hashable] = {}
        self._families: dict[int, set[int]] = {}
        #: The kinds of business day that the tasks have.
        self.calendars: set[BusinessDays] = set()
        self._decisions: dict[date, rules.Decisions] = {}
        #: The dates on which each task's `delay` has been due before its present due time.
        self._came_round: dict[int, set[date]] = defaultdict(set)
        super().__init__(task_ids)
        self.pools = list(Pool.objects.order_by("pk").values_list("pk", "name", "size"))
        has_items = any(task.item_name for task in self.tasks.values())
        self.fan_outs: dict[int, FanOut] = FanOut.objects.in_bulk() if has_items else {}

    def schedules(self, task_id: int) -> list[tuple[Schedule, Timetable]]:
        return self._schedules[task_id]

    def is_skipped(self, task: Task, day: date) -> bool:
        return task.may_be_skipped(day) and bool(self._decisions_of(day).skip(task.pk, day))

    def is_held(self, task: Task, day: date) -> bool:
        return task.has_holds and bool(self._decisions_of(day).hold(task.pk, day))

    def _decisions_of(self, day: date) -> rules.Decisions:
        if day not in self._decisions:
            self._decisions[day] = rules.Decisions((task, day) for task in self.tasks.values())
        return self._decisions[day]

    def calendar(self, task: Task) -> Days | None:
        return self._days.get(task.calendar_id)

    def move_anchor(self, schedule: Schedule, anchor: datetime) -> Timetable:
        """Give a `delay` schedule its next due time."""
        task = self.tasks[schedule.task_id]
        days, mine = task.business_days, self._schedules[task.pk]
        # The old due time still makes its date due. Which later dates are due may change.
        if old := dict(mine)[schedule].run_after(schedule.anchor - TICK):
            self._came_round[task.pk].add(days.date_of(old.at))
        if days.date_of(anchor) != days.date_of(schedule.anchor):
            self._is_due.clear()
        schedule.anchor = anchor
        table = timetable_of(schedule, task, self.calendar(task))
        mine[:] = [(row, table if row is schedule else other) for row, other in mine]
        self._timing[task.pk] = object()
        return table

    def _comes_round(self, row: Schedule, day: date) -> bool:
        return day in self._came_round[row.task_id] or super()._comes_round(row, day)

    def below(self, task_id: int) -> list[int]:
        """The task and all its steps, each step after a workflow that has it."""
        found = {task_id: None}
        for pk in (order := [task_id]):
            new = [step["task"] for step in self.steps.get(pk, ()) if step["task"] not in found]
            found |= dict.fromkeys(new)
            order += new
        return list(found)

    def due_with(self, task_id: int) -> set[int]:
        """The task, and all that are due when it is: steps, and tasks that start when ready."""
        return walks.reached([task_id], self._due_through)

    def _due_through(self, task_ids: set[int]) -> set[int]:
        waiters = (wait.task_id for pk in task_ids for wait in self.waits_on.get(pk, ()))
        steps = (step["task"] for pk in task_ids for step in self.steps.get(pk, ()))
        return {*steps, *(pk for pk in waiters if self.tasks[pk].start_when_ready)}

    def with_workflows(self, task_id: int) -> set[int]:
        if task_id not in self._families:
            self._families[task_id] = super().with_workflows(task_id)
        return self._families[task_id]

    def first_run(self, task_id: int, day: date, after: datetime | None = None) -> datetime | None:
        return self._remembered(rules.DueDates.first_run, task_id, day, after)

    def last_run(self, task_id: int, day: date, until: datetime | None = None) -> datetime | None:
        first = self.first_run(task_id, day)
        if first is None or (until and until < first):
            return None
        last = self._remembered(rules.DueDates.last_run, task_id, day, None)
        if until is None or (last and last <= until):
            return last
        return self._remembered(rules.DueDates.last_run, task_id, day, until)

    def only_due_time(self, task_id: int, day: date) -> datetime | None:
        """None unless the task is scheduled, and has exactly one due time on the date."""
        if self.tasks[task_id].launch != Task.Launch.SCHEDULED:
            return None
        return self._remembered(Estate._find_only_due_time, task_id, day, None)

    def _find_only_due_time(self, task_id: int, day: date, _at: None) -> datetime | None:
        if any("delay" in row.rule for row, _table in self._schedules[task_id]):
            return None
        first = self.first_run(task_id, day)
        return first if first and not self.first_run(task_id, day, after=first) else None

    def runs_at(self, task_id: int, due_at: datetime) -> int:
        return super().runs_at(task_id, due_at) if self._schedules[task_id][1:] else 1

    def _remembered(
        self, find: Callable[..., datetime | None], task_id: int, day: date, at: datetime | None
    ) -> datetime | None:
        key = (find, self._timing.get(task_id), day, at)
        if key not in self._answers:
            self._answers[key] = find(self, task_id, day, at)
        answer: datetime | None = self._answers[key]
        return answer

    def _read(self, ids: Collection[int]) -> set[int]:
        tasks = {task.id: task for task in _tasks(ids)}
        self.tasks |= tasks
        kinds = {(t.time_zone, t.day_starts, t.project_day_starts): t for t in tasks.values()}
        self.calendars |= {task.business_days for task in kinds.values()}
        self._days |= days_by_calendar(tasks.values())
        for some in bulk.batches(pk for pk, task in tasks.items() if task.type == GROUP):
            for pk, config in Task.with_deleted.filter(pk__in=some).values_list("pk", "config"):
                tasks[pk].config = config
        self._read_schedules(tasks)
        return self._read_edges(tasks) | self._read_waits(tasks)

    def _read_schedules(self, tasks: dict[int, Task]) -> None:
        for row in rules.schedules_of(tasks):
            task = tasks[row.task_id]
            floats = "every" in row.rule or "delay" in row.rule
            day = (task.time_zone, task.day_starts, task.project_day_starts)
            timing = (day, task.calendar_id, task.on_closed_day)
            key = (repr(row.rule), row.anchor if floats else None, timing)
            if key not in self._tables_by_rule:
                self._tables_by_rule[key] = timetable_of(row, task, self.calendar(task))
            self._schedules[row.task_id].append((row, table := self._tables_by_rule[key]))
            self._timing[row.task_id] = (self._timing.get(row.task_id), table)
        # Decrypting takes time, and the values only tell apart the schedules of one task.
        several = {
            row.pk: row for pk in tasks if (own := self._schedules[pk])[1:] for row, _ in own
        }
        for some in bulk.batches(several):
            for pk, values in Schedule.objects.filter(pk__in=some).values_list("pk", "parameters"):
                several[pk].parameters = values

    def _read_edges(self, tasks: dict[int, Task]) -> set[int]:
        related = set()
        edges = Dependency.objects.order_by("position", "pk")
        for parent, child, kind in edges.values_list("parent", "child", "kind"):
            if parent in tasks:
                self.steps[parent].append({"task": child, "name": str(child), "kind": kind})
                related.add(child)
            if child in tasks and tasks[child].launch == Task.Launch.MANUAL:
                self.parents[child].append(parent)
                related.add(parent)
        return related

    def _read_waits(self, tasks: dict[int, Task]) -> set[int]:
        entries: dict[int, dict[int, list[Wait]]] = defaultdict(lambda: defaultdict(list))
        for wait in rules.waits_of([pk for pk, task in tasks.items() if task.has_needs]):
            entries[wait.task_id][wait.entry].append(wait)
            if wait.awaited_id:
                self.waits_on[wait.awaited_id].append(wait)
        for pk, its_entries in entries.items():
            self.entries[pk] = list(its_entries.values())
            if tasks[pk].start_when_ready:
                self._waits[pk] = its_entries
        return set(self.waits_on)


@prepared
def _tasks(ids: Collection[int]) -> QuerySet[Task]:
    unread = (
        "config",
        "config_secrets",
        "description",
        "postconditions",
        "outputs",
        "tags",
        "pause_reason",
    )
    return Task.with_deleted.filter(pk__in=ids).order_by("pk").defer(*unread)


def tasks_that_matter(dates: tuple[date, date]) -> set[int]:
    """Besides scheduled ones: the tasks that may run or have run, and not every idle manual one."""
    is_launched = Q(active=True) & (Q(launch=Task.Launch.FILE) | Q(start_when_ready=True))
    queries = [
        Task.objects.filter(is_launched).values_list("pk", flat=True),
        Standing.objects.filter(date__range=dates).values_list("task", flat=True),
        Deadline.objects.filter(date__range=dates).values_list("task", flat=True),
        Dependency.objects.values_list("parent", flat=True),
        Wait.objects.exclude(awaited=None).values_list("awaited", flat=True),
    ]
    return set(queries[0].union(*(query.order_by() for query in queries[1:])))
