"""Follows a wait to its root: the failure, file or running execution that holds up all the rest."""

from collections.abc import Collection, Sequence
from datetime import datetime

from tasks.db import bulk
from tasks.details import Detail, TaskRef
from tasks.engine.days.reading import TaskDay
from tasks.engine.queue.gates.hold import HOLD, Holds
from tasks.engine.queue.gates.waits import Waits, read_waiters
from tasks.engine.waits import wordings
from tasks.engine.waits.judge import Judge, Judgement
from tasks.engine.waits.verdicts import State
from tasks.models import Dependency, Execution, Status, Task, Wait

#: A longer chain is told by its first links and its root.
_LINKS_TOLD = 4
#: Each round of queries goes one link further, but for the one that judges all waiters at once.
_ROUNDS, _ROUND_FOR_ALL = 12, 4
MAX_WAITS_FOLLOWED = 5000
#: The values of `blocked_by` that can be part of a chain. A hold ends it.
FOLLOWED = (Waits.name, HOLD)

#: The id of an execution, or a task and a date for which it has not been launched.
_Link = int | TaskDay


def with_root_causes(waiters: Sequence[Execution], now: datetime) -> dict[int, Detail]:
    """By id, for each that its waits or a hold keep back: for what, and why that is not done."""
    chains = _Chains(now)
    asked = {row.pk for row in waiters if row.blocked_by in FOLLOWED}
    level: set[_Link] = set(asked)
    for number in range(_ROUNDS):
        if not level:
            break
        if number == _ROUND_FOR_ALL and any(isinstance(link, int) for link in level):
            waiting = Execution.objects.live().filter(blocked_by=Waits.name).order_by("pk")
            level.update(waiting.values_list("pk", flat=True)[:MAX_WAITS_FOLLOWED])
        level = chains.judge(level)
    judged = (pk for pk in asked if pk in chains.judgements)
    held = {pk: chains.holds[pk] for pk in asked if pk in chains.holds}
    return {pk: chains.judgements[pk].why(chains.beyond(pk)) for pk in judged} | held


class _Chains:
    def __init__(self, now: datetime) -> None:
        self._now = now
        #: Of the links that are held back.
        self.judgements: dict[_Link, Judgement] = {}
        self.holds: dict[_Link, Detail] = {}
        self._rows: dict[_Link, Execution] = {}
        #: For each of those, the next such link: the one it waits for, or a step of that one.
        self._next: dict[_Link, _Link] = {}

    def judge(self, links: Collection[_Link]) -> set[_Link]:
        """Judge these links. Returns those, not yet judged, that they wait for in turn."""
        new = [link for link in links if link not in self._rows]
        judged = self._of_executions([link for link in new if isinstance(link, int)])
        judged |= self._of_unlaunched([link for link in new if not isinstance(link, int)])
        self.judgements |= judged
        worst = {link: each.worst for link, each in judged.items()}
        held_back = _held_back_at_or_below(
            {pk for each in worst.values() if (pk := each.execution_id)}
        )
        for link, verdict in worst.items():
            others = (pk for pk in held_back.get(verdict.execution_id, ()) if pk != link)
            if following := verdict.unlaunched or next(others, None):
                self._next[link] = following
        return {self._next[link] for link in judged if link in self._next} - self._rows.keys()

    def beyond(self, link: _Link) -> Detail:
        chain = {link: None}
        while (link := self._next.get(link, 0)) not in chain:
            if link not in self.judgements and link not in self.holds:
                break
            chain[link] = None
        _first, *links = chain
        told = [*links[: _LINKS_TOLD - 1], *links[_LINKS_TOLD - 1 :][-1:]]
        return Detail.of(*map(self._sentence, told))

    def _of_executions(self, ids: Collection[int]) -> dict[_Link, Judgement]:
        judged: dict[_Link, Judgement] = {}
        for some in bulk.batches(ids):
            rows = read_waiters(some)
            self._rows.update(rows.items())
            held = [row for row in rows.values() if row.blocked_by == HOLD]
            holds = Holds(held, self._now)
            self.holds.update((row.pk, why) for row in held if (why := holds.blocker(row)))
            waiting = [row for row in rows.values() if row.blocked_by != HOLD]
            judge = Judge(waiting, self._now)
            judged.update((row.pk, judge.judge(row)) for row in waiting)
        return {pk: each for pk, each in judged.items() if each.state != State.MET}

    def _of_unlaunched(self, links: Collection[TaskDay]) -> dict[_Link, Judgement]:
        judged: dict[_Link, Judgement] = {}
        for some in bulk.batches(links):
            tasks = Task.with_deleted.in_bulk({task_id for task_id, _day in some})
            for task_id, day in some:
                until = min(self._now, tasks[task_id].business_days.end_of(day))
                draft = Execution(task=tasks[task_id], business_date=day, due_at=until)
                self._rows[task_id, day] = draft
            judge = Judge([self._rows[link] for link in some], self._now, _what_launches(tasks))
            judged.update((link, judge.judge(self._rows[link])) for link in some)
        return {link: each for link, each in judged.items() if each.is_waiting}

    def _sentence(self, link: _Link) -> Detail:
        row = self._rows[link]
        detail = self.holds.get(link) or self.judgements[link].worst.detail
        if any(sentence.subject for sentence in detail.sentences):
            return detail
        return Detail.of(wordings.SUBJECT(subject=[TaskRef(row.task_id, row.task.name)]), detail)


def _what_launches(task_ids: Collection[int]) -> list[Wait]:
    """As waits: the tasks that those with `start_when_ready` need, and any workflow of a step."""
    ready = Wait.objects.filter(task__in=task_ids, task__start_when_ready=True)
    edges = Dependency.objects.filter(child__in=task_ids, child__launch=Task.Launch.MANUAL)
    pairs = edges.values_list("child", "parent")
    return [
        *ready.filter(awaited__isnull=False),
        *(Wait(task_id=child, awaited_id=parent, entry=0) for child, parent in pairs),
    ]


def _held_back_at_or_below(ids: Collection[int]) -> dict[int | None, list[int]]:
    """For each execution: itself if it waits or is held, else such steps of its workflow."""
    found: dict[int | None, list[int]] = {}
    for some in bulk.batches(ids):
        roots = set()
        rows = Execution.objects.filter(pk__in=some).values_list(
            "pk", "root", "status", "blocked_by"
        )
        for pk, root_id, status, blocked_by in rows:
            if blocked_by in FOLLOWED:
                found[pk] = [pk]
            elif status == Status.WAITING:
                roots.add(root_id or pk)
        steps = Execution.objects.filter(root__in=roots, blocked_by__in=FOLLOWED)
        for step in steps.order_by("pk").only("lineage"):
            for ancestor in step.ancestor_ids:
                found.setdefault(ancestor, []).append(step.pk)
    return found
