"""Judges all that some executions wait for. It reads in a few queries, and writes nothing."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from tasks.details import Detail, Sentence
from tasks.engine.days.decisions import Decisions
from tasks.engine.days.due import DueDates, waits_of
from tasks.engine.days.previous import PreviousDates
from tasks.engine.days.reading import DayRecord, TaskDay
from tasks.engine.waits import wordings
from tasks.engine.waits.files import AwaitedFiles
from tasks.engine.waits.lookup import WaitLookup
from tasks.engine.waits.steps import Workflows
from tasks.engine.waits.verdicts import State, Verdict
from tasks.models import Execution, Reason, Wait

#: How many unmet waits an execution names.
_NAMED = 3
_SKIPS = {State.NEVER: Reason.DEPENDENCY, State.NOT_NEEDED: Reason.NOT_NEEDED}

#: The waits of one entry of `waits_for`, each with its verdict. Only an `any` has several.
Entry = list[tuple[Wait, Verdict]]


@dataclass
class Judgement:
    entries: list[Entry] = field(default_factory=list)
    #: What could change the judgement, by being launched or by ending.
    needs: set[TaskDay] = field(default_factory=set)
    #: Those of `needs` that could change it even from outside the waiter's own workflow.
    needs_anywhere: set[TaskDay] = field(default_factory=set)

    @property
    def state(self) -> State:
        return max(map(state_of, self.entries), default=State.MET)

    @property
    def is_waiting(self) -> bool:
        return self.state in (State.PENDING, State.BLOCKED)

    @property
    def skip_reason(self) -> Reason | None:
        return _SKIPS.get(self.state)

    @property
    def unmet(self) -> list[Entry]:
        """The worst first."""
        unmet = (entry for entry in self.entries if state_of(entry) != State.MET)
        return sorted(unmet, key=state_of, reverse=True)

    @property
    def worst(self) -> Verdict:
        return min((verdict for _wait, verdict in self.unmet[0]), key=lambda each: each.state)

    @property
    def notes(self) -> Detail:
        met = (each for entry in self.entries for _wait, each in entry if each.state == State.MET)
        return Detail.of(*(verdict.detail for verdict in met))

    def why(self, root_cause: Detail | None = None) -> Detail:
        """What holds it back. `root_cause` says in turn why the worst of that has not ended."""
        (first, *others), worst = self.unmet, self.worst
        if self.state > State.BLOCKED:
            return worst.detail
        alternatives = [each.detail for _wait, each in first if each is not worst]
        rest = [*alternatives[:_NAMED], *([wordings.ONE_IS_ENOUGH()] if alternatives else [])]
        single = [entry[0][1].detail for entry in others if len(entry) == 1][: _NAMED - 1]
        if more := len(others) - len(single):
            single.append(wordings.MORE_WAITS(count=more))
        return Detail.of(worst.detail, root_cause or "", *map(_without_cause, [*rest, *single]))


def state_of(entry: Entry) -> State:
    return min(verdict.state for _wait, verdict in entry)


class Judge:
    """The waiters may be drafts. Each has its task. `waits` takes the place of the stored ones."""

    def __init__(
        self, waiters: Sequence[Execution], now: datetime, waits: Iterable[Wait] | None = None
    ) -> None:
        self._waiters, self._now = waiters, now
        if waits is None:
            waits = waits_of({waiter.task_id for waiter in waiters}) if waiters else ()
        self._waits: dict[int, list[Wait]] = defaultdict(list)
        for wait in waits:
            self._waits[wait.task_id].append(wait)
        named = {pk for waits in self._waits.values() for wait in waits if (pk := wait.awaited_id)}
        self.due = DueDates(named)
        self._decisions = Decisions((waiter.task, waiter.business_date) for waiter in waiters)
        self.record = DayRecord(self.due)
        self._workflows = Workflows(waiters, named & self.due.tasks.keys(), self.due)
        previous = PreviousDates(self.due, self.record, now)
        self._lookup = WaitLookup(self.due, self.record, self._workflows, previous)
        self.record.read(
            {
                (wait.awaited_id, day)
                for waiter in waiters
                for wait in self._waits[waiter.task_id]
                if wait.awaited_id in self.due.tasks
                and (day := self._lookup.date_planned(waiter, wait))
                if day != waiter.date or not self._workflows.has_launched(waiter, wait.awaited_id)
            }
        )

    @cached_property
    def files(self) -> AwaitedFiles:
        return AwaitedFiles(list(filter(self.waits_for_files, self._waiters)), self._now)

    def waits_for_files(self, waiter: Execution) -> bool:
        return any(wait.file for wait in self._waits[waiter.task_id])

    def judge(self, waiter: Execution, tasks_only: bool = False) -> Judgement:
        judgement = Judgement()
        entries: dict[int, Entry] = defaultdict(list)
        for wait in self._waits[waiter.task_id]:
            if wait.awaited_id:
                verdict = self._on_task(waiter, wait, judgement)
            elif self._decisions.skip(waiter.task_id, waiter.business_date):
                # A skipped date keeps its place among the tasks, but has no use for a file.
                verdict = Verdict(State.MET)
            else:
                verdict = Verdict(State.PENDING) if tasks_only else self.files.verdict(waiter, wait)
            if waiter.is_forced and verdict.state != State.MET:
                # A forced execution gets no outputs from an unmet wait, so reading one fails.
                verdict = Verdict(State.MET)
            entries[wait.entry].append((wait, verdict))
        rerun = waiter.resume_plan.get("after", ())
        judgement.entries = [while_rerun(entry, rerun) or entry for entry in entries.values()]
        return judgement

    def _on_task(self, waiter: Execution, wait: Wait, judgement: Judgement) -> Verdict:
        needs: set[TaskDay] = set()
        verdict = self._lookup.verdict(waiter, wait, needs, self._now)
        judgement.needs |= needs
        if not verdict.is_settled_inside:
            judgement.needs_anywhere |= needs
        return verdict

    def judge_all(self) -> dict[int, Judgement]:
        """By id. A step that will be skipped counts as skipped, so a chain takes one round."""
        judgements: dict[int, Judgement] = {}
        followers: dict[tuple[int | None, int], set[Execution]] = defaultdict(set)
        level: Collection[Execution] = self._waiters
        while level:
            for waiter in level:
                judgements[waiter.pk] = self.judge(waiter)
                for task_id, _day in judgements[waiter.pk].needs:
                    followers[waiter.root_id, task_id].add(waiter)
            concerned = set()
            for step in level:
                if self._decisions.hold(step.task_id, step.business_date):
                    continue
                if step.root_id and (reason := judgements[step.pk].skip_reason):
                    self._workflows.count_as_skipped(step, reason, self._now)
                    concerned |= followers[step.root_id, step.task_id]
            level = [waiter for waiter in concerned if not judgements[waiter.pk].skip_reason]
        return judgements

    def latest_ended(self, waiter: Execution) -> datetime | None:
        """The latest due time of the waiter's date for which a task that it waits for has ended."""
        return self._lookup.latest_ended(waiter, self._waits[waiter.task_id])


def while_rerun(entry: Entry, task_ids: Collection[int]) -> Entry:
    """The waits for tasks that are being run again, for which no alternative may stand in."""
    return [
        (wait, verdict)
        for wait, verdict in entry
        if wait.awaited_id in task_ids and verdict.state == State.PENDING
    ]


def _without_cause(detail: Detail) -> Detail:
    return Detail(
        tuple(
            Sentence(code, {name: value for name, value in values.items() if name != "cause"})
            for code, values in detail.sentences
        )
    )
