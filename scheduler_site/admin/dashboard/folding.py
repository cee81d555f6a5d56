"""Folds rows of attention into the dashboard's rows, so that one cause is one row.

A task's rows of one date go together. A step's row goes with that of its outermost workflow, and
the row of work that waited in vain, is late or is at risk, with that of its cause.
"""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

from django.db.models import Q

from tasks.models import Attention
from tasks.models.attention import cause_of

#: The dashboard reads this many rows of attention, the most pressing and newest first.
MAX_ATTENTION_READ = 25_000
_COLUMNS = (
    *("pk", "task", "task__project", "date", "kind", "rank", "since", "count"),
    *("execution_id", "lineage", "cause"),
)


class Entry(NamedTuple):
    """The columns of a row of attention that folding goes by."""

    id: int
    task_id: int
    project_id: int
    date: date | None
    kind: str
    rank: int
    since: datetime
    times: int
    execution_id: int | None
    lineage: str
    cause: str

    @property
    def place(self) -> str:
        return cause_of(self.task_id, self.date)


@dataclass
class Fold:
    #: The rows of one task and date, the most pressing first.
    own: list[Entry] = field(default_factory=list)
    steps: list[Entry] = field(default_factory=list)
    waiters: list[Entry] = field(default_factory=list)
    #: The deadlines of other tasks that it puts at risk.
    risks: list[Entry] = field(default_factory=list)

    @property
    def entries(self) -> list[Entry]:
        return [*self.own, *self.steps, *self.waiters, *self.risks]

    @property
    def head(self) -> Entry:
        return self.entries[0]

    def add(self, entry: Entry, head: Entry, outermost: Entry) -> None:
        if entry.place == head.place:
            self.own.append(entry)
        elif entry.kind == Attention.Kind.AT_RISK:
            self.risks.append(entry)
        else:
            (self.steps if outermost.place == head.place else self.waiters).append(entry)


def folds_of(shown: Q) -> list[Fold]:
    """The most pressing first. `shown` selects the rows of the user's tasks."""
    rows = Attention.objects.filter(shown).order_by("rank", "-at", "execution_id")
    entries = [Entry(*row) for row in rows.values_list(*_COLUMNS)[:MAX_ATTENTION_READ]]
    failures = [each for each in entries if each.kind in Attention.FAILURES]
    by_execution = {str(each.execution_id): each for each in failures}
    # A recovered failure is listed quietly, which would hide the work that it still holds up.
    roots = {
        each.place: each
        for each in reversed(entries)
        if not each.cause and each.date and each.kind != Attention.Kind.RECOVERED
    }
    # A waiter that has timed out is in turn the cause of those that wait for it.
    beyond = {each.place: each.cause for each in failures if each.cause}
    first_waiters: dict[str, Entry] = {}

    def workflow_of(entry: Entry) -> Entry:
        around = (by_execution.get(pk) for pk in entry.lineage.split("/")[:-1])
        return next((each for each in around if each and each.rank <= entry.rank), entry)

    def root_cause(cause: str) -> str:
        passed = set()
        while cause in beyond and cause not in roots and cause not in passed:
            passed.add(cause)
            cause = beyond[cause]
        beyond.update(dict.fromkeys(passed - {cause}, cause))
        return cause

    folds: dict[str, Fold] = {}
    late = {each.place for each in entries if each.kind == Attention.Kind.LATE}
    for entry in entries:
        # Of a risk that has come true, only the lateness is shown.
        if entry.kind == Attention.Kind.AT_RISK and entry.place in late:
            continue
        outer = head = workflow_of(entry)
        cause = root_cause(outer.cause)
        if root := roots.get(cause):
            head = workflow_of(root)
        elif cause and outer.kind != Attention.Kind.LATE:
            # A late task may be running by now, so it is not counted under another waiter.
            head = first_waiters.setdefault(cause, outer)
        folds.setdefault(head.place, Fold()).add(entry, head, outer)
    for fold in folds.values():
        fold.steps.sort(key=lambda step: step.execution_id or 0)
    return list(folds.values())
