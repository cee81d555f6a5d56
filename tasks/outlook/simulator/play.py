"""Starts and ends simulated executions, and follows each ending through, as `propagation` does."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta

from tasks.engine.queries import rules
from tasks.engine.queries.rules import workflow
from tasks.models import Reason, Status
from tasks.models.status import FAILURES, NOT_NEEDED_PHASES, Phase
from tasks.outlook.simulator import steps
from tasks.outlook.simulator.gates import Gates
from tasks.outlook.simulator.slots import Slots
from tasks.outlook.simulator.work import Work, expected_work, item_steps
from tasks.outlook.simulator.world import Job, Order, World

#: A simulation ends once it has made this many executions, or as many attempts.
MAX_PLAYED_RUNS = 30_000
WORKFLOW = "workflow"


class Play:
    def __init__(self, world: World) -> None:
        self.world = world
        self.slots = Slots(world, self.propagate)
        self.gates = Gates(world, self.slots.offer, self.propagate)
        #: Each hears of jobs that have ended, and returns the jobs that it launches for that.
        self.launchers: list[Callable[[Sequence[Job]], list[Job]]] = []
        #: Hears that these tasks' dates after this one may have changed. Returns its launches.
        self.on_dates_changed: Callable[[set[int], date], list[Job]] = lambda task_ids, after: []
        #: Hears of each job as its first attempt starts.
        self.on_start: Callable[[Job], None] = lambda job: None
        self._attempts = 0

    def run(self) -> None:
        world, events = self.world, self.world.events
        while True:
            for job in self.slots.claims():
                self._start(job)
            if not events or self._is_over():
                return
            if max(len(world.jobs), self._attempts) >= MAX_PLAYED_RUNS:
                world.cut_off(world.clock)
                return
            world.clock = events[0][0]
            while events and events[0][0] == world.clock and len(world.jobs) < MAX_PLAYED_RUNS:
                _moment, _order, _serial, act, values = heapq.heappop(events)
                act(*values)

    def _is_over(self) -> bool:
        world = self.world
        return world.events[0][0] >= world.horizon and not world.wanted

    def enqueue(self, new: Sequence[Job]) -> None:
        self.propagate(self._store(new))

    def go_on(self, job: Job) -> None:
        """Let an attempt that is really running take the rest of its time."""
        work = expected_work(self.world, job, has_begun=True)
        started_at = job.row.attempt_started_at or self.world.clock
        self._end_attempt_at(started_at + timedelta(seconds=work.seconds), job, work)

    def propagate(self, changed: list[Job]) -> None:
        """These jobs have ended, or have begun to wait for their steps."""
        while changed:
            ended = [job for job in changed if not job.row.is_live]
            ended_below: dict[Job, list[Job]] = defaultdict(list)
            for job in ended:
                self._note_end(job)
                if (parent := job.parent) and job.row.parent_attempt == parent.row.attempt:
                    parent.live_children -= 1
                    parent.failed_children += job.row.status in FAILURES
                    ended_below[parent].append(job)
            # As in the engine, the launchers do not yet see what the gates skip for these endings.
            new = [job for launcher in self.launchers if ended for job in launcher(ended)]
            released = self.gates.after_endings(ended) + self._store(new)
            parents = dict.fromkeys([*changed, *ended_below])
            waiting = [job for job in parents if job.row.status == Status.WAITING]
            changed = released + self._advance(waiting, ended_below) if waiting else released

    def follow_delay(self, task_id: int, left: date) -> None:
        """The task's `delay` has left this date, and may not be due on those that it seemed to."""
        task_ids = self.world.estate.due_with(task_id)
        self.world.previous.forget()
        self.world.record.forget_verdicts()
        new = self.on_dates_changed(task_ids, left)
        skipped = self.gates.admit(self.gates.waiting.concerned_by_dates_of(task_ids))
        self.propagate(skipped + self._store(new))

    def release_lost(self, job: Job) -> None:
        """A lost execution gives up its turn and its shares."""
        self.propagate(self.gates.after_endings([job]))

    def time_out_at_expiry(self, group: Job) -> None:
        if expires_at := group.row.expires_at:
            self.world.at(expires_at, Order.SWEEP, self._time_out, group, group.row.attempt)

    def _store(self, new: Sequence[Job]) -> list[Job]:
        """Returns those that have ended by that."""
        if not new:
            return []
        turns = self.gates.turns
        for job in (job for job in new if job.row.is_live and job.row.item is None):
            if turns.must_skip(job):
                job.decided_by(rules.Overlap.name, turns.oldest(job))
                self.world.skip(job, Reason.OVERLAP)
            else:
                turns.note_live(job)
                self.world.record.note(job.row, job.work_key)
        ended = [job for job in new if not job.row.is_live]
        return ended + self.gates.after_launches([job for job in new if job.row.is_live])

    def _start(self, job: Job) -> None:
        world, row = self.world, job.row
        self._attempts += 1
        if not row.attempt:
            job.run.expected_start = row.started_at = world.clock
            self.on_start(job)
        row.change_status(Status.RUNNING)
        row.attempt, row.not_before = row.attempt + 1, None
        work = expected_work(world, job)
        self._end_attempt_at(world.clock + timedelta(seconds=work.seconds), job, work)

    def _end_attempt_at(self, moment: datetime, job: Job, work: Work) -> None:
        self.world.at(moment, Order.ENDING, self._end_attempt, job, work)

    def _end_attempt(self, job: Job, work: Work) -> None:
        world, row = self.world, job.row
        if not row.is_live:
            return
        self.slots.leave(job)
        row.phase = work.phase
        job.children, job.outline, job.live_children, job.failed_children = {}, None, 0, 0
        if work.status != Status.WAITING:
            self._after_own_work(job, work.status)
        elif work.phase != Phase.FOR_EACH:
            row.change_status(Status.WAITING)
            if job.task.timeout:
                row.expires_at = world.clock + timedelta(seconds=job.task.timeout)
                self.time_out_at_expiry(job)
        elif items := item_steps(world, job):
            row.steps, row.phase = [*items, *row.steps], ""
            row.change_status(Status.WAITING)
        else:
            self._after_own_work(job, Status.SKIPPED)
        self.propagate([job])

    def _after_own_work(self, job: Job, status: str, may_retry: bool = True) -> None:
        world, row = self.world, job.row
        row.expires_at = None
        if may_retry and not row.stopped_by and rules.calls_for_retry(row, status):
            if row.status == Status.WAITING:
                row.resume_plan = rules.plan_for_next_try(row, world.workflows.family_of(row))
            row.change_status(Status.QUEUED)
            row.failed_step = ""
            row.not_before = world.clock + timedelta(seconds=job.task.retry_delay)
            self.slots.offer(job)
            return
        row.own_status = status
        if workflow.launches_dependencies(row):
            row.change_status(Status.WAITING)
        elif status == Status.SKIPPED:
            is_unneeded = row.phase in NOT_NEEDED_PHASES
            world.skip(job, Reason.NOT_NEEDED if is_unneeded else Reason.CONDITION, row.phase)
        else:
            row.change_status(status, world.clock)

    def _advance(self, waiting: list[Job], ended_below: dict[Job, list[Job]]) -> list[Job]:
        world, changed = self.world, []
        while waiting:
            moves = [
                (job, steps.next_move(world, job, ended_below.get(job, ()))) for job in waiting
            ]
            new = []
            for parent, move in moves:
                last = ended_below[parent][-1] if ended_below.get(parent) else None
                if move.verdict:
                    self._after_steps(parent, move.verdict, last)
                    changed.append(parent)
                changed += [world.skip(world.jobs[pk], Reason.DEPENDENCY) for pk in move.withdraw]
                for job in steps.launch(world, self.slots, parent, move):
                    job.decided_by(WORKFLOW, last if last and last.row.item is None else parent)
                    if failure := world.failures.get(parent.run):
                        world.failures.setdefault(job.run, failure)
                    new.append(job)
            changed += self._store(new)
            # A parent that does not await what it has just launched may be over already.
            waiting = [
                job
                for job, move in moves
                if move.launch and job.row.own_status and not job.task.warn_on_dependency_error
            ]
        return changed

    def _after_steps(self, parent: Job, verdict: workflow.Verdict, last: Job | None) -> None:
        row = parent.row
        if last and last.row.item is None:
            parent.run.last_step = last.run
        row.coded_detail, row.failed_step = verdict.detail, verdict.failed_step
        if verdict.status == Status.SKIPPED:
            self.world.skip(parent, Reason.NOT_NEEDED, row.phase)
        elif row.own_status:
            row.change_status(verdict.status, self.world.clock)
        else:
            self._after_own_work(parent, verdict.status, may_retry=not workflow.has_items(row))

    def _time_out(self, group: Job, attempt: int) -> None:
        row = group.row
        if row.status != Status.WAITING or row.attempt != attempt or not row.expires_at:
            return
        stopped, below = [], [group]
        while below:
            live = [j for jobs in below.pop().children.values() for j in jobs if j.row.is_live]
            for job in live:
                job.row.stopped_by = "a timeout"
                if job.row.status == Status.WAITING:
                    below.append(job)
                else:
                    job.row.change_status(Status.STOPPED, self.world.clock)
                stopped.append(job)
        self.propagate(sorted(stopped, key=lambda job: job.row.pk))

    def _note_end(self, job: Job) -> None:
        world, row, run = self.world, job.row, job.run
        self.slots.leave(job)
        world.wanted.discard(job)
        run.expected_end, run.outcome, run.reason = row.finished_at, row.status, row.reason
        run.succeeds = row.has_succeeded or row.is_not_needed
        if row.status == Status.SKIPPED and not run.started_at:
            run.expected_start = None
        if row.item is None:
            world.record.note(row, job.work_key)
        if job.parent and (failure := world.failures.get(run)):
            world.failures.setdefault(job.parent.run, failure)
