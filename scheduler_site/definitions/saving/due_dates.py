"""On which dates of the coming year tasks will be due, once some changes are saved.

It follows the rules of the engine's `DueDates`, which can only read what is stored already.
"""

from collections.abc import Collection, Hashable, Sequence
from datetime import date, datetime, time, timedelta
from functools import cache, reduce
from operator import and_, or_

from calendars.clock import TICK
from calendars.timetable import Timetable
from scheduler_site.definitions.saving.change import TaskChange
from scheduler_site.definitions.saving.network import Network
from scheduler_site.definitions.task.launch import anchors_after_saving
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parsed import ParsedTask, WaitEntry
from scheduler_site.definitions.task.stored import load_tasks
from tasks.db.bulk import batches
from tasks.models import Task, Wait

#: Walking one schedule through a year takes some milliseconds. Equal schedules count once.
MAX_COMPARED_SCHEDULES = 200

_DAYS = 366
#: Dates are the bits of a number. The lowest is the day before today, which may still be going on.
EVERY_DATE = (1 << _DAYS + 1) - 1


class TooManySchedules(Exception):
    pass


class ComingYear:
    """Answers for `tasks`, which must include all that decide when those are due."""

    def __init__(
        self,
        network: Network,
        tasks: Collection[str],
        changes: Sequence[TaskChange],
        names: LookupContext,
        now: datetime,
    ) -> None:
        self._network, self._names, self._now = network, names, now
        self._first = now.date() - timedelta(days=1)
        self._tables: dict[str, list[Timetable]] = {}
        self._patterns: dict[Timetable, Hashable] = {}
        self._dates_by_pattern: dict[Hashable, int] = {}
        self._dates: dict[str, int] = {}
        # A task with many waits asks these the same for each.
        self.first_run, self.still_to_come = cache(self._first_run_on), cache(self._still_to_come)
        timed = {name for name in tasks if network.nodes[name].launch != Task.Launch.MANUAL}
        for change in changes:
            if change.parsed.name in timed:
                rules = [each.rule for each in change.parsed.schedules]
                self._add(change.parsed, anchors_after_saving(rules, change.stored, now))
        for some in batches(timed - self._tables.keys()):
            for stored in load_tasks(Task.objects.filter(name__in=some)).values():
                self._add(stored, [row.anchor for row in stored.schedule_rows])

    def first_of(self, dates: int) -> date:
        return self._first + timedelta(days=(dates & -dates).bit_length() - 1)

    def timetables(self, name: str) -> list[Timetable]:
        """The task's own or, for a step, those of its workflows."""
        above = self._network.with_ancestors([name])
        return [table for each in sorted(above) for table in self._tables.get(each, ())]

    def _first_run_on(self, name: str, day: date) -> datetime | None:
        runs = ((table, _first_run(table, day)) for table in self.timetables(name))
        return min((at for table, at in runs if at and at < table.dates.end_of(day)), default=None)

    def _still_to_come(self, name: str) -> int:
        """The dates on which a schedule will launch the task. Raises TooManySchedules."""
        dates = 0
        for table in self.timetables(name):
            if "delay" not in table.rule and (due := table.run_after(self._now - TICK)):
                passed = max((table.dates.date_of(due.at) - self._first).days, 0)
                dates |= self._dates_of(table) >> passed << passed
        return dates

    def due(self, name: str) -> int:
        """The dates on which the task counts as due. Raises TooManySchedules."""
        # Not by recursion, since a chain of tasks that start when ready may be long.
        stack = [(name, False)]
        while stack:
            current, has_sources = stack.pop()
            if has_sources:
                self._dates[current] = self._find_dates(current)
            elif current not in self._dates:
                self._dates[current] = EVERY_DATE
                sources = due_through(self._network, current)
                stack += [(current, True), *((source, False) for source in sources)]
        return self._dates[name]

    def can_be_met(self, entry: WaitEntry) -> int:
        """The dates on which the entry is not lost for lack of a task that is due."""
        needed = [wait for wait in entry if wait.is_for_same_date and self._network.is_live(wait)]
        if len(needed) < len(entry) or any(w.if_not_due == Wait.IfNotDue.GO for w in entry):
            return EVERY_DATE
        return reduce(or_, (self.due(wait.task) for wait in needed))

    def _add(self, task: ParsedTask, anchors: list[datetime]) -> None:
        self._tables[task.name] = [
            self._names.timetable(task, schedule.rule, anchor)
            for schedule, anchor in zip(task.schedules, anchors, strict=True)
        ]
        for table in self._tables[task.name]:
            closed_days = (task.calendar, task.options["on_closed_day"])
            self._patterns[table] = (self._pattern_of(table), table.dates, closed_days)

    def _find_dates(self, name: str) -> int:
        if name in self._tables:
            return reduce(or_, map(self._dates_of, self._tables[name]), 0)
        sources = [self._dates[source] for source in due_through(self._network, name)]
        if not sources:
            return EVERY_DATE
        entries = () if name in self._network.parents else self._network.nodes[name].waits
        return reduce(and_, map(self.can_be_met, entries), reduce(or_, sources))

    def _dates_of(self, table: Timetable) -> int:
        if "delay" in table.rule:
            return EVERY_DATE
        key = self._patterns[table]
        if key not in self._dates_by_pattern:
            if len(self._dates_by_pattern) >= MAX_COMPARED_SCHEDULES:
                raise TooManySchedules
            dates, day = 0, self._first
            while at := _first_run(table, day):
                day = max(day, table.dates.date_of(at))
                if (day - self._first).days > _DAYS:
                    break
                dates |= 1 << (day - self._first).days
                day += timedelta(days=1)
            self._dates_by_pattern[key] = dates
        return self._dates_by_pattern[key]

    def _pattern_of(self, table: Timetable) -> Hashable:
        """Equal for rules that are due on the same dates, given the same days."""
        rule = dict(table.rule)
        if "times" in rule and not rule.keys() & {"start", "end"}:
            rule["times"] = "any"
        elif rule.keys() == {"cron"} and len(fields := rule["cron"].split()) == 5:
            # Its minutes and hours decide the date only if a day starts between them.
            starts = table.dates.starts
            rule["cron"] = fields[2 if starts == time.min else int(starts == time(starts.hour)) :]
        # An `every` rule counts from its anchor, which the first run shows.
        first = _first_run(table, self._first) if "every" in rule else None
        return repr(sorted(rule.items())), first


def due_through(network: Network, name: str) -> list[str]:
    """The tasks that decide when this one is due: its parents, or those that it starts after."""
    if name in network.parents or not network.nodes[name].start_when_ready:
        return network.parents.get(name, [])
    return [wait.task for wait in network.task_waits(name) if wait.is_for_same_date]


def _first_run(table: Timetable, day: date) -> datetime | None:
    """On that date, or later."""
    due = table.run_after(table.dates.start_of(day) - TICK)
    return due.at if due else None
