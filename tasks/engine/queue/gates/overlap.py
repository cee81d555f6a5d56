"""`overlap`: a task's executions take turns, unless the task allows them to run together.

With `run_on: every`, a task has one turn on each worker. So a turn is a task and a `target`. Among
those that are ready for a turn, the oldest business date goes first.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any

from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet
from django.utils.translation import gettext_noop as _

from tasks.db.prepared import prepared
from tasks.details import Detail, Wording
from tasks.engine.queue.drafts import turn_into_skip
from tasks.engine.queue.gate import FOR_SHARES, Admit, Gate, note_held_up, unadmitted
from tasks.models import Execution, Reason, Status, Task, Trigger

QUEUE_LIMIT = 1000

TURN_TAKEN = Wording("turn_taken", _("Waits for execution {execution} of the same task to end."))
TURN_LOST = Wording(
    "turn_lost", _("Waits for the lost execution {execution}. Stop that one to go on.")
)
STILL_LIVE = Wording("still_live", _("Execution {execution} was still live."))
EARLIER_STILL_LIVE = Wording("earlier_still_live", _("An earlier execution was still live."))
QUEUE_FULL = Wording("queue_full", _("The task's queue was full: it holds {limit:,}."))

_Turn = tuple[int, str]
#: A business date and an execution's id.
_Place = tuple[date, int]


class Overlap(Gate):
    name = "overlap"
    order = 10

    def __init__(self, waiters: Sequence[Execution], now: datetime) -> None:
        task_ids = {row.task_id for row in waiters}
        self._holders: dict[_Turn, tuple[int, str]] = {}
        #: The turns of repairs, backfills and held-up work. Their waiters are held up in turn.
        self._behind: set[_Turn] = set()
        for task_id, target, pk, status, purpose, was_held_up in _taken_turns(task_ids):
            self._holders[task_id, target] = (pk, status)
            if purpose or was_held_up:
                self._behind.add((task_id, target))
        free = [row for row in waiters if _turn_of(row) not in self._holders]
        self._first = _first_in_line({row.task_id for row in free}) if free else {}
        for row in free:
            place = (row.business_date or date.min, row.pk)
            self._first[_turn_of(row)] = min(place, self._first.get(_turn_of(row), place))

    def blocker(self, waiter: Execution) -> Detail | None:
        if holder := self._holders.get(_turn_of(waiter)):
            pk, status = holder
            return (TURN_LOST if status == Status.LOST else TURN_TAKEN)(execution=pk)
        day, pk = self._first[_turn_of(waiter)]
        return TURN_TAKEN(execution=pk) if gives_way(waiter, day) else None

    def take(self, waiter: Execution) -> None:
        self._holders[_turn_of(waiter)] = (waiter.pk, Status.QUEUED)

    def store(self, waiters: Sequence[Execution]) -> None:
        blocked = (row for row in waiters if row.blocked_by == self.name)
        note_held_up(
            [row for row in blocked if _turn_of(row) in self._behind or row.task.has_needs]
        )

    @classmethod
    def applies_to(cls, execution: Execution) -> bool:
        return execution.task.overlap != Task.Overlap.ALLOW and execution.item is None

    @classmethod
    def screen(cls, drafts: Sequence[Execution], now: datetime) -> Iterator[Execution]:
        if not (drafts := [draft for draft in drafts if draft.item is None]):
            return
        queues = _Queues({draft.task_id: draft.task for draft in drafts})
        for draft in drafts:
            must_wait = cls.applies_to(draft) and queues.is_busy(draft)
            if skips_if_overlapped(draft) and (overlapped := queues.overlapped_by(draft)):
                pk = min(filter(None, overlapped), default=None)
                why = STILL_LIVE(execution=pk) if pk else EARLIER_STILL_LIVE()
                turn_into_skip(draft, Reason.OVERLAP, why, now)
            elif queues.lengths[draft.task_id] >= QUEUE_LIMIT:
                turn_into_skip(draft, Reason.OVERLAP, QUEUE_FULL(limit=QUEUE_LIMIT), now)
            else:
                queues.add(draft)
                if must_wait:
                    yield draft

    @classmethod
    def after_endings(cls, ended: Sequence[Execution], admit: Admit) -> None:
        """Ask only the first waiter of each turn, so that a long line slows no ending."""
        task_ids = {row.task_id for row in ended if row.item is None}
        if parent_ids := {row.parent_id or 0 for row in ended if row.item is not None}:
            task_ids.update(_tasks_of_ended(parent_ids))
        while task_ids:
            heads = admit([pk for _day, pk in _first_in_line(task_ids).values()])
            # A head that waits for a share is first still, but a step may be able to use its own
            # workflow's share.
            if crowded := {row.task_id for row in heads if row.blocked_by in FOR_SHARES}:
                steps = _waiting_for_turns(crowded).filter(parent__isnull=False)
                admit(list(steps.filter(blocked_by=cls.name).values_list("pk", flat=True)))
            # A head that now waits for an earlier gate has left the line.
            task_ids = {
                row.task_id for row in heads if row.blocked_by not in (None, cls.name, *FOR_SHARES)
            }

    @classmethod
    def joining_the_line(cls, ended: Sequence[Execution]) -> list[int]:
        task_ids = {row.task_id for row in ended if row.item is None and (row.locks or row.uses)}
        return [pk for _day, pk in _first_in_line(task_ids).values()] if task_ids else []

    @classmethod
    def must_pass_again(cls, task: Task) -> Q | None:
        """Executions that share a turn, which they can only have got while that was allowed."""
        if task.overlap == Task.Overlap.ALLOW:
            return None
        holders = holding_turns().filter(task=task, target=OuterRef("target"))
        return Q(Exists(holders.exclude(pk=OuterRef("pk"))), admitted=True)


class _Queues:
    """The executions of some tasks that are live or lost, and the drafts that join them."""

    def __init__(self, tasks: Mapping[int, Task]) -> None:
        self.lengths: Counter[int] = Counter()
        #: By turn and date: the oldest execution, or None for a draft. Under the date None are
        #: those that overlap a due time of any date.
        self._oldest: dict[_Turn, dict[date | None, int | None]] = defaultdict(dict)
        for task_id, target, day, purpose, was_held_up, pk, count in _live_and_lost(tasks):
            is_behind = may_be_behind(tasks[task_id], purpose, was_held_up)
            self._note((task_id, target), day if is_behind else None, pk)
            self.lengths[task_id] += count

    def is_busy(self, draft: Execution) -> bool:
        return bool(self._oldest[_turn_of(draft)])

    def overlapped_by(self, draft: Execution) -> list[int | None]:
        oldest = self._oldest[_turn_of(draft)]
        return [oldest[day] for day in (None, draft.business_date) if day in oldest]

    def add(self, draft: Execution) -> None:
        is_behind = may_be_behind(draft.task, draft.purpose, was_held_up=False)
        self._note(_turn_of(draft), draft.business_date if is_behind else None, None)
        self.lengths[draft.task_id] += 1

    def _note(self, turn: _Turn, day: date | None, pk: int | None) -> None:
        ids = filter(None, (pk, self._oldest[turn].get(day)))
        self._oldest[turn][day] = min(ids, default=None)


def skips_if_overlapped(draft: Execution) -> bool:
    return draft.task.overlap == Task.Overlap.SKIP and draft.trigger == Trigger.SCHEDULE


def may_be_behind(task: Task, purpose: str | None, was_held_up: bool | None) -> bool:
    """A repair, a waiter or a workflow that was held up makes no other date's work skip."""
    return bool(purpose or was_held_up or task.has_needs)


def gives_way(waiter: Execution, oldest_in_line: date) -> bool:
    """Whether it leaves a free turn to the execution of this date."""
    # The older one may be waiting for a lock or a pool that this step's workflow holds.
    may_go_first = waiter.lineage and (waiter.locks or waiter.uses)
    return oldest_in_line < (waiter.business_date or date.min) and not may_go_first


def _turn_of(execution: Execution) -> _Turn:
    return execution.task_id, execution.target


def _first_in_line(task_ids: Collection[int]) -> dict[_Turn, _Place]:
    """All waiters of one task have the same rank, so this goes by date and then by age."""
    first: dict[_Turn, _Place] = {}
    for task_id, target, day, pk in _oldest_by_date(task_ids):
        place = (day or date.min, pk)
        first[task_id, target] = min(place, first.get((task_id, target), place))
    return first


def holding_turns() -> QuerySet[Execution]:
    """A parent holds the turn for its items, but a lost item may outlast it."""
    return Execution.objects.filter(Q(item=None) | Q(finished_at__isnull=False), admitted=True)


@prepared
def _tasks_of_ended(ids: Collection[int]) -> QuerySet[Execution, int]:
    ended = Execution.objects.filter(pk__in=ids, finished_at__isnull=False)
    return ended.values_list("task", flat=True)


@prepared
def _live_and_lost(task_ids: Collection[int]) -> QuerySet[Execution, tuple[Any, ...]]:
    """A union instead of an OR, so that each half uses its own small index."""
    mine = Execution.objects.filter(task__in=task_ids)
    turns = mine.values_list("task", "target", "business_date", "purpose", "was_held_up")
    figures = {"oldest": Min("pk"), "count": Count("pk", filter=Q(status=Status.QUEUED))}
    live = turns.filter(finished_at=None, item=None).annotate(**figures)
    # Only a lost execution stays admitted after its end. A filter on `status` would make SQLite
    # compile the statement at each call, to see whether the index of queued rows applies.
    lost = turns.filter(admitted=True, finished_at__isnull=False).annotate(**figures)
    return live.union(lost, all=True)


@prepared
def _taken_turns(task_ids: Collection[int]) -> QuerySet[Execution, tuple[Any, ...]]:
    holders = holding_turns().filter(task__in=task_ids)
    return holders.values_list("task", "target", "pk", "status", "purpose", "was_held_up")


def _waiting_for_turns(task_ids: Collection[int]) -> QuerySet[Execution]:
    """The executions that have passed all earlier gates. Version 0.1.0 writes no `blocked_by`."""
    is_ready = Q(blocked_by__in=(Overlap.name, *FOR_SHARES)) | Q(blocked_by=None)
    return unadmitted().filter(is_ready, task__in=task_ids, item=None)


@prepared
def _oldest_by_date(task_ids: Collection[int]) -> QuerySet[Execution, tuple[Any, ...]]:
    lines = _waiting_for_turns(task_ids).values_list("task", "target", "business_date")
    return lines.annotate(oldest=Min("pk"))
