"""On which business dates tasks are due, by their schedules and calendars."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from copy import copy
from datetime import date, datetime, timedelta

from django.db.models import QuerySet

from calendars.clock import TICK
from calendars.days import Days
from calendars.durations import parse_period
from calendars.timetable import Timetable
from tasks import walks
from tasks.db.prepared import prepared
from tasks.models import Dependency, Reason, Schedule, Standing, Task, Wait
from tasks.models.status import Variant
from tasks.timetables import days_by_calendar, timetable_of, values_at

#: How far back a previous date is looked for. A yearly task that a calendar moves needs over 366.
MAX_DAYS_BACK = 400
_DAY = timedelta(days=1)
#: Beyond this depth, a chain of tasks that start when ready is read in one go.
_LEVELS_READ_SINGLY = 4


class DueDates:
    """Answers for some tasks, and for those that they depend on. It reads all when it is made.

    A step is due when one of its workflows is, and a task with `start_when_ready` when those that
    it waits for are. Any other task without schedules counts as due on every date.
    """

    def __init__(self, task_ids: Iterable[int]) -> None:
        self.tasks: dict[int, Task] = {}
        #: The ids of the tasks that launch each task as a step.
        self.parents: dict[int, list[int]] = defaultdict(list)
        self._waits: dict[int, dict[int, list[Wait]]] = defaultdict(lambda: defaultdict(list))
        self._schedules: dict[int, list[tuple[Schedule, Timetable]]] = defaultdict(list)
        self._days: dict[int | None, Days] = {}
        self._is_due: dict[tuple[int, date], bool] = {}
        self._recorded: dict[int, set[date]] = {}
        wanted, depth = set(task_ids), 0
        while wanted:
            if (depth := depth + 1) % _LEVELS_READ_SINGLY == 0:
                wanted = _with_all_awaited(wanted) - self.tasks.keys()
            above = self._read(wanted)
            wanted = above - self.tasks.keys() - wanted

    def is_due(self, task_id: int, day: date) -> bool:
        # No recursion, since a chain of tasks that start when ready may have any length.
        stack, opened = [task_id], set()
        while stack:
            if (stack[-1], day) in self._is_due:
                stack.pop()
            elif (pk := stack[-1]) in opened:
                self._is_due[pk, day] = self._find_if_due(pk, day)
            else:
                opened.add(pk)
                stack += (above for above in self._deciding(pk) if above not in opened)
        return self._is_due[task_id, day]

    def first_run(self, task_id: int, day: date, after: datetime | None = None) -> datetime | None:
        """The first due time of the task's own schedules on this date, later than `after`."""
        days = self.tasks[task_id].business_days
        since = after or days.start_of(day) - TICK
        firsts = (table.run_after(since) for table in self._tables(task_id))
        return min((due.at for due in firsts if due and due.at < days.end_of(day)), default=None)

    def last_run(self, task_id: int, day: date, until: datetime | None = None) -> datetime | None:
        """The last due time of the task's own schedules on this date, at or before `until`."""
        days = self.tasks[task_id].business_days
        end = days.end_of(day) - TICK
        lasts = (table.run_until(min(until or end, end)) for table in self._tables(task_id))
        return max((due.at for due in lasts if due and due.at >= days.start_of(day)), default=None)

    def counts_from(self, task_id: int) -> datetime | None:
        """Since when the task's due times have been what its present schedules say."""
        return max((row.counts_from for row, _table in self._schedules[task_id]), default=None)

    def runs_at(self, task_id: int, due_at: datetime) -> int:
        """How many runs the task's schedules make at this due time: one for each set of values."""
        return len(values_at(dict(self._schedules[task_id]), due_at))

    def previous(self, task_id: int, day: date) -> date | None:
        """The last earlier date on which the task was due; without due times, the last workday."""
        days = self._days.get(self.tasks[task_id].calendar_id) or Days()
        is_timed = self.follows_a_schedule(task_id)
        for earlier in (day - back * _DAY for back in range(1, MAX_DAYS_BACK + 1)):
            if self.is_due(task_id, earlier) if is_timed else days.is_workday(earlier):
                return earlier
        return None

    def with_workflows(self, task_id: int) -> set[int]:
        """The task, and every task that has it as a step, however far above."""
        return walks.along({task_id}, self.parents)

    def follows_a_schedule(self, task_id: int) -> bool:
        """Whether some schedule, its own or another task's, says on which dates it is due."""
        seen, level = set(), {task_id}
        while level:
            if any(self._schedules[pk] for pk in level):
                return True
            seen |= level
            level = {above for pk in level for above in self._above(pk)} - seen
        return False

    def _find_if_due(self, task_id: int, day: date) -> bool:
        """The tasks above have been answered for. One in a cycle, which saving refuses, is due."""
        if schedules := self._schedules[task_id]:
            has_due_time = self.first_run(task_id, day) is not None
            return has_due_time or any(self._comes_round(row, day) for row, _table in schedules)
        if parents := self.parents[task_id]:
            return any(self._is_due.get((parent, day), True) for parent in parents)
        due = [
            {
                wait: self._is_due.get((wait.awaited_id, day), True)
                for wait in entry
                if wait.awaited_id and wait.date == Wait.Date.SAME
            }
            for entry in self._waits[task_id].values()
        ]
        due = [entry for entry in due if entry]
        can_be_met = all(
            any(is_due or wait.if_not_due == Wait.IfNotDue.GO for wait, is_due in entry.items())
            for entry in due
        )
        # With nothing due, no ending would start it.
        return not due or (can_be_met and any(any(entry.values()) for entry in due))

    def _comes_round(self, row: Schedule, day: date) -> bool:
        """A `delay` knows only its next due time, and the day's record has its earlier ones.

        A short one has more on each later open date.
        """
        if "delay" not in row.rule:
            return False
        task = self.tasks[row.task_id]
        start, end = task.business_days.start_of(day), task.business_days.end_of(day)
        if start <= row.anchor:
            return day in self._dates_recorded(task.pk)
        then = copy(row)
        then.anchor = start
        due = timetable_of(then, task, self._days.get(task.calendar_id)).run_after(start - TICK)
        return parse_period(row.rule["delay"]).length < _DAY and due is not None and due.at < end

    def _dates_recorded(self, task_id: int) -> set[date]:
        if task_id not in self._recorded:
            rows = Standing.objects.filter(task=task_id).exclude(variant__in=Variant.values)
            dates = rows.exclude(reason=Reason.HOLIDAY).values_list("date", flat=True)
            self._recorded[task_id] = set(dates.order_by().distinct())
        return self._recorded[task_id]

    def _tables(self, task_id: int) -> list[Timetable]:
        return [table for _row, table in self._schedules[task_id]]

    def _above(self, task_id: int) -> list[int]:
        waits = (wait for entry in self._waits[task_id].values() for wait in entry)
        return [*self.parents[task_id], *(wait.awaited_id for wait in waits if wait.awaited_id)]

    def _deciding(self, task_id: int) -> list[int]:
        """The tasks whose being due on a date says whether this one is due on it."""
        waits = (wait for entry in self._waits[task_id].values() for wait in entry)
        same = (wait.awaited_id for wait in waits if wait.date == Wait.Date.SAME)
        return [*self.parents[task_id], *(pk for pk in same if pk in self.tasks)]

    def _read(self, ids: Collection[int]) -> set[int]:
        """Read these tasks. Returns those that decide when they are due."""
        tasks = {task.pk: task for task in _tasks(ids)}
        self.tasks |= tasks
        self._days |= days_by_calendar(tasks.values())
        if timed := [pk for pk, task in tasks.items() if task.launch != Task.Launch.MANUAL]:
            for row in schedules_of(timed):
                task = tasks[row.task_id]
                table = timetable_of(row, task, self._days.get(task.calendar_id))
                self._schedules[task.pk].append((row, table))
        if manual := tasks.keys() - timed:
            for child, parent in _edges_above(manual):
                self.parents[child].append(parent)
        if ready := [pk for pk, task in tasks.items() if task.start_when_ready]:
            for wait in waits_of(ready):
                self._waits[wait.task_id][wait.entry].append(wait)
        return {above for pk in tasks for above in self._above(pk)}


def due_with(task_ids: Collection[int]) -> set[int]:
    """These tasks, and all that are due when they are: steps, and tasks that start when ready."""
    followers = defaultdict(list)
    for task_id, awaited_id in _ready_waits():
        followers[awaited_id].append(task_id)
    # The followers are added in memory, so that a long chain of them takes no query for each link.
    first = walks.along(task_ids, followers)
    return walks.reached(first, lambda level: walks.along(walks.steps_of(level), followers))


@prepared
def waits_of(task_ids: Collection[int]) -> QuerySet[Wait]:
    return Wait.objects.filter(task__in=task_ids)


@prepared
def _tasks(ids: Collection[int]) -> QuerySet[Task]:
    return Task.with_deleted.filter(pk__in=ids).defer("config", "config_secrets", "description")


@prepared
def schedules_of(task_ids: Collection[int]) -> QuerySet[Schedule]:
    schedules = Schedule.objects.filter(task__in=task_ids, problem="")
    return schedules.order_by("position", "pk").defer("parameters")


@prepared
def _edges_above(task_ids: Collection[int]) -> QuerySet[Dependency, tuple[int, int]]:
    edges = Dependency.objects.filter(child__in=task_ids)
    return edges.order_by("pk").values_list("child", "parent")


def _with_all_awaited(task_ids: set[int]) -> set[int]:
    awaited = defaultdict(list)
    for task_id, awaited_id in _ready_waits():
        awaited[task_id].append(awaited_id)
    return walks.along(task_ids, awaited)


def _ready_waits() -> Iterable[tuple[int, int]]:
    waits = Wait.objects.filter(task__start_when_ready=True, awaited__isnull=False)
    return waits.values_list("task", "awaited")
