"""Raises `at_risk`, and keeps its rows of attention as the latest prediction has them.

A prediction is made without the engine's lock, so the work may have succeeded by the time that its
risk is stored. That is checked again under the lock, which is taken only where something changes.
"""

import time
from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime
from typing import NamedTuple, TypeVar

from django.db.models import Exists, OuterRef
from django.utils import timezone

from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.details import Detail
from tasks.engine.lifecycle.attention.board import Board, Kind, close
from tasks.models import Attention, Deadline, Risk, Standing, Task
from tasks.signals import AtRisk, deadlines_at_risk

#: Few, so that no start waits long for the lock when a failure puts thousands at risk.
_BATCH = 50
_PAUSE_SECONDS = 0.05
_UNDONE = (Standing.Outcome.FAILED, Standing.Outcome.NOT_RUN)

_Item = TypeVar("_Item")


class Foreseen(NamedTuple):
    """A deadline that is still ahead, and is expected to be missed."""

    task_id: int
    date: date
    detail: Detail
    #: The task and date that are most to blame, as `cause_of` gives them.
    cause: str


def follow(foreseen: Sequence[Foreseen], seen_at: datetime) -> None:
    """`foreseen` is every risk that there was at `seen_at`, in the order of their reports."""
    wanted = {(each.task_id, each.date) for each in foreseen}
    open_risks = {(row.task_id, row.date): row.pk for row in Risk.objects.filter(is_open=True)}
    rows = Attention.objects.filter(kind=Kind.AT_RISK)
    texts = {(pk, day): text for pk, day, text in rows.values_list("task", "date", "detail")}
    changed = [
        each
        for each in foreseen
        if (key := (each.task_id, each.date)) not in open_risks
        or (key in texts and texts[key] != str(each.detail))
    ]
    for some in _paced(changed):
        with engine_transaction():
            _open_or_update(some, seen_at)
    if texts.keys() - wanted:
        _close_rows_but(wanted)
    for ids in bulk.batches(pk for key, pk in open_risks.items() if key not in wanted):
        with engine_transaction():
            Risk.objects.filter(pk__in=ids).update(is_open=False)


def _paced(items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
    """Batches with a pause between them, in which others get the lock. SQLite keeps no queue."""
    for start in range(0, len(items), _BATCH):
        if start:
            time.sleep(_PAUSE_SECONDS)
        yield items[start : start + _BATCH]


def _open_or_update(foreseen: Sequence[Foreseen], seen_at: datetime) -> None:
    now = timezone.now()
    task_ids, dates = {each.task_id for each in foreseen}, {each.date for each in foreseen}
    tasks = Task.objects.filter(active=True, deadline__isnull=False).in_bulk(task_ids)
    ended = Standing.objects.filter(task__in=task_ids, date__in=dates, finished_at__gt=seen_at)
    done = set(ended.exclude(outcome__in=_UNDONE).values_list("task", "date"))
    known = Risk.objects.filter(task__in=task_ids, date__in=dates)
    risks = {(row.task_id, row.date): row for row in known}
    board, news = Board(task_ids, dates), []
    for task_id, day, detail, cause in foreseen:
        if task_id not in tasks or (task_id, day) in done:
            continue
        risk = risks.get((task_id, day))
        if risk and risk.is_open:
            for row in board.rows(task_id, day, Kind.AT_RISK):
                board.describe(row, Kind.AT_RISK, detail, None, row.at).cause = cause
            continue
        row = board.flag(task_id, day, Kind.AT_RISK, detail, None, now)
        row.cause = cause
        news.append(AtRisk(tasks[task_id], day, detail, cause, row.pk, seen_at, bool(risk)))
    again = [risks[each.task.pk, each.day].pk for each in news if each.is_repeat]
    Risk.objects.filter(pk__in=again).update(is_open=True)
    bulk.insert(
        [Risk(task=each.task, date=each.day, raised_at=now) for each in news if not each.is_repeat]
    )
    if news:
        deadlines_at_risk.send(Task, risks=news)
    board.save()


def _close_rows_but(wanted: Collection[tuple[int, date]]) -> None:
    """A risk that has come true stays until the work is done, so that its escalation is sent."""
    passed = Deadline.objects.filter(
        task=OuterRef("task"), date=OuterRef("date"), at__lte=timezone.now()
    )
    rows = Attention.objects.filter(~Exists(passed.exclude(is_met=True)), kind=Kind.AT_RISK)
    gone = [pk for pk, *key in rows.values_list("pk", "task", "date") if tuple(key) not in wanted]
    for ids in _paced(gone):
        with engine_transaction():
            close(rows.filter(pk__in=ids), "Its deadline is no longer at risk.")
