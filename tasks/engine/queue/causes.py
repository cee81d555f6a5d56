"""Follows a wait to its root: the failure, file or running execution that holds up all the rest."""

from collections.abc import Collection, Sequence
from datetime import datetime

from tasks.db import bulk
from tasks.details import Detail, TaskRef
from tasks.engine.queue.gates.waits import Waits, read_waiters
from tasks.engine.waits import wordings
from tasks.engine.waits.judge import Judge, Judgement
from tasks.engine.waits.verdicts import State
from tasks.models import Execution, Status

#: A longer chain is told by its first links and its root.
_LINKS_TOLD = 4
MAX_WAITS_FOLLOWED = 200


def with_root_causes(waiters: Sequence[Execution], now: datetime) -> dict[int, Detail]:
    """By id, for each execution that its waits hold back: for what, and why that is not done."""
    chains = _Chains(now)
    level = {row.pk for row in waiters if row.blocked_by == Waits.name}
    asked = set(level)
    for _link in range(MAX_WAITS_FOLLOWED):
        if not (level := chains.judge(level)):
            break
    return {
        pk: chains.judgements[pk].why(chains.beyond(pk)) for pk in asked & chains.judgements.keys()
    }


class _Chains:
    def __init__(self, now: datetime) -> None:
        self._now = now
        #: Of the executions that are held back by their waits.
        self.judgements: dict[int, Judgement] = {}
        self._rows: dict[int, Execution] = {}
        #: For each of those, the next such execution: the one it waits for, or a step of that one.
        self._next: dict[int, int] = {}

    def judge(self, ids: Collection[int]) -> set[int]:
        """Judge these executions. Returns those, not yet judged, that they wait for in turn."""
        rows = read_waiters(ids)
        self._rows |= rows
        judge = Judge(list(rows.values()), self._now)
        judged = {pk: judge.judge(row) for pk, row in rows.items()}
        judged = {pk: each for pk, each in judged.items() if each.state != State.MET}
        self.judgements |= judged
        awaited = {pk: each.worst.execution_id for pk, each in judged.items()}
        held_back = _held_back_at_or_below({pk for pk in awaited.values() if pk})
        for pk, awaited_id in awaited.items():
            if others := [other for other in held_back.get(awaited_id, ()) if other != pk]:
                self._next[pk] = others[0]
        return {self._next[pk] for pk in judged if pk in self._next} - self._rows.keys()

    def beyond(self, pk: int) -> Detail:
        chain = {pk: None}
        while (pk := self._next.get(pk, 0)) in self.judgements and pk not in chain:
            chain[pk] = None
        _first, *links = chain
        told = [*links[: _LINKS_TOLD - 1], *links[_LINKS_TOLD - 1 :][-1:]]
        return Detail.of(*map(self._link, told))

    def _link(self, pk: int) -> Detail:
        detail, row = self.judgements[pk].worst.detail, self._rows[pk]
        if any(sentence.subject for sentence in detail.sentences):
            return detail
        return Detail.of(wordings.SUBJECT(subject=[TaskRef(row.task_id, row.task.name)]), detail)


def _held_back_at_or_below(ids: Collection[int]) -> dict[int | None, list[int]]:
    """For each execution: itself if its waits hold it back, else such steps of its workflow."""
    found: dict[int | None, list[int]] = {}
    for some in bulk.batches(ids):
        roots = set()
        rows = Execution.objects.filter(pk__in=some).values_list(
            "pk", "root", "status", "blocked_by"
        )
        for pk, root_id, status, blocked_by in rows:
            if blocked_by == Waits.name:
                found[pk] = [pk]
            elif status == Status.WAITING:
                roots.add(root_id or pk)
        steps = Execution.objects.filter(root__in=roots, blocked_by=Waits.name)
        for step in steps.order_by("pk").only("lineage"):
            for ancestor in step.ancestor_ids:
                found.setdefault(ancestor, []).append(step.pk)
    return found
