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
from tasks.models.status import Phase
from tasks.wakeup import wake_workers

#: The fields read with a waiter, which is a queued execution that the gates are asked about. A gate
#: that reads another field costs a query for each waiter.
_WAITER_FIELDS = (
    *("rank", "due_at", "business_date", "target", "item", "locks", "uses", "lineage", "server_id"),
    *("admitted", "admitted_at", "blocked_by", "blocked_since", "was_held_up", "is_forced"),
    *("task__has_holds", "task__last_skipped_date", "task__time_zone", "task__type"),
    *("task__overlap", "task__gates", "task__has_needs", "task__locks", "task__uses"),
)
#: Ahead of every priority. It is never stored.
_FIRST_RANK = -1


class Skip(NamedTuple):
    """Why a queued execution will never start."""

    reason: Reason
    detail: Detail
    phase: Phase = Phase.WAIT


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
        # Those blocked at the first stage are stored before the second, where they would otherwise
        # seem to stand in line.
        first, second = _stages()
        early = _Decision(first, waiters, self.now)
        in_line = self._pass(waiters, early)
        late = _Decision(second, in_line, self.now)
        for waiter in (admitted := self._pass(in_line, late)):
            waiter.admitted = True
            waiter.admitted_at = waiter.admitted_at if before[waiter.pk][0] else self.now
            _note_blocker(waiter, None, wordings.ADMITTED(), self.now)
        bulk.update(admitted, ["admitted", "admitted_at", "blocked_by", "blocked_since"])
        early.store()
        late.store()
        journal.save(waiters)
        if admitted:
            wake_workers()
        # These held, or stood in line for, something that others may now have.
        left = set(waiters) - set(in_line)
        stepped_back = [row for row in withdrawn if not row.admitted]
        stepped_back += [row for row in left if before[row.pk][1] not in (None, row.blocked_by)]
        for gate in second if stepped_back else ():
            gate.after_endings(stepped_back, self.admit)
        return waiters

    def after_endings(self, ended: Iterable[Execution]) -> None:
        """Admit the waiters that these executions have let go."""
        if not (ended := list(ended)):
            return
        first, second = _stages()

        def admit_with_rivals(ids: Collection[int]) -> list[Execution]:
            rivals = (pk for gate in second for pk in gate.joining_the_line(ended))
            return self.admit({*ids, *rivals}) if ids else []

        for gate in first:
            gate.after_endings(ended, admit_with_rivals)
        for gate in second:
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

    def _pass(self, waiters: Sequence[Execution], asked: "_Decision") -> list[Execution]:
        """Store which waiters these gates block. Returns the others."""
        passed, changed = [], []
        for waiter in waiters:
            if (block := asked.first_blocker(waiter)) is None:
                asked.take(waiter)
                passed.append(waiter)
                continue
            gate, why = block
            if reason := gate.skip_reason(waiter):
                self.skips[waiter.pk], why = Skip(reason, why, gate.skip_phase), Detail()
            if _note_blocker(waiter, gate.name_for(waiter), why, self.now):
                changed.append(waiter)
        bulk.update(changed, ["blocked_by", "blocked_since"])
        return passed


def withdraw(task: Task, unstarted: QuerySet[Execution]) -> None:
    """The task was edited. Take back the admissions that were given on its old definition."""
    for gate in gates.ADMISSION:
        if (outdated := gate.must_pass_again(task)) is not None:
            unstarted.filter(outdated, item=None).update(admitted=False, **gate.copied_fields(task))


def blockers(queued: Sequence[Execution], now: datetime) -> dict[int, Detail]:
    """Why a gate holds back each of these executions now, by id. Nothing is written."""
    found: dict[int, Detail] = {}
    in_order = sorted(queued, key=lambda row: (row.rank, row.pk))
    for kinds in (*_stages(), gates.TIMED):
        is_admitted = kinds is gates.TIMED
        waiters = [row for row in in_order if row.admitted == is_admitted and row.pk not in found]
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
        asked.store()
        journal.save(waiters)


def _stages() -> tuple[list[type[Gate]], list[type[Gate]]]:
    """The gates that hand nothing out, and those that do."""
    first = [gate for gate in gates.ADMISSION if gate.order <= 0]
    return first, gates.ADMISSION[len(first) :]


class _Decision:
    """The gates that apply to any of some waiters, each having read what it needs."""

    def __init__(
        self, kinds: Sequence[type[Gate]], waiters: Sequence[Execution], now: datetime
    ) -> None:
        concerned = {kind: list(filter(kind.applies_to, waiters)) for kind in kinds}
        self._asked = {kind(mine, now): mine for kind, mine in concerned.items() if mine}

    def first_blocker(self, waiter: Execution) -> tuple[Gate, Detail] | None:
        """Ask for the waiters in their order."""
        for gate in self._asked:
            if gate.applies_to(waiter) and (why := gate.blocker(waiter)):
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
    return Execution.objects.claimable().filter(outdated).values_list("pk", flat=True)
