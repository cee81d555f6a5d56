"""The arithmetic of pools and locks: who holds how much, and what is reserved. It writes nothing.

A lock is a pool of one. A step may use what its ancestors hold, since they are waiting for it, so a
workflow takes the larger of its own share and the sum of its steps' shares.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tasks.models.pool import ALL

#: A lock's name, or a pool's id.
Resource = str | int
#: A claim's rank, locks, uses and lineage.
Line = tuple[int, str, str | None, str]


class Claim(NamedTuple):
    """What one execution holds or asks for. Claims sort by their place in the line."""

    rank: int
    pk: int
    locks: str
    uses: str | None
    lineage: str

    @property
    def ancestor_ids(self) -> list[int]:
        return [int(part) for part in self.lineage.split("/")[:-1]]


class Obstacle(NamedTuple):
    resource: Resource
    #: The execution that holds some of it, or that has reserved it. None for a pool of size 0.
    execution_id: int | None
    is_reserved: bool = False


class Shares:
    def __init__(self, pool_sizes: Mapping[int, int], holders: Iterable[Claim]) -> None:
        self._sizes = pool_sizes
        self._own: dict[Resource, dict[int, int]] = defaultdict(dict)
        #: By resource and execution: the sum of what its steps use.
        self._below: dict[Resource, Counter[int]] = defaultdict(Counter)
        self.used: Counter[Resource] = Counter()
        #: By each holder's id: that of its workflow's root, which may be its own.
        self._roots: dict[int, int] = {}
        self._reserved: Counter[Resource] = Counter()
        self._first_to_reserve: dict[Resource, int] = {}
        self._lines: set[Line] = set()
        for claim in holders:
            self.take(claim)

    def size(self, resource: Resource) -> int:
        return 1 if isinstance(resource, str) else self._sizes[resource]

    def amounts(self, claim: Claim) -> dict[Resource, int]:
        amounts: dict[Resource, int] = dict.fromkeys(filter(None, claim.locks.split("\n")), 1)
        for pool, amount in json.loads(claim.uses) if claim.uses else ():
            # A pool can be deleted once no task uses it, while an execution still names it.
            if pool in self._sizes:
                amounts[pool] = max(self._sizes[pool], 1) if amount == ALL else amount
        return amounts

    def holders_of(self, resource: Resource) -> list[int]:
        return list(self._own[resource])

    def can_ever_fit(self, claim: Claim) -> bool:
        return all(amount <= self.size(each) for each, amount in self.amounts(claim).items())

    def obstacle(self, claim: Claim) -> Obstacle | None:
        ancestors, reserved = claim.ancestor_ids, None
        # What a holder's step needs is never reserved against it, or the holder could never end.
        goes_first = self._is_step_of_holder(claim)
        for resource, amount in self.amounts(claim).items():
            size = self.size(resource)
            if amount > size:
                return Obstacle(resource, None)
            more = self._growth(resource, claim, amount)[-1]
            if more and self.used[resource] + more > size:
                others = (pk for pk in self._own[resource] if pk not in ancestors)
                return Obstacle(resource, next(others, None))
            if not goes_first and self.used[resource] + self._reserved[resource] + more > size:
                reserved = reserved or Obstacle(resource, self._first_to_reserve[resource], True)
        return reserved

    def take(self, claim: Claim) -> None:
        for resource, amount in self.amounts(claim).items():
            *growths, total = self._growth(resource, claim, amount)
            for ancestor, growth in zip(reversed(claim.ancestor_ids), growths, strict=True):
                self._below[resource][ancestor] += growth
            self.used[resource] += total
            self._own[resource][claim.pk] = amount
            self._roots[claim.pk] = next(iter(claim.ancestor_ids), claim.pk)

    def give_back(self, claim: Claim) -> None:
        """Undo `take`. The engine reads its holders afresh instead, but the simulator does not."""
        for resource in self.amounts(claim):
            own, below = self._own[resource], self._below[resource]
            less = max(own.pop(claim.pk) - below[claim.pk], 0)
            for ancestor in reversed(claim.ancestor_ids):
                held, before = own.get(ancestor, 0), below[ancestor]
                below[ancestor] -= less
                less = max(held, before) - max(held, before - less)
            self.used[resource] -= less
        self._roots.pop(claim.pk, None)

    def forget_reservations(self) -> None:
        self._reserved.clear()
        self._first_to_reserve.clear()
        self._lines.clear()

    def reserve(self, claim: Claim) -> None:
        """Keep what a blocked execution needs from those asked after it.

        Only the first of a line reserves, so that the rest need never be read.
        """
        if (line := self.line_of(claim)) not in self._lines and self.can_ever_fit(claim):
            self._lines.add(line)
            for resource, amount in self.amounts(claim).items():
                self._reserved[resource] += self._growth(resource, claim, amount)[-1]
                self._first_to_reserve.setdefault(resource, claim.pk)

    def line_of(self, claim: Claim) -> Line:
        """Claims of one line fit alike. A step's workflow matters only if it holds something."""
        lineage = claim.lineage if self._is_step_of_holder(claim) else ""
        return claim.rank, claim.locks, claim.uses, lineage

    def workflows_of_holders(self) -> set[int]:
        """The ids of their roots."""
        return set(self._roots.values())

    def _is_step_of_holder(self, claim: Claim) -> bool:
        return not self._roots.keys().isdisjoint(claim.ancestor_ids)

    def _growth(self, resource: Resource, claim: Claim, amount: int) -> list[int]:
        """How much more would be used below each ancestor, nearest first, and then in all."""
        own, below = self._own[resource], self._below[resource]
        growths = [max(amount - below[claim.pk], 0)]
        for ancestor in reversed(claim.ancestor_ids):
            held, before = own.get(ancestor, 0), below[ancestor]
            growths.append(max(held, before + growths[-1]) - max(held, before))
        return growths
