"""The hand-ticked engine, moved from each moment at which something happens to the next."""

from datetime import timedelta

from django.db.models import Min
from django.utils import timezone

from servers.models import MaintenanceWindow
from tasks.engine.planning import pings
from tasks.engine.queries import rules
from tasks.models import Execution, Ping, Schedule, SystemSettings, Task

_INSTANT = timedelta(microseconds=1)


class HandTicked:
    """One worker, whose every attempt takes its task's `expected`. So does each outside job."""

    def __init__(self, engine, clock, slots, failing=()):
        self._engine, self._clock, self._slots, self._failing = engine, clock, slots, failing
        self._running = {}
        self._outside = {}
        self._has_outside_jobs = Task.objects.filter(type="external").exists()
        #: When a wait, a group or the wait for a slot runs out.
        self._limits = []
        self._openings = list(MaintenanceWindow.objects.values_list("ends_at", flat=True))
        self._patience = timedelta(seconds=SystemSettings.load().slot_wait)

    def run_until(self, end):
        # An operator may have changed anything since the last tick.
        self._engine.sweep()
        self._tick()
        while (moment := self._next_moment()) and moment < end:
            self._clock.set(moment)
            # The test's clock is a float, and can fall short of a moment by a microsecond.
            if timezone.now() < moment:
                self._clock.set(moment + _INSTANT)
            self._tick()
        self._clock.set(end)

    def _tick(self):
        now, engine = timezone.now(), self._engine
        self._end_what_is_over()
        # Planning and sweeping with nothing to do would be most of a test's time.
        if Schedule.objects.filter(next_due_at__lte=now).exists():
            engine.plan()
        if any(limit <= now for limit in self._limits):
            engine.sweep()
            self._end_what_is_over()
        self._start_outside_jobs()
        while (free := self._slots - len(self._running)) and (claimed := engine.claim(free)):
            for row in claimed:
                self._running[row.pk] = (row, *self._work(row, now))
            self._end_what_is_over()
            self._start_outside_jobs()

    def _start_outside_jobs(self):
        ready = Execution.objects.filter(status="queued", admitted=True, task__type="external")
        for row in filter(rules.needs_ping, ready.all() if self._has_outside_jobs else ()):
            self._ping(row, "start")
            self._outside[row] = self._work(row, timezone.now())[:2]

    def _ping(self, row, kind):
        Ping.objects.create(task=row.task, at=timezone.now(), kind=kind, execution_id=row.pk)
        pings.CHECK.run(timezone.now())

    def _work(self, row, now):
        task = Task.objects.get(pk=row.task_id)
        if "own" in row.resume_plan:
            return now, row.resume_plan["own"], {"phase": "skip"}
        if task.is_group or (task.item_name and row.item is None):
            return now, "ok", {"phase": "for_each" if task.item_name else ""}
        if task.timeout and task.timeout < task.expected:
            return now + timedelta(seconds=task.timeout), "timeout", {}
        status = "error" if task.name in self._failing else "ok"
        return now + timedelta(seconds=task.expected), status, {}

    def _end_what_is_over(self):
        for row, (end, status) in list(self._outside.items()):
            if end <= timezone.now():
                del self._outside[row]
                if status != "timeout" and Execution.objects.get(pk=row.pk).is_running_outside:
                    self._ping(row, "success" if status == "ok" else "fail")
        stopped = Execution.objects.filter(status="running").exclude(stopped_by="")
        stopped = set(stopped.values_list("pk", flat=True)) if self._running else ()
        for pk, (row, end, status, fields) in list(self._running.items()):
            if end <= timezone.now() or pk in stopped:
                del self._running[pk]
                self._engine.finish(row, "stopped" if pk in stopped else status, **fields)

    def _next_moment(self):
        now, self._limits = timezone.now(), []
        moments = [end for _row, end, *_result in self._running.values()]
        moments += [end for end, _status in self._outside.values()]
        moments += [*Schedule.objects.aggregate(Min("next_due_at")).values(), *self._openings]
        columns = ("not_before", "admitted_at", "attempt", "wait_ends_at", "expires_at")
        for retry_at, admitted_at, attempt, *ends in Execution.objects.live().values_list(*columns):
            moments.append(retry_at)
            self._limits += filter(None, ends)
            if admitted_at and not attempt and self._patience:
                starts = (admitted_at, *self._openings)
                self._limits += [since + self._patience + _INSTANT for since in starts]
        return min((at for at in (*moments, *self._limits) if at and at > now), default=None)
