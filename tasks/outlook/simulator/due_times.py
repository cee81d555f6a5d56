"""Launches what the schedules make due.

A schedule that is due very often is thinned out: its first due times are played, and then one in
each stretch of time. Those between are taken to succeed, and to need nothing.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice

from calendars.clock import TICK
from calendars.timetable import Timetable
from tasks.engine.queries import rules
from tasks.models import Reason, Schedule, Task, Trigger
from tasks.outlook.prediction import LeftOut, Omitted
from tasks.outlook.simulator.play import Play
from tasks.outlook.simulator.world import Job, Order
from tasks.timetables import variant_of

#: A schedule with more due times than this in what is asked for is frequent.
_FREQUENT_FROM = 48
#: The due times of one schedule that are played, and of all frequent schedules together.
MAX_PLAYED_DUE_TIMES = 300
_SHARED_BY_FREQUENT = 3000
_FEWEST_PLAYED = 8
#: Later due times compete with what is still running at the end. They are played this far at most.
_OVERRUN = timedelta(days=1)


class DueTimes:
    def __init__(self, play: Play) -> None:
        self._play, self._world = play, play.world
        estate = self._world.estate
        self._schedules = [
            (row, table)
            for pk, task in estate.tasks.items()
            if task.active and task.launch == Task.Launch.SCHEDULED
            for row, table in estate.schedules(pk)
        ]
        self._next: dict[tuple[Timetable, datetime], datetime | None] = {}
        self._counts: dict[Timetable, int] = {}
        frequent = [row for row, table in self._schedules if self._count(table) > _FREQUENT_FROM]
        share = _SHARED_BY_FREQUENT // max(len(frequent), 1)
        allowed = min(max(share, _FEWEST_PLAYED), MAX_PLAYED_DUE_TIMES)
        #: By schedule: how many more due times are played before it is thinned out.
        self._exact = {
            row.id: allowed // 2
            for row, table in self._schedules
            if self._count(table) > max(allowed, _FREQUENT_FROM)
        }
        self._stretch = (self._world.span.until - self._world.clock) / (allowed // 2)
        #: The `delay` schedules that wait for their execution to end.
        self._fired: dict[int, tuple[Schedule, Timetable]] = {}
        self._skip_next = {pk for pk, task in estate.tasks.items() if task.skip_next_by}
        play.launchers.append(self._after_endings)

    def begin(self) -> None:
        world = self._world
        live = {job.row.schedule_id for job in world.jobs.values() if job.row.is_live}
        if world.skips_ahead:
            self._skip_next.clear()
        for row, table in self._schedules:
            if world.skips_ahead:
                if "delay" in row.rule and row.anchor < world.clock:
                    table = world.estate.move_anchor(row, world.clock)
                self._plan(row, table, world.clock - TICK)
            elif row.next_due_at and row.next_due_at <= world.clock:
                world.at(world.clock, Order.LAUNCH, self._catch_up, row, table)
            elif row.next_due_at or row.id in live:
                self._plan(row, table, max(row.planned_until, world.clock), row.id in live)

    def _count(self, table: Timetable) -> int:
        """Its due times in what is asked for, counted no further than matters."""
        if table not in self._counts:
            clock, until = self._world.clock, self._world.span.until
            if later := table.delay_after(clock):
                self._counts[table] = (until - clock) // (later - clock)
            else:
                times = islice(self._walk(table, clock, until), MAX_PLAYED_DUE_TIMES + 1)
                self._counts[table] = sum(1 for _at in times)
        return self._counts[table]

    def _walk(self, table: Timetable, after: datetime, until: datetime) -> Iterator[datetime]:
        while (at := self._run_after(table, after)) and at < until:
            yield (after := at)

    def _run_after(self, table: Timetable, moment: datetime) -> datetime | None:
        if (key := (table, moment)) not in self._next:
            due = table.run_after(moment)
            self._next[key] = due.at if due else None
        return self._next[key]

    def _plan(
        self, row: Schedule, table: Timetable, after: datetime, is_live: bool = False
    ) -> None:
        world = self._world
        if "delay" not in row.rule:
            if at := self._run_after(table, after):
                world.at(at, Order.LAUNCH, self._fire, row, table, at, True)
        elif due := table.after(after):
            world.at(due.at, Order.LAUNCH, self._fire, row, table, due.at, due.runs)
        elif is_live:
            self._fired[row.id] = (row, table)
        else:
            self._move_delay_on(row, table)

    def _move_delay_on(self, row: Schedule, table: Timetable) -> None:
        world = self._world
        if anchor := table.delay_after(world.clock):
            if self._is_thinned(row):
                anchor = max(anchor, world.clock + self._stretch)
            date_of = world.estate.tasks[row.task_id].business_days.date_of
            if (left := date_of(row.anchor)) != date_of(anchor):
                world.at(world.clock, Order.ENDING, self._play.follow_delay, row.task_id, left)
            table = world.estate.move_anchor(row, anchor)
            if table.after(world.clock):
                self._plan(row, table, world.clock)

    def _after_endings(self, ended: Sequence[Job]) -> list[Job]:
        for job in ended if self._fired else ():
            if fired := self._fired.pop(job.row.schedule_id or 0, None):
                self._move_delay_on(*fired)
        return []

    def _catch_up(self, row: Schedule, table: Timetable) -> None:
        """For due times that have passed and that no worker has planned yet."""
        world, task = self._world, self._world.estate.tasks[row.task_id]
        passed = rules.classify_for(task, table, row.planned_until, world.clock)
        new = self._jobs(row, passed.missed.last, Trigger.SCHEDULE, True) if passed.missed else []
        on_time = passed.is_on_time and len(passed.runs) == 1
        for due in passed.runs:
            new += self._jobs(row, due.at, Trigger.SCHEDULE if on_time else Trigger.CATCH_UP)
        self._play.enqueue(new)
        self._plan(row, table, world.clock, any(job.row.is_live for job in new))

    def _fire(self, row: Schedule, table: Timetable, at: datetime, runs: bool) -> None:
        world = self._world
        if at >= world.horizon and (not self._play.slots.active or at >= world.horizon + _OVERRUN):
            return
        new = self._jobs(row, at, Trigger.SCHEDULE) if runs else []
        self._play.enqueue(new)
        if row.id in self._exact:
            self._exact[row.id] -= 1
        if "delay" not in row.rule and self._is_thinned(row):
            at = self._pass_over(row, at, is_success=not any(job.row.reason for job in new))
        self._plan(row, table, at, any(job.row.is_live for job in new))

    def _is_thinned(self, row: Schedule) -> bool:
        if self._exact.get(row.id, 1) > 0:
            return False
        left_out = LeftOut(Omitted.FREQUENT, row.task_id, self._world.clock, self._stretch)
        self._world.left_out.setdefault(row.task_id, left_out)
        return True

    def _pass_over(self, row: Schedule, at: datetime, is_success: bool) -> datetime:
        """Returns where the stretch ends. That is within the date, so each date has a run."""
        world = self._world
        days = world.estate.tasks[row.task_id].business_days
        day = days.date_of(at)
        last = min(at + self._stretch, days.end_of(day)) - TICK
        if is_success and row.task_id not in world.failing and last > at:
            world.record.note_unplayed(row.task_id, day, at + TICK, last)
        return max(last, at)

    def _jobs(
        self, row: Schedule, at: datetime, trigger: str, is_missed: bool = False
    ) -> list[Job]:
        world, task = self._world, self._world.estate.tasks[row.task_id]
        reason = Reason.MISSED if is_missed else None
        day, jobs = task.business_days.date_of(at), []
        is_paused = task.was_paused(at) or (not is_missed and task.is_paused(world.clock))
        if is_paused and not world.estate.is_skipped(task, day):
            reason = Reason.PAUSED
        elif not is_missed and task.id in self._skip_next:
            self._skip_next.remove(task.id)
            reason = Reason.PAUSED
        tables = world.estate.schedules(task.id)
        variant = variant_of(dict(tables), at, row.parameters) if tables[1:] else None
        fields = {"trigger": trigger, "schedule_id": row.id, "variant": variant}
        for target in [""] if reason else self._play.slots.targets(task):
            draft = world.draft(task, at, day, target=target, **fields)
            # Another schedule has the same due time, or a worker has launched it meanwhile.
            if not world.record.has(task.id, day, draft.work_key):
                job = world.add(draft)
                jobs.append(world.skip(job, reason) if reason else job)
        return jobs
