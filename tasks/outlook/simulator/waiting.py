"""How the waits of the queued jobs stand. An ending has only the waits for it judged again."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from tasks.engine.queries import rules
from tasks.engine.queries.rules import State, Verdict
from tasks.models import Execution, Status, Task, Wait
from tasks.outlook.prediction import Assumed
from tasks.outlook.simulator.record import UnwordedLookup
from tasks.outlook.simulator.world import Job, Order, World

#: What `Run.gate` says of a wait for a file.
FILE = "file"
_PENDING, _MET = Verdict(State.PENDING), Verdict(State.MET)


@dataclass(slots=True)
class _Waiter:
    judgement: rules.Judgement
    #: Of each entry, so that one change does not have them all worked out again.
    states: list[State]
    #: The gate and the job that last changed how an entry stands.
    last_change: tuple[str, Job | None] = (rules.Waits.name, None)


def _state_of(job: Job, entry: list[tuple[Wait, Verdict]]) -> State:
    if not entry[1:]:
        return entry[0][1].state
    return rules.state_of(rules.while_rerun(entry, job.row.resume_plan.get("after", ())) or entry)


def _obvious(only: Execution | None, wait: Wait) -> Verdict | None:
    """Most waits are for a date's one run, which is live or has succeeded."""
    if only is None:
        return None
    if only.finished_at is None:
        return _PENDING
    is_plain = only.status == Status.OK and only.task.launch != Task.Launch.FILE
    return _MET if is_plain and wait.ends != Wait.Ends.FAILURE else None


class Waiting:
    def __init__(self, world: World, reconsider: Callable[[Job], None]) -> None:
        self._world, self._reconsider = world, reconsider
        self.lookup = UnwordedLookup(world.estate, world.record, world.workflows, world.previous)
        self._waiters: dict[Job, _Waiter] = {}
        #: A job, and the place of one of its waits.
        self._needs: dict[rules.TaskDay, list[tuple[Job, int, int]]] = defaultdict(list)
        #: By the ids of a real execution and of a wait: the files that are there already.
        self.files_found: set[tuple[int, int]] = set()

    def state(self, job: Job) -> State:
        if job not in self._waiters:
            self._waiters[job] = self._judge(job)
        return max(self._waiters[job].states, default=State.MET)

    def has_judged(self, job: Job) -> bool:
        return job in self._waiters

    def judgement(self, job: Job) -> rules.Judgement:
        return self._waiters[job].judgement

    def last_change(self, job: Job) -> tuple[str, Job | None]:
        return self._waiters[job].last_change

    def verdict(self, row: Execution, wait: Wait, needs: set[rules.TaskDay]) -> Verdict:
        world = self._world
        if world.skips_ahead:
            day = self.lookup.date_planned(row, wait)
            if day and day < world.span.first_date and not (row.root_id and day == row.date):
                return Verdict(State.NOT_NEEDED if wait.ends == Wait.Ends.FAILURE else State.MET)
        pair = (wait.awaited_id or 0, row.date)
        is_usual = wait.date == Wait.Date.SAME and not row.resume_plan
        if not is_usual or (shared := world.record.shared_verdicts(*pair)) is None:
            return self.lookup.verdict(row, wait, needs, world.clock)
        needs.add(pair)
        if (kind := (wait.ends, wait.if_not_due, wait.count)) not in shared:
            obvious = _obvious(world.record.only_execution(*pair), wait)
            shared[kind] = obvious or self.lookup.verdict(row, wait, needs, world.clock)
        return shared[kind]

    def concerned_by(self, changed: Job, is_launch: bool = False) -> Iterator[Job]:
        """Judge again what needs this job's task and date. Gives the jobs to ask about."""
        return self._judge_again((changed.run.task_id, changed.run.date), changed, is_launch)

    def concerned_by_dates_of(self, task_ids: set[int]) -> Iterator[Job]:
        for pair in [pair for pair in self._needs if pair[0] in task_ids]:
            yield from self._judge_again(pair, None, is_launch=False)

    def _judge_again(
        self, pair: rules.TaskDay, changed: Job | None, is_launch: bool
    ) -> Iterator[Job]:
        if not (needs := self._needs.get(pair)):
            return
        needs[:] = [need for need in needs if need[0].is_unstarted]
        root_id = changed and (changed.row.root_id or changed.row.pk)
        for job, entry, index in needs:
            wait, verdict = self._waiters[job].judgement.entries[entry][index]
            if verdict.is_settled_inside and root_id and root_id != job.row.root_id:
                continue
            # A launch meets no wait.
            if not is_launch or verdict.state == State.MET:
                verdict = self.verdict(job.row, wait, set())
                is_changed = self._change(job, entry, index, verdict, (rules.Waits.name, changed))
                # The engine asks even an unchanged one, which may so get a share that was freed.
                if is_changed or job.row.blocked_by in rules.FOR_SHARES:
                    yield job

    def awaited(self, job: Job) -> Iterator[tuple[Wait, Verdict, date]]:
        """Each of its waits for a task, with the date of the work that it means."""
        for entry in self._waiters[job].judgement.entries:
            for wait, verdict in entry:
                if wait.awaited_id and (day := self.lookup.date_planned(job.row, wait)):
                    yield wait, verdict, day

    def _judge(self, job: Job) -> _Waiter:
        judgement = rules.Judgement()
        for entry, waits in enumerate(self._world.estate.entries.get(job.task.pk, ())):
            judgement.entries.append([])
            for index, wait in enumerate(waits):
                needs: set[rules.TaskDay] = set()
                if wait.awaited_id:
                    verdict = self.verdict(job.row, wait, needs)
                else:
                    verdict = self._of_file(job, wait, entry, index)
                judgement.entries[entry].append((wait, verdict))
                for need in needs:
                    self._needs[need].append((job, entry, index))
        return _Waiter(judgement, [_state_of(job, entry) for entry in judgement.entries])

    def _change(
        self, job: Job, entry: int, index: int, verdict: Verdict, by: tuple[str, Job | None]
    ) -> bool:
        waiter = self._waiters[job]
        waits = waiter.judgement.entries[entry]
        waits[index] = (waits[index][0], verdict)
        if (state := _state_of(job, waits)) == waiter.states[entry]:
            return False
        waiter.states[entry], waiter.last_change = state, by
        # A job that was waiting, and still is, need not go through the gates.
        is_waiting = State.MET < max(waiter.states) <= State.BLOCKED
        return not (is_waiting and job.row.blocked_by == rules.Waits.name)

    def _of_file(self, job: Job, wait: Wait, entry: int, index: int) -> Verdict:
        world, row = self._world, job.row
        if (row.pk, wait.pk) in self.files_found or world.estate.is_skipped(job.task, row.date):
            return Verdict(State.MET)
        usual = world.estimates.file_ready_at(job.task, wait, row.date, row.due_at)
        is_ahead = usual is not None and usual > world.now
        world.assume_of(job, Assumed.FILE_AT_USUAL_TIME if is_ahead else Assumed.FILE_NOW)
        # Even a file that is there already must be seen unchanged for `settle`.
        settled = max(row.created_at, world.now) + timedelta(seconds=wait.settle)
        ready_at = max(usual or settled, settled)
        world.at(ready_at, Order.LAUNCH, self._file_comes, job, entry, index)
        return _PENDING

    def _file_comes(self, job: Job, entry: int, index: int) -> None:
        if job.is_unstarted and self._change(job, entry, index, Verdict(State.MET), (FILE, None)):
            self._reconsider(job)

    def judge_candidate(self, task: Task, candidate: Execution) -> rules.Judgement:
        """For `start_when_ready`, where files do not count yet."""
        judgement = rules.Judgement()
        judgement.entries = [
            [
                (
                    wait,
                    self.verdict(candidate, wait, judgement.needs) if wait.awaited_id else _PENDING,
                )
                for wait in waits
            ]
            for waits in self._world.estate.entries[task.pk]
        ]
        return judgement
