"""Puts queued executions through the gates, and so decides which may be claimed.

That is settled when an execution is stored, when one ends and when a task is edited, inside the
engine's transaction. The claim then need not look at any other execution.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from django.db.models import Q, QuerySet

from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.db.prepared import prepared
from tasks.details import Detail, wordings
from tasks.engine.queue import gates, journal
from tasks.engine.queue.gate import Gate, unadmitted
from tasks.models import Execution, Reason, Status, Task
from tasks.wakeup import wake_workers

#: The fields read with a waiter, which is a queued execution that the gates are asked about. A gate
#: that reads another field costs a query for each waiter.
_WAITER_FIELDS = (
    *("rank", "due_at", "business_date", "target", "item", "locks", "uses", "lineage", "server_id"),
    *("admitted", "admitted_at", "blocked_by", "blocked_since", "was_held_up"),
    *("task__overlap", "task__gates", "task__has_needs", "task__locks", "task__uses"),
)
#: Ahead of every priority. It is never stored.
_FIRST_RANK = -1


class Skip(NamedTuple):
    """Why a queued execution will never start."""

    reason: Reason
    detail: Detail


def admit_new(drafts: Sequence[Execution], now: datetime) -> None:
    """Admit the drafts that no gate may block. The others need `admit` once they are stored."""
    may_be_blocked: set[int] = set()
    for gate in gates.ADMISSION:
        live = [draft for draft in drafts if draft.is_live]
        # An item holds what its parent gives it.
        for draft in (draft for draft in live if draft.item is None):
            for name, value in gate.copied_fields(draft.task).items():
                setattr(draft, name, value)
        # By `id`, since a model without a primary key cannot be hashed.
        may_be_blocked.update(map(id, gate.screen(live, now)))
    for draft in drafts:
        if draft.is_live and id(draft) not in may_be_blocked:
            draft.admitted, draft.admitted_at = True, now


class Admission:
    """One round of admissions. Its caller must end the `skips`, as only `lifecycle` may."""

    def __init__(self, now: datetime) -> None:
        self.now = now
        #: By an execution's id.
        self.skips: dict[int, Skip] = {}

    def admit(self, ids: Collection[int], go_first: bool = False) -> list[Execution]:
        """Put executions through the gates, most urgent first. Returns all that were asked about.

        With `go_first`, nothing is reserved against them.
        """
        if not (waiters := _waiters(ids) if ids else []):
            return []
        before = {row.pk: (row.admitted, row.blocked_by) for row in waiters}
        withdrawn = [row for row in waiters if row.admitted]
        for waiter in waiters:
            if go_first or waiter.admitted:
                waiter.rank, waiter.admitted = _FIRST_RANK, False
        bulk.update(withdrawn, ["admitted"])
        waiters.sort(key=lambda row: (row.rank, row.pk))
        asked, stepped_back = _Decision(gates.ADMISSION, waiters, self.now), []
        for waiter in waiters:
            was_admitted, was_blocked_by = before[waiter.pk]
            if (gate := self._decide(waiter, asked, was_admitted)) is None:
                continue
            # It held, or stood in line for, something that others may now have.
            if was_admitted or (not gate.order and was_blocked_by not in (None, waiter.blocked_by)):
                stepped_back.append(waiter)
        changed = [row for row in waiters if row.admitted or row.blocked_by != before[row.pk][1]]
        bulk.update(changed, ["admitted", "admitted_at", "blocked_by", "blocked_since"])
        asked.store()
        journal.save(changed)
        if any(waiter.admitted for waiter in changed):
            wake_workers()
        for kind in gates.ADMISSION if stepped_back else ():
            if kind.order:
                kind.after_endings(stepped_back, self.admit)
        return waiters

    def after_endings(self, ended: Iterable[Execution]) -> None:
        """Admit the waiters that these executions have let go."""
        if ended := list(ended):
            for gate in gates.ADMISSION:
                gate.after_endings(ended, self.admit)

    def after_launches(self, launched: Sequence[Execution]) -> None:
        for gate in gates.ADMISSION if launched else ():
            gate.after_launches(launched, self.admit)
        # Nothing has been freed, so older waiters stay blocked and need not be asked.
        self.admit([row.pk for row in launched if not row.admitted])

    def after_edits(self, task_ids: Collection[int]) -> None:
        """Put these tasks' waiters through the gates, and any others that the edits concern."""
        self.admit(list(unadmitted().filter(task__in=task_ids).values_list("pk", flat=True)))
        for gate in gates.ADMISSION:
            gate.after_edits(task_ids, self.admit)

    def _decide(self, waiter: Execution, asked: "_Decision", was_admitted: bool) -> Gate | None:
        """Admit or block the waiter, in memory. Returns the gate that blocks it."""
        gate, why = asked.first_blocker(waiter) or (None, wordings.ADMITTED())
        if gate is None:
            asked.take(waiter)
            waiter.admitted = True
            waiter.admitted_at = waiter.admitted_at if was_admitted else self.now
        elif reason := gate.skip_reason(waiter):
            self.skips[waiter.pk] = Skip(reason, why)
            waiter.blocked_by = gate.name_for(waiter)
            return gate
        _note_blocker(waiter, gate.name_for(waiter) if gate else None, why, self.now)
        return gate


def withdraw(task: Task, unstarted: QuerySet[Execution]) -> None:
    """The task was edited. Take back the admissions that were given on its old definition."""
    for gate in gates.ADMISSION:
        if (outdated := gate.must_pass_again(task)) is not None:
            unstarted.filter(outdated, item=None).update(admitted=False, **gate.copied_fields(task))


def blockers(queued: Sequence[Execution], now: datetime) -> dict[int, Detail]:
    """Why a gate holds back each of these executions now, by id. Nothing is written."""
    found: dict[int, Detail] = {}
    for kinds, is_admitted in ((gates.ADMISSION, False), (gates.TIMED, True)):
        waiters = [execution for execution in queued if execution.admitted == is_admitted]
        waiters.sort(key=lambda row: (row.rank, row.pk))
        asked = _Decision(kinds, waiters, now)
        found |= {row.pk: block[1] for row in waiters if (block := asked.first_blocker(row))}
    return found


def closed_by_the_clock(since: datetime, until: datetime) -> Q:
    """The executions for which some timed gate is closed at some moment of this span."""
    return Q(*(gate.closed(since, until) for gate in gates.TIMED), _connector=Q.OR)


def follow_the_clock(now: datetime) -> None:
    """Keep `blocked_by` and the timeline up to date for timed gates. The claim needs neither."""
    if not _outdated_by_the_clock(now):
        return
    with engine_transaction():
        # The row lock keeps a claim from starting an execution before its `blocked_by` is written.
        outdated = Execution.objects.filter(pk__in=_outdated_by_the_clock(now)[: bulk.BATCH])
        queued = outdated.filter(status=Status.QUEUED).select_for_update(of=["self"])
        waiters = list(queued.select_related("task").only(*_WAITER_FIELDS))
        asked = _Decision(gates.TIMED, waiters, now)
        for waiter in waiters:
            gate, why = asked.first_blocker(waiter) or (None, wordings.ADMITTED())
            _note_blocker(waiter, gate.name_for(waiter) if gate else None, why, now)
        bulk.update(waiters, ["blocked_by", "blocked_since"])
        journal.save(waiters)


class _Decision:
    """The gates that apply to any of some waiters, each having read what it needs."""

    def __init__(
        self, kinds: Sequence[type[Gate]], waiters: Sequence[Execution], now: datetime
    ) -> None:
        self._asked: dict[Gate, list[Execution]] = {}
        #: Gates that hand nothing out answer at once, so later ones see only who is in their line.
        self._blocked: dict[int, tuple[Gate, Detail]] = {}
        for kind in kinds:
            mine = [row for row in waiters if row.pk not in self._blocked and kind.applies_to(row)]
            if not mine:
                continue
            self._asked[gate := kind(mine, now)] = mine
            if not kind.order:
                self._blocked |= {row.pk: (gate, why) for row in mine if (why := gate.blocker(row))}

    def first_blocker(self, waiter: Execution) -> tuple[Gate, Detail] | None:
        """Ask for the waiters in their order."""
        if waiter.pk in self._blocked:
            return self._blocked[waiter.pk]
        for gate in self._asked:
            if gate.order and gate.applies_to(waiter) and (why := gate.blocker(waiter)):
                return gate, why
        return None

    def take(self, waiter: Execution) -> None:
        for gate in self._asked:
            if gate.applies_to(waiter):
                gate.take(waiter)

    def store(self) -> None:
        for gate, waiters in self._asked.items():
            gate.store(waiters)


def _note_blocker(waiter: Execution, gate_name: str | None, why: Detail, now: datetime) -> bool:
    """Set `blocked_by`, and add an event to the timeline. Returns whether the gate changed."""
    if gate_name == waiter.blocked_by:
        return False
    waiter.blocked_by, waiter.blocked_since = gate_name, now if gate_name else None
    journal.note_event(waiter, why, now)
    return True


@prepared
def _waiters(ids: Collection[int]) -> QuerySet[Execution]:
    unstarted = Q(admitted=False) | Q(attempt=0)
    in_line = Execution.objects.filter(unstarted, pk__in=ids, finished_at=None).order_by(
        "rank", "pk"
    )
    # The row lock keeps a claim from starting an admitted one while it is judged again.
    return in_line.select_for_update(of=["self"]).select_related("task").only(*_WAITER_FIELDS)


@prepared
def _outdated_by_the_clock(now: datetime) -> QuerySet[Execution, int]:
    closed = closed_by_the_clock(now, now)
    outdated = Q(closed, blocked_by=None) | Q(~closed, blocked_by__isnull=False)
    queued = Execution.objects.filter(outdated, status=Status.QUEUED, admitted=True)
    return queued.values_list("pk", flat=True)
