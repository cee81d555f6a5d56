"""Judges all that some executions wait for. It reads in a few queries, and writes nothing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property

from tasks.db import bulk
from tasks.details import Detail, Sentence
from tasks.engine.days.due import DueDates
from tasks.engine.days.reading import DayRecord, TaskDay
from tasks.engine.waits import wordings
from tasks.engine.waits.files import AwaitedFiles
from tasks.engine.waits.steps import Workflows
from tasks.engine.waits.tasks import TaskWait
from tasks.engine.waits.verdicts import State, Verdict
from tasks.models import Execution, SystemSettings, Wait
from tasks.models.standing import RECORD_KEPT

#: How many unmet waits an execution names.
_NAMED = 3

#: The waits of one entry of `waits_for`, each with its verdict. Only an `any` has several.
Entry = list[tuple[Wait, Verdict]]


@dataclass
class Judgement:
    entries: list[Entry] = field(default_factory=list)
    #: What could change the judgement, by being launched or by ending.
    needs: set[TaskDay] = field(default_factory=set)

    @property
    def state(self) -> State:
        return max(map(state_of, self.entries), default=State.MET)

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
    """The waiters may be drafts. Each has its task."""

    def __init__(self, waiters: Sequence[Execution], now: datetime) -> None:
        self._waiters, self._now = waiters, now
        self._waits: dict[int, list[Wait]] = defaultdict(list)
        for task_ids in bulk.batches({waiter.task_id for waiter in waiters}):
            for wait in Wait.objects.filter(task__in=task_ids):
                self._waits[wait.task_id].append(wait)
        named = {pk for waits in self._waits.values() for wait in waits if (pk := wait.awaited_id)}
        self.due = DueDates(named)
        self.record = DayRecord(self.due)
        self._workflows = Workflows(waiters, named & self.due.tasks.keys(), self.due)
        self._previous: dict[TaskDay, date | None] = {}
        self.record.read(
            {
                (wait.awaited_id, day)
                for waiter in waiters
                for wait in self._waits[waiter.task_id]
                if wait.awaited_id in self.due.tasks and (day := self._date_meant(waiter, wait))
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
                entries[wait.entry].append((wait, self._of_task(waiter, wait, judgement.needs)))
            else:
                verdict = Verdict(State.PENDING) if tasks_only else self.files.verdict(waiter, wait)
                entries[wait.entry].append((wait, verdict))
        judgement.entries = list(entries.values())
        return judgement

    def _date_meant(self, waiter: Execution, wait: Wait) -> date | None:
        if wait.date == Wait.Date.SAME:
            return waiter.date
        key = (wait.awaited_id or 0, waiter.date)
        if key not in self._previous:
            self._previous[key] = self.due.previous(*key)
        return self._previous[key]

    def _of_task(self, waiter: Execution, wait: Wait, needs: set[TaskDay]) -> Verdict:
        if (awaited := self.due.tasks.get(wait.awaited_id or 0)) is None:
            # Only version 0.1.0 removes the row of a deleted task that is still awaited.
            return Verdict(State.BLOCKED, Detail.of("It waits for a task that has been deleted."))
        day = self._date_meant(waiter, wait)
        question = TaskWait(waiter, wait, awaited, day or waiter.date, self._now)
        # How a step stands can follow from how the workflows above it have ended.
        needs.update((pk, question.day) for pk in self.due.with_workflows(awaited.pk))
        if wait.date == Wait.Date.SAME:
            if step := self._workflows.find(waiter, awaited.pk):
                return question.on_step(step)
            return question.on_record(self.record.find(awaited.pk, waiter.date, waiter.due_at))
        if day and not self._is_unknown(awaited.pk, day):
            end = awaited.business_days.end_of(day)
            return question.on_record(self.record.find(awaited.pk, day, end))
        question = TaskWait(waiter, wait, awaited, waiter.date, self._now)
        # Without a known failure, a handler has nothing to handle.
        state = State.NOT_NEEDED if wait.ends == Wait.Ends.FAILURE else State.MET
        return Verdict(state, question.say(wordings.PREVIOUS_UNKNOWN))

    def _is_unknown(self, task_id: int, day: date) -> bool:
        """Whether the record could not have this date: it came before the task, or the record."""
        if self.record.rows(task_id, day):
            return False
        task = self.due.tasks[task_id]
        known_since = max(task.created_at, self._record_began_at, self._now - RECORD_KEPT)
        runs = (self.due.last_run(pk, day) for pk in self.due.with_workflows(task_id))
        return max(filter(None, runs), default=task.business_days.start_of(day)) < known_since

    @cached_property
    def _record_began_at(self) -> datetime:
        return SystemSettings.load().record_began_at or self._now - RECORD_KEPT


def _without_cause(detail: Detail) -> Detail:
    return Detail(
        tuple(
            Sentence(code, {name: value for name, value in values.items() if name != "cause"})
            for code, values in detail.sentences
        )
    )
