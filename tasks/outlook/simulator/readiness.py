"""Launches the tasks with `start_when_ready`, as endings make them ready."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from tasks.engine.queries import rules
from tasks.models import Reason, Task, Trigger, Wait
from tasks.models.status import Variant
from tasks.outlook.simulator.play import Play
from tasks.outlook.simulator.world import Job


class Readiness:
    def __init__(self, play: Play) -> None:
        self._play, self._world = play, play.world
        estate = self._world.estate
        #: By the awaited task.
        self._waits: dict[int, list[Wait]] = defaultdict(list)
        for pk, waits in estate.waits_on.items():
            for wait in waits:
                if (task := estate.tasks[wait.task_id]).start_when_ready and task.active:
                    self._waits[pk].append(wait)
        if self._waits:
            play.launchers.append(self._after_endings)
            play.on_dates_changed = self._after_dates_changed

    def _after_endings(self, ended: Sequence[Job]) -> list[Job]:
        estate, causes = self._world.estate, {}
        for job in (job for job in ended if rules.may_make_ready(job.row)):
            task_id = job.run.task_id
            for pk in estate.below(task_id) if rules.speaks_for_steps(job.row) else [task_id]:
                for wait in self._waits.get(pk, ()):
                    is_same = wait.date == Wait.Date.SAME
                    for day in [job.run.date] if is_same else self._later_dates(wait, job):
                        if not self._is_surely_unready(wait, day, job):
                            causes[wait.task_id, day] = job
        return [
            job
            for (pk, day), cause in sorted(causes.items(), key=lambda item: item[0])
            for job in self._launch(estate.tasks[pk], day, cause)
        ]

    def _after_dates_changed(self, task_ids: set[int], after: date) -> list[Job]:
        tasks = self._world.estate.tasks
        waiters = sorted({wait.task_id for pk in task_ids for wait in self._waits.get(pk, ())})
        return [
            job
            for pk in waiters
            for day in self._dates_after(after, pk)
            for job in self._launch(tasks[pk], day, None)
        ]

    def _dates_after(self, day: date, task_id: int) -> Iterator[date]:
        today = self._world.estate.tasks[task_id].business_days.date_of(self._world.clock)
        return map(date.fromordinal, range(day.toordinal() + 1, today.toordinal() + 1))

    def _later_dates(self, wait: Wait, ended: Job) -> Iterator[date]:
        """The dates for which this ending is the previous one."""
        world, day = self._world, ended.run.date
        for later in self._dates_after(day, wait.task_id):
            if world.previous.planned(wait.awaited_id or 0, later) == day:
                yield later

    def _is_surely_unready(self, wait: Wait, day: date, ended: Job) -> bool:
        """A quick look that spares judging every wait each time that one more is met."""
        if wait.ends == Wait.Ends.FAILURE or not ended.row.has_succeeded:
            return False
        estate, record = self._world.estate, self._world.record
        for entry in estate.entries[wait.task_id]:
            pk = entry[0].awaited_id
            if len(entry) > 1 or pk not in estate.tasks or entry[0].date != Wait.Date.SAME:
                continue
            if record.is_only_live(pk, day):
                return True
            if record.is_empty(pk, day) and not estate.parents[pk] and estate.is_due(pk, day):
                return True
        return False

    def _launch(self, task: Task, day: date, cause: Job | None) -> Iterator[Job]:
        world, waiting = self._world, self._play.gates.waiting
        fields: dict[str, Any] = {"trigger": Trigger.READY, "variant": Variant.READY}
        fields["purpose"] = cause.row.purpose if cause else None
        ending = cause.row if cause and cause.run.date == day else None
        candidate = world.draft(task, ending.due_at if ending else world.clock, day, **fields)
        waits = [wait for entry in world.estate.entries[task.pk] for wait in entry]
        latest = waiting.lookup.latest_ended(candidate, waits)
        if not (latest or ending):
            return
        if not (ending and ending.has_failed):
            candidate.due_at = latest or candidate.due_at
        judgement = waiting.judge_candidate(task, candidate)
        if not rules.is_to_launch(judgement, world.record.rows(task.pk, day), cause is not None):
            return
        is_paused = world.is_paused(task, day)
        for target in [""] if is_paused else self._play.slots.targets(task):
            draft = (
                world.draft(task, candidate.due_at, day, target, **fields) if target else candidate
            )
            job = world.add(draft)
            job.decided_by(rules.Waits.name, cause)
            yield world.skip(job, Reason.PAUSED) if is_paused else job
