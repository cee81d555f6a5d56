"""Puts jobs through the gates, in the order in which the engine's `Admission` does."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter

from tasks.engine.queries import rules
from tasks.engine.queries.rules import State
from tasks.models import Dependency, Reason, Status
from tasks.models.status import Phase
from tasks.outlook.prediction import Assumed
from tasks.outlook.simulator.lines import ShareLines, Turns
from tasks.outlook.simulator.waiting import Waiting
from tasks.outlook.simulator.world import Job, Order, World

_WAITS, _OVERLAP = rules.Waits.name, rules.Overlap.name


class Gates:
    def __init__(
        self,
        world: World,
        on_admitted: Callable[[Job], None],
        on_ended: Callable[[list[Job]], None],
    ) -> None:
        """`on_ended` hears of the jobs that the clock has ended at a gate."""
        self._world, self._on_admitted, self._on_ended = world, on_admitted, on_ended
        self.waiting = Waiting(world, lambda job: on_ended(self.admit([job])))
        self.turns = Turns()
        self._lines = ShareLines({pk: size for pk, _name, size in world.estate.pools}, self.turns)
        self._holding: set[Job] = set()
        #: Jobs that took a turn while others were in line for it, which then reserve nothing more.
        self._unreserving: list[Job] = []
        #: The jobs that have begun to wait, and whose `wait_until` is running.
        self._timed: set[Job] = set()
        #: Hears of each job that its waits have begun to hold back.
        self.on_waiting: Callable[[Job], None] = lambda job: None

    def admit(self, jobs: Iterable[Job]) -> list[Job]:
        """Returns the jobs that a gate has skipped."""
        asked = sorted({job for job in jobs if job.is_unstarted}, key=attrgetter("place"))
        if not asked:
            return []
        skipped, in_line, stepped_back = [], [], []
        for job in asked:
            was_in_line = job.row.admitted or job.row.blocked_by in (_OVERLAP, *rules.FOR_SHARES)
            if self._passes_first_stage(job):
                in_line += [] if job.row.admitted else [job]
            elif not job.row.is_live:
                skipped.append(job)
            elif was_in_line:
                self._give_back(job)
                stepped_back.append(job)
        if in_line:
            self._pass_second_stage(in_line)
        return skipped + self._fill_places(stepped_back) if stepped_back else skipped

    def after_launches(self, launched: Sequence[Job]) -> list[Job]:
        concerned = [each for job in launched for each in self._concerned(job, is_launch=True)]
        # Together, since the new jobs compete for what a waiter gives back on their launch.
        return self.admit([*concerned, *launched])

    def after_endings(self, ended: Sequence[Job]) -> list[Job]:
        for job in ended:
            self.turns.note_end(job)
            self._give_back(job)
        if asked := [each for job in ended for each in self._concerned(job)]:
            asked += self._next_in_turn([job for job in ended if job.row.locks or job.row.uses])
        return self.admit(asked) + self._fill_places(ended)

    def take(self, job: Job) -> None:
        """Give the job its turn and its shares."""
        row = job.row
        row.admitted, row.blocked_by = True, None
        self._holding.add(job)
        if rules.Overlap.applies_to(row):
            self.turns.leave(job)
            self.turns.holders[job.turn] = job
            if job.claim and self.turns.line(job):
                self._unreserving.append(job)
        if job.claim:
            self._lines.leave(job)
            self._lines.shares.take(job.claim)

    def _concerned(self, job: Job, is_launch: bool = False) -> Iterable[Job]:
        return self.waiting.concerned_by(job, is_launch) if job.row.item is None else ()

    def _give_back(self, job: Job) -> None:
        self.turns.leave(job)
        self._lines.leave(job)
        if job in self._holding:
            self._holding.remove(job)
            job.row.admitted = False
            self.turns.give_back(job)
            if job.claim:
                self._lines.give_back(job)

    def _next_in_turn(self, freed: Sequence[Job]) -> list[Job]:
        lines = (self.turns.line(job) for job in freed if job.row.item is None)
        return [line[0] for line in lines if line]

    def _fill_places(self, freed: Sequence[Job]) -> list[Job]:
        """Admit what waited for the turns and shares of these jobs."""
        heads = self._next_in_turn(freed)
        skipped = self.admit(heads) if heads else []
        # A step may be able to use its own workflow's share, though the first in line cannot.
        for head in (head for head in heads if head.row.blocked_by in rules.FOR_SHARES):
            line = self.turns.line(head)
            skipped += self.admit([j for j in line if j.parent and j.row.blocked_by == _OVERLAP])
        near = [job for job in freed if job.claim]
        while near:
            near, self._unreserving = near + self._unreserving, []
            fitting = self._lines.that_fit(near)
            skipped += self.admit(fitting)
            if all(job.row.blocked_by in rules.FOR_SHARES for job in fitting):
                break
        return skipped

    def _passes_first_stage(self, job: Job) -> bool:
        world, row = self._world, job.row
        is_skipped = row.item is None and world.estate.is_skipped(job.task, job.run.date)
        if not (is_skipped or row.is_forced) and world.estate.is_held(job.task, job.run.date):
            world.assume_of(job, Assumed.HOLD_RELEASED)
        if not self._has_waited_enough(job):
            return False
        if "own" in row.resume_plan:
            return True
        if is_skipped:
            if all(step["kind"] == Dependency.Kind.MEMBER for step in row.steps):
                world.skip(job, Reason.NOT_NEEDED, Phase.SKIP)
                return False
            # Its dependencies still run, and it takes its turn and locks for them.
            row.resume_plan = {"own": Status.SKIPPED} | row.resume_plan
        elif rules.Approvals.applies_to(row) and not row.admitted_at:
            world.assume_of(job, Assumed.APPROVED)
        return True

    def _has_waited_enough(self, job: Job) -> bool:
        if not rules.Waits.applies_to(job.row) or job.row.is_forced:
            return True
        state = self.waiting.state(job)
        if job.row.blocked_by == _WAITS:
            job.decided_by(*self.waiting.last_change(job))
        if state == State.MET:
            return True
        if state > State.BLOCKED:
            job.run.gate = _WAITS
            reason = self.waiting.judgement(job).skip_reason or Reason.DEPENDENCY
            self._world.skip(job, reason, Phase.WAIT)
            return False
        job.row.blocked_by = job.run.gate = _WAITS
        if job not in self._timed:
            self._timed.add(job)
            if job.parent:
                note_held_up(job)
            if limit := rules.times_out_at(job.row):
                self._world.at(limit, Order.SWEEP, self._time_out, job)
            self.on_waiting(job)
        return False

    def _time_out(self, job: Job) -> None:
        self._timed.remove(job)
        if job.row.blocked_by == _WAITS:
            job.row.change_status(Status.TIMEOUT, self._world.clock)
            job.row.own_status, job.row.phase = Status.TIMEOUT, Phase.WAIT
            self._on_ended([job])

    def _pass_second_stage(self, jobs: Sequence[Job]) -> None:
        takes_turns = {job for job in jobs if rules.Overlap.applies_to(job.row)}
        for job in takes_turns:
            self.turns.join(job)
        claiming = [job for job in jobs if job.claim]
        ahead = deque(self._lines.heads(claiming, set(claiming)) if claiming else ())
        if claiming:
            self._lines.shares.forget_reservations()
        for job in jobs:
            row = job.row
            if job in takes_turns and not self._has_turn(job):
                continue
            if job.claim and not self._has_shares(job, ahead):
                continue
            self.take(job)
            row.admitted_at = self._world.clock
            self._on_admitted(job)

    def _has_turn(self, job: Job) -> bool:
        if (other := self.turns.blocker(job)) is None:
            if job.row.blocked_by == _OVERLAP:
                job.decided_by(_OVERLAP, self.turns.last_holders.get(job.turn))
            return True
        self._lines.leave(job)
        job.row.blocked_by = _OVERLAP
        job.decided_by(_OVERLAP, other)
        holder = other.row if other.row.admitted else None
        if job.task.has_needs or (holder and (holder.purpose or holder.was_held_up)):
            note_held_up(job)
        return False

    def _has_shares(self, job: Job, ahead: deque[Job]) -> bool:
        lines, claim = self._lines, rules.claim_of(job.row)
        while ahead and ahead[0].place < job.place:
            lines.shares.reserve(rules.claim_of(ahead.popleft().row))
        if (obstacle := lines.shares.obstacle(claim)) is None:
            if job.row.blocked_by in rules.FOR_SHARES:
                job.decided_by(job.row.blocked_by, lines.last_to_give_back(job))
            return True
        lines.shares.reserve(claim)
        lines.join(job)
        gate = job.row.blocked_by = (
            rules.LOCKS if isinstance(obstacle.resource, str) else rules.POOLS
        )
        job.decided_by(gate, self._world.jobs.get(obstacle.execution_id or 0))
        if gate == rules.POOLS and job.row.item is None:
            note_held_up(job)
        return False


def note_held_up(job: Job | None) -> None:
    while job:
        job.row.was_held_up, job = True, job.parent
