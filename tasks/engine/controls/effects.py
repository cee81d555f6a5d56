"""Finds what an action did to the executions, by comparing them before and after it.

A dry run is the real action, rolled back. So no action has a preview of its own to keep true.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.details import TaskRef
from tasks.engine.lifecycle import outlines
from tasks.engine.queue.gates.ping import Pings
from tasks.models import Execution, Status
from tasks.models.status import LIVE


class Move(StrEnum):
    #: It has passed the gates, and needs only a free slot.
    STARTS = "starts"
    #: It is new, and a gate holds it back or it waits for a ping.
    QUEUED = "queued"
    #: It was queued already, and now waits for something else.
    WAITS = "waits"
    #: It is told to stop, and ends when its processes are gone.
    STOPS = "stops"
    ENDS = "ends"


@dataclass(frozen=True)
class Change:
    move: Move
    task: TaskRef
    date: date | None
    #: None for an execution that only a dry run made, since the next launch may get its id.
    execution_id: int | None
    status: str
    reason: str


class _State(NamedTuple):
    status: str
    admitted: bool
    blocked_by: str | None
    stopped_by: str


class Watcher:
    def __init__(self, dry_run: bool, only_new: bool) -> None:
        self._dry_run, self._only_new = dry_run, only_new
        self._last_id = Execution.objects.aggregate(last=Max("pk"))["last"] or 0
        self._before = {} if only_new else _live()
        #: The ids of queued executions that count as changes even if nothing about them changes.
        self.mentioned: set[int] = set()

    def is_new(self, execution: Execution) -> bool:
        return execution.pk > self._last_id and not execution.is_pruned

    def changes(self) -> list[Change]:
        """What has changed so far, oldest execution first."""
        after = {} if self._only_new else _live()
        touched = {pk for pk, state in self._before.items() if after.get(pk) != state}
        touched |= self.mentioned & self._before.keys()
        selections = [
            *(Execution.objects.filter(pk__in=ids) for ids in bulk.batches(sorted(touched))),
            Execution.objects.filter(pk__gt=self._last_id),
        ]
        about = ("needs_ping", "pk", "task", "task__name", "business_date", "reason")
        columns = (*about, *_State._fields)
        found, now = [], timezone.now()
        for selection in selections:
            rows = selection.annotate(needs_ping=Pings.closed(now, now)).order_by("pk")
            for needs_ping, pk, task_id, name, day, reason, *rest in rows.values_list(*columns):
                state, before = _State(*rest), self._before.get(pk)
                if move := _move(None if pk in self.mentioned else before, state, needs_ping):
                    kept_id = None if self._dry_run and pk > self._last_id else pk
                    task = TaskRef(task_id, name)
                    found.append(Change(move, task, day, kept_id, state.status, reason))
        return found


@contextmanager
def watching(dry_run: bool = False, only_new: bool = False) -> Iterator[Watcher]:
    """The engine's transaction. With `dry_run` it is rolled back, and wakes no worker.

    `only_new` leaves out changes to earlier executions, which take two reads of all live ones.
    """
    with engine_transaction():
        is_kept = False
        try:
            yield Watcher(dry_run, only_new)
            is_kept = not dry_run
        finally:
            if not is_kept:
                # An outline counts its parent's ended items, and may have counted some in here.
                outlines.forget_all()
        if dry_run:
            transaction.set_rollback(True)


def _live() -> dict[int, _State]:
    rows = Execution.objects.live().values_list("pk", *_State._fields)
    return {pk: _State(*rest) for pk, *rest in rows}


def _move(before: _State | None, after: _State, needs_ping: bool) -> Move | None:
    """None for what is not the action's doing: on PostgreSQL, claims go on beside the lock."""
    if after.status not in LIVE:
        return Move.ENDS
    if after.stopped_by and not (before and before.stopped_by):
        return Move.STOPS
    if after.status != Status.QUEUED:
        return None
    if after.admitted and before and before.admitted and before.status == Status.QUEUED:
        return None
    if after.admitted and not needs_ping:
        return Move.STARTS
    return Move.WAITS if before else Move.QUEUED
