"""Finds executions that block each other for good. It writes nothing.

It supposes that whatever runs, or waits for something outside Dueline, will end, and strikes out
all that could then go on. What is left can never start.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

from django.db.models import F, Max

from tasks.db import bulk
from tasks.engine.queue.gate import FOR_SHARES
from tasks.engine.queue.gates.overlap import Overlap
from tasks.engine.queue.gates.pools import pool_sizes
from tasks.engine.queue.gates.waits import Waits, read_waiters
from tasks.engine.queue.shares import Claim, Shares
from tasks.engine.waits import wordings
from tasks.engine.waits.judge import Judge, Judgement
from tasks.engine.waits.verdicts import State, Verdict
from tasks.models import Dependency, Execution, Status, Task, Wait

_CONTENDING = (Overlap.name, *FOR_SHARES)


@dataclass
class Deadlocks:
    #: The ids of the queued executions on each cycle.
    cycles: list[list[int]] = field(default_factory=list)
    #: Steps that could go on but for what is reserved by an execution that waits for their end.
    reserved_against: list[int] = field(default_factory=list)


class _Live(NamedTuple):
    pk: int
    parent_id: int | None
    step: int | None
    status: str
    own_status: str
    blocked_by: str | None
    task_id: int
    target: str
    item: str | None
    overlap: str
    rank: int
    locks: str
    uses: str | None
    lineage: str
    business_date: date | None

    @property
    def claim(self) -> Claim:
        return Claim(self.rank, self.pk, self.locks, self.uses, self.lineage)

    @property
    def turn(self) -> tuple[int, str] | None:
        takes_turns = self.item is None and self.overlap != Task.Overlap.ALLOW
        return (self.task_id, self.target) if takes_turns else None


def find(now: datetime) -> Deadlocks:
    """Only a workflow holds something while it waits, so every cycle passes through one."""
    workflows = Execution.objects.filter(admitted=True, status=Status.WAITING)
    contenders = Execution.objects.live().filter(blocked_by__in=_CONTENDING)
    if not (workflows.exists() and contenders.exists()):
        return Deadlocks()
    graph = _Graph(now)
    if not (with_reservations := graph.stuck(reserving=True)):
        return Deadlocks()
    stuck = graph.stuck(reserving=False)
    freed = (graph.rows[pk] for pk in with_reservations.keys() - stuck.keys())
    steps = [row.pk for row in freed if row.parent_id and row.blocked_by in FOR_SHARES]
    cycles = [[pk for pk in cycle if graph.rows[pk].blocked_by] for cycle in _cycles(stuck)]
    return Deadlocks(cycles, sorted(steps))


class _Graph:
    def __init__(self, now: datetime) -> None:
        live = Execution.objects.live().annotate(overlap=F("task__overlap")).order_by("rank", "pk")
        self.rows = {row[0]: _Live(*row) for row in live.values_list(*_Live._fields)}
        self._sizes = pool_sizes()
        self._children = defaultdict(list)
        self._by_task_and_date = defaultdict(list)
        for row in self.rows.values():
            self._children[row.parent_id].append(row.pk)
            if row.item is None:
                self._by_task_and_date[row.task_id, row.business_date].append(row)
        #: Dependencies that their parents do not need in order to go on, and in order to end.
        self._asides: set[int] = set()
        self._unawaited: set[int] = set()
        #: For each waiter's entries: for each alternative, executions of which it needs all.
        self._needs: dict[int, list[list[list[int]]]] = {}
        contenders = [row for row in self.rows.values() if row.blocked_by in _CONTENDING]
        wanted = {row.turn for row in contenders} - {None}
        holders = {
            row.pk
            for row in self.rows.values()
            if row.status == Status.WAITING and (row.locks or row.uses or row.turn in wanted)
        }
        self._suspects = {row.pk for row in contenders}
        # Judging waits is slow, so it is left to those that a holder's end depends on.
        while holders:
            self._suspects |= holders
            holders = self._explore(holders, now) - self._suspects

    def stuck(self, reserving: bool) -> dict[int, int]:
        """The executions that can never end, each with one of them that it waits for."""
        suspects = [row for row in self.rows.values() if row.pk in self._suspects]
        while True:
            ids = {row.pk for row in suspects}
            holders = [row for row in suspects if row.status == Status.WAITING]
            shares = Shares(self._sizes, (row.claim for row in holders))
            turns = {row.turn: row.pk for row in holders if row.turn}
            found = {}
            for row in suspects:
                if row.status == Status.WAITING:
                    awaited = (pk for pk in self._children[row.pk] if pk not in self._unawaited)
                    other = next((pk for pk in awaited if pk in ids), None)
                elif row.blocked_by in _CONTENDING:
                    other = turns.get(row.turn or (0, "")) or _rival(row, shares, reserving)
                else:
                    other = self._awaited_among(row.pk, ids)
                if other:
                    found[row.pk] = other
            if len(found) == len(suspects):
                return found
            suspects = [row for row in suspects if row.pk in found]

    def _awaited_among(self, pk: int, ids: set[int]) -> int | None:
        for entry in self._needs.get(pk, ()):
            blockers = [next((each for each in needed if each in ids), None) for needed in entry]
            if all(blockers):
                return blockers[0]
        return None

    def _explore(self, ids: Collection[int], now: datetime) -> set[int]:
        """Returns the executions whose ends these depend on directly."""
        self._read_kinds([pk for pk in ids if self.rows[pk].own_status])
        found = {child for pk in ids for child in self._children[pk]}
        waiters = read_waiters([pk for pk in ids if self.rows[pk].blocked_by == Waits.name])
        judge = Judge(list(waiters.values()), now)
        for pk, waiter in waiters.items():
            judgement = judge.judge(waiter, tasks_only=True)
            self._needs[pk] = [
                [
                    needed
                    for wait, verdict in entry
                    for needed in self._ways(wait, verdict, waiter, judgement, judge)
                ]
                for entry in judgement.unmet
            ]
            found.update(each for entry in self._needs[pk] for needed in entry for each in needed)
        return found

    def _ways(
        self, wait: Wait, verdict: Verdict, waiter: Execution, judgement: Judgement, judge: Judge
    ) -> list[list[int]]:
        """Each way in which the wait may come to be met: the executions that must end first."""
        if row := self.rows.get(verdict.execution_id or 0):
            is_launcher = verdict.detail.sentences[0].code == wordings.NOT_REACHED.code
            return [self._in_the_way(row) if is_launcher else [row.pk]]
        days = [day for pk, day in judgement.needs if pk == wait.awaited_id]
        if not (wait.awaited_id and days) or verdict.state > State.BLOCKED:
            return [[]]
        day = waiter.date if wait.date == Wait.Date.SAME else min(days)
        launchers = self._launchers(wait.awaited_id, judge.due.with_workflows(wait.awaited_id), day)
        return [self._in_the_way(row) for row in launchers] or [[]]

    def _launchers(self, task_id: int, workflow_ids: Collection[int], day: date) -> list[_Live]:
        """The live workflows of the date, such as a Resume, that have yet to reach the step."""
        above = [row for pk in workflow_ids for row in self._by_task_and_date[pk, day]]
        if not above:
            return []
        tries = Execution.objects.filter(task=task_id, business_date=day)
        latest = tries.aggregate(pk=Max("pk"))["pk"] or 0
        parents = {row.parent_id for row in above}
        return [row for row in above if row.pk > latest and row.pk not in parents]

    def _in_the_way(self, launcher: _Live) -> list[int]:
        """A workflow need not end: it must only get as far as the awaited step."""
        if launcher.status != Status.WAITING:
            return [launcher.pk]
        self._read_kinds([launcher.pk] if launcher.own_status else [])
        return [pk for pk in self._children[launcher.pk] if pk not in self._asides]

    def _read_kinds(self, parent_ids: Collection[int]) -> None:
        for some in bulk.batches(parent_ids):
            parents = Execution.objects.filter(pk__in=some)
            columns = ("pk", "steps", "task__warn_on_dependency_error")
            for pk, steps, awaits_all in parents.values_list(*columns):
                for child in map(self.rows.__getitem__, self._children[pk]):
                    is_listed = child.step is not None and child.step < len(steps)
                    if not is_listed or steps[child.step]["kind"] == Dependency.Kind.NON_BLOCKING:
                        self._asides.add(child.pk)
                        if not (awaits_all and is_listed):
                            self._unawaited.add(child.pk)


def _rival(row: _Live, shares: Shares, reserving: bool) -> int | None:
    # A pool that is too small holds everyone because someone has chosen so.
    if not shares.can_ever_fit(row.claim) or not (obstacle := shares.obstacle(row.claim)):
        return None
    if reserving:
        shares.reserve(row.claim)
    return obstacle.execution_id


def _cycles(waits_for: dict[int, int]) -> Iterator[list[int]]:
    seen: set[int] = set()
    for pk in waits_for:
        path = []
        while pk not in seen:
            seen.add(pk)
            path.append(pk)
            pk = waits_for[pk]
        if pk in path:
            yield sorted(path[path.index(pk) :])
