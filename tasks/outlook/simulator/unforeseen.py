"""Launches what no schedule will: files, reruns of what has failed, and launches by hand.

Whether a person will do something cannot be foreseen. Where other work or a deadline needs it, it
is taken to be done now, and the prediction says so.
"""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from typing import Any

from tasks.actions.external import is_external
from tasks.engine.queries import rules
from tasks.models import Reason, Standing, Task, Trigger, Wait
from tasks.models.status import FAILURES, Purpose, Variant
from tasks.outlook.prediction import Assumed, Run
from tasks.outlook.simulator import steps
from tasks.outlook.simulator.play import Play
from tasks.outlook.simulator.record import FIRST_EXPECTED_ID
from tasks.outlook.simulator.world import Job, Order

_DAY = timedelta(days=1)


class Unforeseen:
    def __init__(self, play: Play) -> None:
        self._play, self._world, self._estate = play, play.world, play.world.estate
        self._rerun: set[tuple[int, date, str]] = set()
        self._resumed: set[Job] = set()
        play.gates.on_waiting = self._note_waiting
        play.on_start = self._inherit_failure
        play.launchers.append(self._resume_workflows)

    def begin(self) -> None:
        world, span = self._world, self._world.span
        today = min(days.date_of(world.clock) for days in self._estate.calendars)
        active = (task for task in self._estate.tasks.values() if task.active)
        unscheduled = [task for task in active if task.launch != Task.Launch.SCHEDULED]
        first = span.first_date if world.skips_ahead else today - _DAY
        for day in (first + count * _DAY for count in range((span.last_date - first).days + 1)):
            for row in filter(_is_undone, world.record.stored(day)):
                if self._is_current(row) and self._is_needed(row.task_id, day, even_if_past=True):
                    self._run_again(row)
            for task in unscheduled:
                if task.launch == Task.Launch.FILE:
                    self._expect_files(task, day)
                elif self._is_by_hand(task) and self._is_wanted_by_hand(task, day):
                    start = task.business_days.start_of(day)
                    world.at(start, Order.LAUNCH, self._launch_by_hand, task, day, None)

    def _is_wanted_by_hand(self, task: Task, day: date) -> bool:
        return not self._world.record.rows(task.pk, day) and self._is_needed(task.pk, day)

    def _is_by_hand(self, task: Task) -> bool:
        is_manual = task.launch == Task.Launch.MANUAL and not task.start_when_ready
        return is_manual and not self._estate.parents[task.pk]

    def _is_current(self, row: Standing) -> bool:
        """Whether no later due time, and no live execution, has taken its place."""
        end = self._estate.tasks[row.task_id].business_days.end_of(row.date)
        until = min(end, self._world.clock)
        return any(
            found is row
            for found in self._world.record.find(row.task_id, row.date, until).standings
        )

    def _is_needed(self, task_id: int, day: date, even_if_past: bool = False) -> bool:
        """Whether a deadline, or a wait that is live or to come, needs it or one of its steps."""
        for pk in self._estate.below(task_id):
            rows = self._world.record.rows(pk, day)
            has_success = any(row.outcome and row.is_success for row in rows)
            if has_success and pk != task_id:
                continue
            if (pk, day) in self._world.deadlines and not has_success:
                return True
            for wait in self._estate.waits_on.get(pk, ()):
                if self._will_wait(wait, day, even_if_past):
                    return True
        return False

    def _will_wait(self, wait: Wait, day: date, even_if_past: bool) -> bool:
        world, task = self._world, self._estate.tasks[wait.task_id]
        entries = self._estate.entries[task.pk]
        is_one_of_several = any(wait in entry for entry in entries if entry[1:])
        if wait.ends == Wait.Ends.FAILURE or is_one_of_several or not task.active:
            return False
        if wait.ends == Wait.Ends.ANY and even_if_past:
            return False
        today = task.business_days.date_of(world.clock)
        if wait.date == Wait.Date.PREVIOUS:
            if world.previous.planned(wait.awaited_id or 0, today) != day:
                return False
            day = today
        if rows := world.record.rows(task.pk, day):
            return any(not row.outcome for row in rows) or bool(self._run_to_come(task, day))
        if task.launch == Task.Launch.SCHEDULED:
            return bool(self._run_to_come(task, day))
        tops = (self._estate.tasks[pk] for pk in self._estate.with_workflows(task.pk))
        is_launched = any(top.launch != Task.Launch.MANUAL or top.start_when_ready for top in tops)
        return is_launched and (day >= today or even_if_past) and self._estate.is_due(task.pk, day)

    def _run_to_come(self, task: Task, day: date) -> datetime | None:
        last = self._estate.last_run(task.pk, day)
        return last if last and last >= self._world.clock else None

    def _expect_files(self, task: Task, day: date) -> None:
        world, days = self._world, task.business_days
        today = days.date_of(world.now)
        is_needed = self._is_needed(task.pk, day)
        if self._estate.is_skipped(task, day):
            return
        if not self._estate.is_due(task.pk, day) or (day < today and not is_needed):
            return
        if not (is_needed or world.estimates.usually_arrives(task, day, today)):
            return
        times: list[datetime | None] = list(world.estimates.arrivals(task, day) or ())
        counts = (wait.count for wait in self._estate.waits_on.get(task.pk, ()))
        wanted = max(counts, default=1) if is_needed else 0
        times += [times[-1] if times else None] * (wanted - len(times))
        targets = len(self._play.slots.targets(task))
        come = sum(row.count for row in world.record.work(task.pk, day)) // targets
        for number, usual in list(enumerate(times))[come:]:
            if usual and usual > world.now:
                world.assume(Assumed.FILE_AT_USUAL_TIME, task.pk, day)
            elif number < wanted:
                world.assume(Assumed.FILE_NOW, task.pk, day)
            else:
                continue
            world.at(usual or days.start_of(day), Order.LAUNCH, self._file_comes, task, day, number)

    def _file_comes(self, task: Task, day: date, number: int) -> None:
        world = self._world
        if not task.is_paused(world.clock):
            fields = {"trigger": Trigger.FILE, "variant": Variant.FILE, "file": f"\0{number}"}
            self._play.enqueue(self._jobs(task, day, world.clock, **fields))
        elif task.paused_until:
            world.at(task.paused_until, Order.LAUNCH, self._file_comes, task, day, number)

    def _launch_by_hand(self, task: Task, day: date, due_at: datetime | None) -> None:
        world = self._world
        assumed = Assumed.PING_NOW if is_external(task.type) else Assumed.LAUNCHED_NOW
        world.assume(assumed, task.pk, day)
        variant = None if due_at else Variant.BY_HAND
        fields = {"trigger": Trigger.MANUAL, "variant": variant, "purpose": Purpose.REPAIR}
        self._play.enqueue(self._jobs(task, day, due_at or world.clock, **fields))

    def _jobs(self, task: Task, day: date, due_at: datetime, **fields: Any) -> list[Job]:
        world, targets = self._world, self._play.slots.targets(task)
        return [world.add(world.draft(task, due_at, day, target=at, **fields)) for at in targets]

    def _run_again(self, row: Standing, due_at: datetime | None = None) -> None:
        """A step is put right by resuming its workflow, once that has ended."""
        world, due_at = self._world, due_at or row.last_due_at or row.due_at
        while above := next(self._workflows_of(row), None):
            row = above
        if not row.outcome:
            if live := world.jobs.get(row.execution_id):
                self._resumed.add(live)
            return
        task, key = self._estate.tasks[row.task_id], (row.task_id, row.date, f"{row.key} {due_at}")
        if key in self._rerun or not task.active or task.is_paused(world.clock):
            return
        self._rerun.add(key)
        if (lost := world.jobs.get(row.execution_id)) and lost.row.admitted:
            self._play.release_lost(lost)
        self._play.enqueue([self._repair(task, row, due_at)])

    def _repair(self, task: Task, row: Standing, due_at: datetime) -> Job:
        world = self._world
        world.assume(Assumed.RERUN_NOW, task.pk, row.date)
        failure = self._first_failure(task.pk, row.date, due_at)
        draft = world.draft(
            task,
            due_at,
            row.date,
            target=row.target,
            trigger=Trigger.RESUME,
            purpose=Purpose.REPAIR,
            variant=row.variant or None,
            resume_plan=steps.plan_of_resume(world, row),
        )
        if row.variant == Variant.FILE:
            # Only a digest of the file's name is on record, so the new run cannot have its key.
            world.record.forget(row)
        runs = world.runs[task.pk, row.date]
        if row.key in runs and draft.work_key not in runs and row.count == 1:
            runs[draft.work_key] = runs.pop(row.key)
        job = world.add(draft)
        world.failures[job.run] = failure or job.run
        return job

    def _workflows_of(self, step: Standing) -> Iterator[Standing]:
        for pk in self._estate.parents[step.task_id]:
            for row in self._world.record.rows(pk, step.date):
                if row.due_at == step.due_at and not (row.outcome and row.is_success):
                    yield row

    def _first_failure(self, task_id: int, day: date, due_at: datetime) -> Run | None:
        """The real failure at the bottom of a workflow."""
        below = (self._world.runs.get((pk, day), {}) for pk in self._estate.below(task_id))
        runs = (run for each in below for run in each.values() if run.due_at == due_at)
        failed = [run for run in runs if run.status in FAILURES and not run.succeeds]
        return failed[-1] if failed else None

    def _resume_workflows(self, ended: Sequence[Job]) -> list[Job]:
        for job in self._resumed.intersection(ended):
            if not job.run.succeeds:
                row = rules.unsettled_or_ended(job.row)
                self._world.at(self._world.clock, Order.SWEEP, self._run_again, row)
        return []

    def _note_waiting(self, job: Job) -> None:
        world, span = self._world, self._world.span
        if not span.is_by_date and job in world.wanted:
            ends = (days.end_of(job.run.date) for days in self._estate.calendars)
            world.horizon = max(world.horizon, *ends)
        entries = self._play.gates.waiting.judgement(job).entries
        if any(self._may_need_help(verdict) for entry in entries for _wait, verdict in entry):
            world.at(world.clock, Order.SWEEP, self._unblock, job)

    def _may_need_help(self, verdict: rules.Verdict) -> bool:
        if verdict.unlaunched:
            return not self._estate.tasks[verdict.unlaunched[0]].start_when_ready
        return verdict.state == rules.State.BLOCKED

    def _unblock(self, job: Job) -> None:
        """For what `begin` did not foresee, such as a wait for an earlier date or due time."""
        waiting = self._play.gates.waiting
        for entry in waiting.judgement(job).unmet if job.is_unstarted else ():
            verdicts = [
                (wait, waiting.verdict(job.row, wait, set()))
                for wait, _ in entry
                if wait.awaited_id
            ]
            is_coming = any(
                v.state <= rules.State.PENDING and not v.unlaunched for _, v in verdicts
            )
            if len(verdicts) == len(entry) and not is_coming:
                self._put_right(job, verdicts[0][0])

    def _put_right(self, job: Job, wait: Wait) -> None:
        world, task = self._world, self._estate.tasks.get(wait.awaited_id or 0)
        day = self._play.gates.waiting.lookup.date_planned(job.row, wait)
        if not (task and day and task.active) or wait.ends == Wait.Ends.FAILURE:
            return
        is_same = wait.date == Wait.Date.SAME
        until = job.row.due_at if is_same else task.business_days.end_of(day)
        found = world.record.find(task.pk, day, until)
        if later := world.record.run_yet_to_reach(task.pk, day, until, found):
            task, found = self._estate.tasks[later[0]], later[1]
        for row in filter(_is_undone, found.standings):
            self._run_again(row, found.due_at)
        is_over = found.due_at is not None and found.due_at < world.now and not world.skips_ahead
        is_missing = found.is_due and not found.standings and not task.is_paused(world.clock)
        if is_missing and (is_over or self._is_by_hand(task)):
            self._launch_by_hand(task, day, found.due_at)

    def _inherit_failure(self, job: Job) -> None:
        world = self._world
        if world.failures and self._play.gates.waiting.has_judged(job):
            for wait, verdict, day in self._play.gates.waiting.awaited(job):
                if verdict.state == rules.State.MET and wait.ends == Wait.Ends.SUCCESS:
                    for run in world.runs.get((wait.awaited_id or 0, day), {}).values():
                        if run in world.failures and run.succeeds:
                            world.failures.setdefault(job.run, world.failures[run])


def _is_undone(row: Standing) -> bool:
    """Whether it has really ended without its work being done."""
    is_real = row.execution_id < FIRST_EXPECTED_ID and row.variant != Variant.CHECK
    is_passed_over = row.reason in (Reason.HOLIDAY, Reason.OVERLAP)
    return is_real and bool(row.outcome) and not row.is_success and not is_passed_over
