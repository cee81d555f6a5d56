"""`waits_for`, and the outputs that parameters read.

Each waiter has a `Need` for every task and date that could change its judgement. Until its first
attempt is claimed, a launch or an ending of these puts it through the gates again, even if it has
passed them. So it starts on the same waits and outputs as if they were read at the claim.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, datetime
from typing import Any

from django.db.models import Q, QuerySet

from tasks.db import bulk
from tasks.db.new_rows import new_row
from tasks.db.prepared import prepared
from tasks.details import Detail
from tasks.engine.days import record
from tasks.engine.days.due import due_with
from tasks.engine.queue import journal
from tasks.engine.queue.gate import Admit, Gate, note_held_up
from tasks.engine.waits import files, limits
from tasks.engine.waits.judge import Judge
from tasks.engine.waits.outputs import OutputReader
from tasks.engine.waits.verdicts import State
from tasks.models import Execution, Need, Reason, Task
from tasks.models.status import Phase

_NEED_FIELDS = ("execution_id", "task_id", "date", "root_id")


class Waits(Gate):
    name = "waits"
    order = -20

    def __init__(self, waiters: Sequence[Execution], now: datetime) -> None:
        self._now = now
        self._rows = read_waiters([waiter.pk for waiter in waiters])
        self._judge = Judge(list(self._rows.values()), now)
        self._judgements = self._judge.judge_all()

    def blocker(self, waiter: Execution) -> Detail | None:
        judgement = self._judgements.get(waiter.pk)
        return judgement.why() if judgement and judgement.state != State.MET else None

    def skip_reason(self, waiter: Execution) -> Reason | None:
        return self._judgements[waiter.pk].skip_reason

    def store(self, waiters: Sequence[Execution]) -> None:
        rows = [self._rows[waiter.pk] for waiter in waiters]
        blocked = [row for row in rows if self._judgements[row.pk].is_waiting]
        note_held_up([row for row in blocked if row.parent_id])
        self._store_needs(rows)
        self._store_limits(blocked)
        if any(map(self._judge.waits_for_files, rows)):
            self._judge.files.store(list(filter(self._judge.waits_for_files, blocked)))
        if admitted := [self._rows[waiter.pk] for waiter in waiters if waiter.admitted]:
            self._store_outputs_and_notes(admitted)

    @classmethod
    def applies_to(cls, execution: Execution) -> bool:
        return execution.task.has_needs and execution.item is None

    @classmethod
    def after_endings(cls, ended: Sequence[Execution], admit: Admit) -> None:
        concerned = set(_concerned(ended))
        skipped = [row for row in ended if row.root_id and row.phase == Phase.WAIT]
        admit(concerned | _steps_behind(skipped) if concerned else concerned)
        if over := [row.pk for row in ended if cls.applies_to(row) and not row.is_live]:
            bulk.delete(Need, (pk for pk, *_need in _needs_of(over)))
            files.forget(over)

    @classmethod
    def after_launches(cls, launched: Sequence[Execution], admit: Admit) -> None:
        # A launch meets no wait, so those that are waiting anyway need not be asked.
        admit([pk for pk, blocked_by in _concerned(launched).items() if blocked_by != cls.name])

    @classmethod
    def must_pass_again(cls, task: Task) -> Q | None:
        return Q(task=task) if task.has_needs else None

    @classmethod
    def after_edits(cls, task_ids: Collection[int], admit: Admit) -> None:
        if not (task_ids and _unstarted_needs().exists()):
            return
        for some in bulk.batches(due_with(task_ids)):
            needs = _unstarted_needs().filter(task_id__in=some)
            admit(set(needs.values_list("execution", flat=True)))

    def _store_needs(self, rows: Sequence[Execution]) -> None:
        wanted = [
            (row.pk, *need, None if need in judgement.needs_anywhere else row.root_id)
            for row in rows
            for judgement in [self._judgements[row.pk]]
            for need in sorted(judgement.needs)
        ]
        stored = {tuple(need): pk for pk, *need in _needs_of([row.pk for row in rows])}
        bulk.delete(Need, (stored[need] for need in stored.keys() - wanted))
        new = (dict(zip(_NEED_FIELDS, need, strict=True)) for need in wanted if need not in stored)
        bulk.insert([new_row(Need, **fields) for fields in new])

    def _store_limits(self, blocked: Sequence[Execution]) -> None:
        changed = []
        for row in blocked:
            ends_at = limits.times_out_at(row) or limits.alerts_at(row)
            if ends_at != row.wait_ends_at:
                row.wait_ends_at = ends_at
                changed.append(row)
        bulk.update(changed, ["wait_ends_at"])

    def _store_outputs_and_notes(self, admitted: Sequence[Execution]) -> None:
        reader, changed = OutputReader({row.task_id for row in admitted}), []
        for row in admitted:
            judgement = self._judgements[row.pk]
            if (taken := reader.read(row, judgement)) != row.taken_outputs:
                row.taken_outputs = taken
                changed.append(row)
            if not row.admitted_at:
                journal.note_event(row, judgement.notes, self._now)
        bulk.update(changed, ["taken_outputs"])
        journal.save(admitted)


def read_waiters(ids: Collection[int]) -> dict[int, Execution]:
    """The executions with all that judging their waits needs."""
    return {row.pk: row for row in _waiters(ids)} if ids else {}


@prepared
def _waiters(ids: Collection[int]) -> QuerySet[Execution]:
    rows = Execution.objects.filter(pk__in=ids).select_related("task")
    return rows.defer("result", "steps")


@prepared
def _needs_of(ids: Collection[int]) -> QuerySet[Need, tuple[Any, ...]]:
    return Need.objects.filter(execution__in=ids).values_list("pk", *_NEED_FIELDS)


def _unstarted_needs() -> QuerySet[Need]:
    # Only a queued execution is live without an attempt. A filter on `status` would make SQLite
    # compile the statement at each call.
    return Need.objects.filter(execution__finished_at=None, execution__attempt=0)


@prepared
def _who_needs(
    task_ids: Collection[int], dates: Collection[date], root_ids: Collection[int]
) -> QuerySet[Need, tuple[Any, ...]]:
    is_near = Q(root_id=None) | Q(root_id__in=root_ids)
    needs = _unstarted_needs().filter(is_near, task_id__in=task_ids, date__in=dates)
    return needs.values_list("task_id", "date", "execution", "execution__blocked_by")


def _concerned(executions: Sequence[Execution]) -> dict[int, str | None]:
    """The unstarted executions that need the tasks and dates of these, with their `blocked_by`."""
    pairs = {(row.task_id, day) for row in executions if row.item is None for day in _dates_of(row)}
    roots = {row.root_id or row.pk for row in executions if row.item is None}
    needs = _who_needs({pk for pk, _ in pairs}, {day for _, day in pairs}, roots) if pairs else ()
    return {pk: blocked_by for task_id, day, pk, blocked_by in needs if (task_id, day) in pairs}


def _dates_of(execution: Execution) -> list[date]:
    if execution.last_due_at and execution.last_due_at > execution.due_at:
        return record.dates_of(execution, execution.due_at)
    return [execution.date]


def _steps_behind(steps: Sequence[Execution]) -> set[int]:
    """The ids of all that wait for these steps in their workflows, however indirectly."""
    waiters = defaultdict(list)
    for root_ids in bulk.batches({step.root_id for step in steps}):
        needs = _unstarted_needs().filter(execution__root__in=root_ids)
        columns = ("execution__root", "task_id", "execution", "execution__task")
        for root_id, awaited_id, pk, task_id in needs.values_list(*columns):
            waiters[root_id, awaited_id].append((pk, (root_id, task_id)))
    found, to_follow = set(), [(step.root_id, step.task_id) for step in steps]
    while to_follow:
        for pk, step in waiters.pop(to_follow.pop(), ()):
            found.add(pk)
            to_follow.append(step)
    return found
