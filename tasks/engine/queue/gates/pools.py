"""`uses` and `locks`: an execution takes all its shares at once, by priority and then age.

This gate is asked last. So an execution that it blocks is blocked by nothing else, and reserves
what it needs against those behind it. `shares.py` does the counting.
"""

import json
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Case, Exists, Min, OuterRef, Q, QuerySet, TextField, Value, When
from django.utils.translation import gettext_noop as _

from tasks.db.prepared import prepared
from tasks.details import Detail, Wording
from tasks.engine.queue.gate import FOR_SHARES, LOCKS, POOLS, Admit, Gate, note_held_up, unadmitted
from tasks.engine.queue.gates.overlap import holding_turns
from tasks.engine.queue.shares import Claim, Shares
from tasks.models import Execution, Pool, Task

LOCK_HELD = Wording("lock_held", _("Waits for the lock {lock}, which execution {execution} holds."))
LOCK_RESERVED = Wording(
    "lock_reserved", _("Waits for the lock {lock}, which execution {execution} gets first.")
)
POOL_FULL = Wording(
    "pool_full",
    _(
        "Waits for {amount} of the pool {pool}: {used} of {size} are in use, "
        "some by execution {execution}."
    ),
)
POOL_RESERVED = Wording(
    "pool_reserved",
    _("Waits for {amount} of the pool {pool}, where execution {execution} is first."),
)
POOL_TOO_SMALL = Wording(
    "pool_too_small", _("Waits for {amount} of the pool {pool}, whose size is {size}.")
)

_HAS_CLAIM = ~Q(locks="") | Q(uses__isnull=False)


class Pools(Gate):
    name = POOLS
    order = 20

    def __init__(self, waiters: Sequence[Execution], now: datetime) -> None:
        self._shares = current_shares()
        self._ahead = deque(_heads_of_lines(self._shares, [waiter.pk for waiter in waiters]))
        self._names = dict.fromkeys((waiter.pk for waiter in waiters), POOLS)
        self._pool_names: dict[int, str] = {}

    def blocker(self, waiter: Execution) -> Detail | None:
        claim, shares = claim_of(waiter), self._shares
        while self._ahead and self._ahead[0][:2] < claim[:2]:
            shares.reserve(self._ahead.popleft())
        if (obstacle := shares.obstacle(claim)) is None:
            return None
        shares.reserve(claim)
        resource, other, is_reserved = obstacle
        if isinstance(resource, str):
            self._names[waiter.pk] = LOCKS
            return (LOCK_RESERVED if is_reserved else LOCK_HELD)(lock=resource, execution=other)
        self._pool_names = self._pool_names or {pk: name for pk, name, _size in _pools()}
        wording = POOL_RESERVED if is_reserved else POOL_FULL if other else POOL_TOO_SMALL
        return wording(
            pool=self._pool_names.get(resource, ""),
            amount=shares.amounts(claim)[resource],
            used=shares.used[resource],
            size=shares.size(resource),
            execution=other,
        )

    def name_for(self, waiter: Execution) -> str:
        return self._names[waiter.pk]

    def take(self, waiter: Execution) -> None:
        self._shares.take(claim_of(waiter))

    def store(self, waiters: Sequence[Execution]) -> None:
        note_held_up([row for row in waiters if row.blocked_by == POOLS and row.item is None])

    @classmethod
    def applies_to(cls, execution: Execution) -> bool:
        return bool(execution.locks or execution.uses)

    @classmethod
    def after_endings(cls, ended: Sequence[Execution], admit: Admit) -> None:
        # The task's current claims count too: after an edit, the end of its turn may bring a waiter
        # into line that needs what the ended execution did not.
        if any(cls.applies_to(row) or row.task.locks or row.task.uses for row in ended):
            _admit_what_fits(admit)

    @classmethod
    def after_edits(cls, task_ids: Collection[int], admit: Admit) -> None:
        if sizes := pool_sizes():
            # Of a pool that has shrunk, the holders that have not started must pass again.
            shares = current_shares()
            overdrawn = [pool for pool, size in sizes.items() if shares.used[pool] > size]
            admit({pk for pool in overdrawn for pk in shares.holders_of(pool)})
        _admit_what_fits(admit)

    @classmethod
    def copied_fields(cls, task: Task) -> dict[str, Any]:
        return claimed_by(task, _pools() if task.uses else ())

    @classmethod
    def must_pass_again(cls, task: Task) -> Q:
        return ~Q(**cls.copied_fields(task))


def claimed_by(task: Task, pools: Iterable[tuple[int, str, int]]) -> dict[str, Any]:
    """The `locks` and `uses` of its executions. `pools` has each pool's id, name and size."""
    # By id, so that a pool which is renamed still counts its holders.
    uses = [[pk, task.uses[name]] for pk, name, _size in pools if name in task.uses]
    return {"locks": "\n".join(task.locks), "uses": json.dumps(uses) if uses else None}


def claim_of(execution: Execution) -> Claim:
    return Claim(execution.rank, execution.pk, execution.locks, execution.uses, execution.lineage)


def pool_sizes() -> dict[int, int]:
    return {pk: size for pk, _name, size in _pools()}


def current_shares() -> Shares:
    # PostgreSQL returns rows in any order, and pages should name the same holder each time.
    holders = sorted(map(Claim._make, _holders()), key=lambda claim: claim.pk)
    return Shares(pool_sizes(), holders)


def _heads_of_lines(shares: Shares, left_out: Collection[int] = ()) -> list[Claim]:
    """Of each line of claims that wait for nothing else, the first. In order."""
    heads = _heads(left_out, shares.workflows_of_holders())
    return sorted(Claim(rank, pk, *rest) for rank, *rest, pk in heads)


def _admit_what_fits(admit: Admit) -> None:
    """Admit the first of each line for as long as one fits, and then ever more at a time."""
    more = 0
    while ready := _ready():
        if more:
            ready += _in_line().order_by("rank", "pk").values_list("pk", flat=True)[:more]
        if all(row.blocked_by in FOR_SHARES for row in admit(ready)):
            return
        more = max(4 * more, 8)


def _ready() -> list[int]:
    shares, ready = current_shares(), []
    for claim in _heads_of_lines(shares):
        if shares.obstacle(claim):
            shares.reserve(claim)
        else:
            shares.take(claim)
            ready.append(claim.pk)
    return ready


def _in_line() -> QuerySet[Execution]:
    # Version 0.1.0 does not write `blocked_by`.
    blocked = unadmitted().filter(_HAS_CLAIM, Q(blocked_by__in=FOR_SHARES) | Q(blocked_by=None))
    # Since it was blocked here, another execution of its task may have taken the turn.
    is_taken = Exists(holding_turns().filter(task=OuterRef("task"), target=OuterRef("target")))
    needs_no_turn = Q(task__overlap=Task.Overlap.ALLOW) | Q(item__isnull=False)
    return blocked.filter(needs_no_turn | ~is_taken)


@prepared
def _heads(
    left_out: Collection[int], holding_roots: Collection[int]
) -> QuerySet[Execution, tuple[Any, ...]]:
    """`Shares.line_of` in SQL. It sets a few more steps apart, which does no harm."""
    is_apart = When(root__in=holding_roots, then="lineage")
    line = Case(is_apart, default=Value(""), output_field=TextField())
    waiters = _in_line().exclude(pk__in=left_out).annotate(line=line)
    return waiters.values_list("rank", "locks", "uses", "line").annotate(first=Min("pk"))


@prepared
def _holders() -> QuerySet[Execution, tuple[Any, ...]]:
    return Execution.objects.filter(_HAS_CLAIM, admitted=True).values_list(*Claim._fields)


@prepared
def _pools() -> QuerySet[Pool, tuple[int, str, int]]:
    return Pool.objects.order_by("pk").values_list("pk", "name", "size")
